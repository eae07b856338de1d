"""Whether another program has the servos' port."""

import fcntl
import os
from pathlib import Path
from typing import NamedTuple

from controller.config import Config, PortsConfig
from hal.boards import boards_of
from tools.doctor.computer import INSTALL, holders

STOP_SERVICE = "sudo systemctl stop skitter"


class Held(NamedTuple):
    detail: str
    fix: str
    locked: bool
    """Whether by one program alone, which takes skitter's lock."""


def uses_proxy(config: Config) -> bool:
    return boards_of(config.robot) == ["esp32"]


def who_holds_port(config: Config, root: Path = Path("/")) -> Held | None:
    """The vendor's programs take no lock, so the processes are searched too."""
    proxy, usual = uses_proxy(config), PortsConfig()
    port = config.ports.proxy if proxy else config.ports.serial
    lock = Path(f"{port}.lock") if proxy else port
    others = holders(root, lock, by_name=port in (usual.proxy, usual.serial))
    names = " and ".join(f"process {pid} ({command})" for pid, command in others.items())
    if _is_locked(lock) and len(others) <= 1:
        fix = f"{STOP_SERVICE}, or end the skitter command that is running"
        return Held(f"{names or 'another program'} holds {port}", fix, locked=True)
    if others:
        fix = f"end it. If it is the vendor's and starts at boot, {INSTALL}"
        return Held(f"{names} holds {port}", fix, locked=False)
    return None


def _is_locked(path: Path) -> bool:
    """pyserial is not used, as opening a port with it would change the speed under the other program."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
    except OSError:
        return False  # Whoever opens it in earnest says why that fails.
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False
