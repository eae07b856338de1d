"""The real ports: pyserial, smbus2 and RPi.GPIO."""

import errno
import os
import select
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import serial
from smbus2 import SMBus, i2c_msg

from hal.errors import SkitterError

WRITE_TIMEOUT = 0.05


class LinuxSerial:
    """After an error it opens the device again at the next call, so a port that comes back works."""

    def __init__(self, path: Path, baud: int) -> None:
        self._port = serial.Serial(str(path), baud, timeout=0, write_timeout=WRITE_TIMEOUT, exclusive=True)

    def write(self, data: bytes) -> None:
        try:
            self._opened().write(data)
        except OSError:
            self.close()
            raise

    def read(self, timeout: float) -> bytes:
        try:
            port = self._opened()
            # pyserial's own timeout would reconfigure the UART each time that it changes.
            return port.read(4096) if select.select([port], [], [], timeout)[0] else b""
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        self._port.close()

    def _opened(self) -> serial.Serial:
        if not self._port.is_open:
            self._port.open()
        return self._port


class LinuxI2c:
    def __init__(self, path: Path) -> None:
        self._bus = SMBus(str(path))

    def write(self, address: int, register: int, value: int) -> None:
        self._bus.write_byte_data(address, register, value)

    def read(self, address: int, register: int, count: int) -> bytes:
        reply = i2c_msg.read(address, count)  # An SMBus block read would stop at 32 bytes.
        self._bus.i2c_rdwr(i2c_msg.write(address, [register]), reply)
        return bytes(reply)

    def close(self) -> None:
        self._bus.close()


class PiGpio:
    """Pins are left as they are at exit: a floating enable pin could put noise on the servo bus."""

    def __init__(self) -> None:
        try:
            from RPi import GPIO
        except ImportError:
            raise SkitterError("RPi.GPIO is not installed; on the robot, install skitter[pi]") from None
        except RuntimeError as error:
            raise SkitterError(f"RPi.GPIO: {error}") from None
        GPIO.setwarnings(False)
        GPIO.setmode(GPIO.BCM)
        self._gpio = GPIO

    def claim_output(self, pin: int, level: bool) -> None:
        self._claim(pin, self._gpio.OUT, initial=int(level))

    def claim_input(self, pin: int) -> None:
        self._claim(pin, self._gpio.IN, pull_up_down=self._gpio.PUD_UP)

    def write(self, pins: Sequence[int], levels: Sequence[bool]) -> None:
        self._gpio.output(pins, levels)

    def read(self, pin: int) -> bool:
        return bool(self._gpio.input(pin))

    def _claim(self, pin: int, direction: int, **options: int) -> None:
        try:
            self._gpio.setup(pin, direction, **options)
        except RuntimeError as error:
            raise SkitterError(f"GPIO {pin}: {error} (it needs a Pi 4, and the gpio group)") from None


class LinuxPorts:
    def __init__(self, serial_path: Path, i2c_path: Path) -> None:
        self._serial_path = serial_path
        self._i2c_path = i2c_path
        self._opened = ExitStack()

    def serial(self, baud: int) -> LinuxSerial:
        try:
            port = LinuxSerial(self._serial_path, baud)
        except OSError as error:
            raise _cannot_open(self._serial_path, error, "the UART", "dialout") from None
        self._opened.callback(port.close)
        return port

    def i2c(self) -> LinuxI2c:
        try:
            port = LinuxI2c(self._i2c_path)
        except OSError as error:
            raise _cannot_open(self._i2c_path, error, "I2C", "i2c") from None
        self._opened.callback(port.close)
        return port

    def gpio(self) -> PiGpio:
        return PiGpio()

    def close(self) -> None:
        self._opened.close()


def _cannot_open(path: Path, error: OSError, interface: str, group: str) -> SkitterError:
    causes = {
        errno.ENOENT: f"no such device; is {interface} enabled, and is this the robot?",
        errno.EACCES: f"permission denied; join the {group} group",
        errno.EAGAIN: "another program holds it; is skitter already running?",
    }
    cause = causes.get(error.errno, os.strerror(error.errno)) if error.errno else error
    return SkitterError(f"{path}: {cause}")
