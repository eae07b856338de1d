"""The byte-level ports that drivers are written against. All of them raise OSError when they fail."""

from collections.abc import Sequence
from typing import Protocol


class SerialPort(Protocol):
    def write(self, data: bytes) -> None:
        """Queue the bytes and return at once, before they have left the wire."""

    def read(self, timeout: float) -> bytes:
        """Whatever has arrived. If nothing has, wait up to `timeout` seconds for it."""


class I2cPort(Protocol):
    def write(self, address: int, register: int, value: int) -> None: ...

    def read(self, address: int, register: int, count: int) -> bytes:
        """One burst."""


class GpioPort(Protocol):
    """Pins have their BCM numbers."""

    def claim_output(self, pin: int, level: bool) -> None: ...

    def claim_input(self, pin: int) -> None:
        """With the pull-up on."""

    def write(self, pins: Sequence[int], levels: Sequence[bool]) -> None:
        """Set the pins, in order."""

    def read(self, pin: int) -> bool: ...


class PacketPort(Protocol):
    def exchange(self, request: bytes) -> bytes:
        """One packet each way. After a failure, the next call connects afresh."""


class Ports(Protocol):
    """Opens the ports that a board asks for: the operating system's, or emulated ones."""

    def serial(self, baud: int) -> SerialPort: ...

    def i2c(self) -> I2cPort: ...

    def gpio(self) -> GpioPort: ...

    def proxy(self) -> PacketPort: ...

    def close(self) -> None:
        """Close all that were opened."""
