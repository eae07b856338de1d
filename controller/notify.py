"""Tell systemd that the loop is alive. See sd_notify(3)."""

import os
import socket
from contextlib import suppress

from controller.status import State, Tick

# Four to a watchdog period, so that a lost one costs nothing.
PINGS_PER_PERIOD = 4


class Notifier:
    """An observer, so that only a ticking loop feeds the watchdog. Outside systemd it does nothing."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._interval = int(os.environ.get("WATCHDOG_USEC", 4_000_000)) * 1e-6 / PINGS_PER_PERIOD
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._reported: State | None = None
        self._next_ping = float("-inf")

    def __call__(self, tick: Tick, /) -> None:
        if tick.state is self._reported and tick.time < self._next_ping:
            return
        ready = "READY=1\n" if self._reported is None else ""
        if self._send(f"{ready}WATCHDOG=1\nSTATUS={tick.state}"):
            self._reported = tick.state
            self._next_ping = tick.time + self._interval

    def close(self) -> None:
        self._send("STOPPING=1")
        self._socket.close()

    def _send(self, message: str) -> bool:
        """False if systemd's queue is full, or it is restarting: the next tick then tries again."""
        with suppress(OSError):
            if self._address:
                self._socket.sendto(message.encode(), self._address)
            return True
        return False
