"""The boards: which drivers each one takes, on which ports and pins."""

from dataclasses import dataclass
from typing import Protocol

from hal import lx_protocol
from hal.clock import Clock
from hal.description import Robot
from hal.devices import Devices, Host
from hal.lx_bus import LxBus
from hal.mpu6050 import Mpu6050
from hal.ports import GpioPort, Ports


class Board(Protocol):
    def open(self, robot: Robot, ports: Ports, host: Host, clock: Clock, turnaround: float) -> Devices:
        """Start the drivers. Nothing is sent to a servo."""


class GpioKeys:
    """Push buttons that pull a pin low. Any of them counts."""

    def __init__(self, gpio: GpioPort, pins: tuple[int, ...]) -> None:
        self._gpio, self._pins = gpio, pins
        for pin in pins:
            gpio.claim_input(pin)

    def pressed(self) -> bool:
        return not all(map(self._gpio.read, self._pins))


@dataclass(frozen=True)
class Pi4Board:
    """Hiwonder's expansion board for the Pi 4. Pins have their BCM numbers."""

    send_pin: int
    listen_pin: int
    key_pins: tuple[int, ...]

    def open(self, robot: Robot, ports: Ports, host: Host, clock: Clock, turnaround: float) -> Devices:
        # The serial port comes first: its lock keeps a second controller off the pins and the IMU.
        serial, i2c, gpio = ports.serial(lx_protocol.BAUD), ports.i2c(), ports.gpio()
        servos = LxBus(
            robot,
            serial,
            gpio,
            clock,
            send_pin=self.send_pin,
            listen_pin=self.listen_pin,
            turnaround=turnaround,
        )
        return Devices(servos, Mpu6050(i2c, clock), GpioKeys(gpio, self.key_pins), host, ports.close)


BOARDS: dict[str, Board] = {
    "pi4": Pi4Board(send_pin=27, listen_pin=4, key_pins=(25, 23)),
    "pi4-old": Pi4Board(send_pin=27, listen_pin=17, key_pins=(25, 22)),
}
