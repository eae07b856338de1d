"""`skitter rig serve`: an emulated robot in real time, for a controller that takes it for a real one."""

import fcntl
import json
import math
import select
import shlex
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from controller.protocol import user_folder
from hal import lx_protocol, stm32_protocol
from hal.boards import choose_board
from hal.clock import Clock, RealClock
from hal.description import Robot, load_robot
from hal.errors import SkitterError
from hal.files import require_writable
from hal.mock import Emulation, emulate
from hal.mock.body import SimulatedBody
from hal.mock.emulation import Esp32Emulation, Pi4Emulation, Pi5Emulation
from hal.mock.faults import plant
from tools.rig import endpoints
from tools.rig.endpoints import Endpoint

IDLE_WAIT = 0.005
CONFIG_NAME = "served.toml"


@dataclass
class Rig:
    emulation: Emulation
    port: Path
    """What a controller on this machine opens, unless it is a real serial port."""
    config: Path
    """Settings with which it does."""
    _endpoint: Endpoint
    _clock: Clock

    def serve(self, stop: threading.Event) -> None:
        while not stop.is_set():
            wait = min(max(self._endpoint.due_at() - self._clock.now(), 0), IDLE_WAIT)
            self._endpoint.pump(select.select(self._endpoint.watched(), [], [], wait)[0])
            self.emulation.sync()


@contextmanager
def open_rig(
    robot: Robot,
    folder: Path,
    board: str | None = None,
    port: Path | None = None,
    body: SimulatedBody | None = None,
    seed: int = 0,
    faults: Sequence[str] = (),
) -> Iterator[Rig]:
    """A SpiderPi gets the Pi 5 board unless told otherwise: only there is the IMU on the serial port too."""
    clock = RealClock()
    emulation = emulate(robot, clock, body, seed, board or ("pi5" if robot.name == "spiderpi" else None))
    # A controller answers an empty battery by shutting its computer down, and that is now someone's PC.
    emulation.battery.capacity = math.inf
    for fault in faults:
        plant(emulation, fault)
    with ExitStack() as stack:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            fcntl.flock(stack.enter_context((folder / "rig.lock").open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SkitterError(f"{folder}: a rig is already serving here; name another --folder") from None
        endpoint: Endpoint
        if isinstance(emulation, Esp32Emulation):
            path = (port or folder / "proxy.socket").absolute()
            listener = stack.enter_context(endpoints.packet_socket(path))
            endpoint = stack.enter_context(closing(endpoints.ProxyEndpoint(emulation.wire, listener)))
            emulation.wire.boot()
            settings = {"ports.proxy": str(path)}
        else:
            assert isinstance(emulation, Pi4Emulation | Pi5Emulation)
            baud = stm32_protocol.BAUD
            if isinstance(emulation, Pi4Emulation):
                emulation.wire.self_turning, baud = True, lx_protocol.BAUD
            path = (port or folder / "serial").absolute()
            device = endpoints.serial_port(path, baud) if port else endpoints.pseudo_terminal(path)
            endpoint = endpoints.SerialEndpoint(emulation.wire, stack.enter_context(device))
            settings = {"imu.forward": "+x"} | ({} if port else {"ports.serial": str(path)})
        settings["state_folder"] = robot.name  # Its calibration must never be a real robot's.
        config = folder / CONFIG_NAME
        _write_config(config, {"robot": robot.name, "board": emulation.board} | settings)
        yield Rig(emulation, path, config, endpoint, clock)


def serve_until_signalled(
    robot_name: str,
    world: str,
    board: str | None,
    port: Path | None,
    folder: Path | None,
    seed: int,
    faults: Sequence[str],
    say: Callable[[str], None],
) -> None:
    robot, stop, folder = load_robot(robot_name), threading.Event(), folder or user_folder() / "rig"
    if robot.description:
        raise SkitterError(f"the rig has no board for {robot.name}; simulate it with skitter run --hal sim")
    # These refusals come before the slow start of an engine.
    if choose_board(robot.name, board) != "esp32" and port and not port.exists():
        raise SkitterError(f"{port}: no such device; plug the adapter in, or leave out --port")
    require_writable(folder, "--folder")
    body = _make_body(robot, world, seed)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    with open_rig(robot, folder, board, port, body, seed, faults) as rig:
        say(f"Serving a simulated {robot.name} ({rig.emulation.board} board, world: {world}) on {rig.port}")
        say(_advice(rig, wired=port is not None))
        rig.serve(stop)


def _make_body(robot: Robot, world: str, seed: int) -> SimulatedBody | None:
    if world == "none":
        return None
    from tools.evaluation.courses import COURSES
    from tools.rig.stand import StandBody
    from tools.simulation import PhysicsBody

    if world not in (worlds := ("stand", "none", *COURSES)):
        raise SkitterError(f"unknown world {world!r}; choose from {', '.join(worlds)}")
    return StandBody(robot, seed) if world == "stand" else PhysicsBody(robot, course=world, seed=seed)


def _advice(rig: Rig, wired: bool) -> str:
    if isinstance(rig.emulation, Pi4Emulation):
        return "This is the servo bus alone: that board's IMU and keys are on the Pi's own I2C and pins."
    if wired and isinstance(rig.emulation, Pi5Emulation):
        return f"Copy {rig.config} to the Pi, and there: skitter run --config {CONFIG_NAME}"
    return f"Connect with: skitter run --config {shlex.quote(str(rig.config))}"


def _write_config(path: Path, settings: dict[str, str]) -> None:
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in settings.items()]
    path.write_text(
        "# Written anew by each skitter rig serve. Copy it before you edit it.\n" + "".join(lines), "utf-8"
    )
