"""The Pi's header pins, as an expansion board wires them, and the Pi's own health."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hal.clock import Clock
from hal.devices import HostHealth
from hal.mock.lx_wire import EmulatedWire
from hal.mock.mpu6050 import no_acknowledge


class Pinout(NamedTuple):
    transmit_enable: int
    receive_enable: int
    key1: int
    key2: int


PINOUTS = {"pi4": Pinout(27, 4, 25, 23), "pi4-old": Pinout(27, 17, 25, 22)}


class EmulatedPins:
    """A GpioPort. Set `key1` or `key2` to hold that key down."""

    def __init__(self, pinout: Pinout, wire: EmulatedWire | None) -> None:
        self._pinout, self._wire = pinout, wire
        self.key1 = self.key2 = False
        self._outputs: dict[int, bool] = {}
        self._pulled_up: set[int] = set()

    def claim_output(self, pin: int, level: bool) -> None:
        self._outputs[pin] = level
        self.write([pin], [level])

    def claim_input(self, pin: int) -> None:
        self._pulled_up.add(pin)
        self._outputs.pop(pin, None)

    def write(self, pins: Sequence[int], levels: Sequence[bool]) -> None:
        for pin, level in zip(pins, levels, strict=True):
            if pin not in self._outputs:
                raise RuntimeError(f"GPIO {pin} is not an output")
            self._outputs[pin] = level
        if self._wire is None:
            return
        self._wire.set_direction(
            sending=self._outputs.get(self._pinout.transmit_enable, False),
            listening=self._outputs.get(self._pinout.receive_enable, False),
        )

    def read(self, pin: int) -> bool:
        grounded = (self.key1 and pin == self._pinout.key1) or (self.key2 and pin == self._pinout.key2)
        return pin in self._pulled_up and not grounded


class EmptyI2c:
    def write(self, address: int, register: int, value: int) -> None:
        raise no_acknowledge()

    def read(self, address: int, register: int, count: int) -> bytes:
        raise no_acknowledge()


class Unconnected:
    """A SerialPort on which nothing answers, with an I2C bus and pins that lead nowhere."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.i2c, self.pins = EmptyI2c(), EmulatedPins(PINOUTS["pi4"], None)

    def write(self, data: bytes) -> None:
        """The bytes reach nobody, or at a speed at which they mean nothing."""

    def read(self, timeout: float) -> bytes:
        self._clock.sleep(timeout)
        return b""


@dataclass
class EmulatedHost:
    undervoltage: bool = False
    celsius: float = 50.0
    powered_off: bool = False

    def health(self) -> HostHealth:
        return HostHealth(self.undervoltage, self.celsius)

    def power_off(self) -> None:
        self.powered_off = True
