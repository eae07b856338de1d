"""The real ports: pyserial, smbus2, RPi.GPIO and the Mini Pupper's socket."""

import errno
import fcntl
import os
import select
import socket
import termios
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import serial
from smbus2 import SMBus, i2c_msg

from hal.errors import SkitterError
from hal.extras import how_to_get

WRITE_TIMEOUT = 0.05
PROXY_TIMEOUT = 0.1


class LinuxSerial:
    """After an error it opens the device again at the next call, so a port that comes back works."""

    def __init__(self, path: Path, baud: int) -> None:
        self._port = serial.Serial(None, baud, timeout=0, write_timeout=WRITE_TIMEOUT, exclusive=True)
        self._port.rts = self._port.dtr = False  # Before opening, as the Pi 5 board's own software does.
        self._port.port = str(path)
        self._opened()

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

    def fileno(self) -> int:
        return self._port.fileno()

    def close(self) -> None:
        self._port.close()

    def _opened(self) -> serial.Serial:
        if not self._port.is_open:
            try:
                self._port.open()
            except termios.error as error:  # pyserial lets it through, and it is no OSError.
                raise OSError(*error.args) from None
        return self._port


class LinuxProxy:
    """The proxy takes any number of clients and obeys the last, so a lock file keeps ours to one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._socket: socket.socket | None = None
        self._lock = _lock(Path(f"{path}.lock"))

    def exchange(self, request: bytes) -> bytes:
        try:
            if self._socket is None:
                self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
                self._socket.settimeout(PROXY_TIMEOUT)
                self._socket.connect(str(self._path))
            self._socket.send(request)
            if reply := self._socket.recv(256):
                return reply
            raise OSError("it hung up")
        except OSError as error:
            self._hang_up()  # Otherwise a late reply would be taken for the next request's.
            raise OSError(f"{self._path}: {error.strerror or error}") from None

    def close(self) -> None:
        self._hang_up()
        os.close(self._lock)

    def _hang_up(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None


def _lock(path: Path) -> int:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        descriptor = os.open(path, flags)  # In /tmp, O_CREAT is refused on another user's file.
    except FileNotFoundError:
        descriptor = os.open(path, flags | os.O_CREAT)
        os.fchmod(descriptor, 0o644)  # The service and its owner take turns with it.
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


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
            raise SkitterError(f"the Pi 4 board needs {how_to_get('RPi')}") from None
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
    def __init__(self, serial_path: Path, i2c_path: Path, proxy_path: Path) -> None:
        self._serial_path = serial_path
        self._i2c_path = i2c_path
        self._proxy_path = proxy_path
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

    def proxy(self) -> LinuxProxy:
        """It does not connect yet, so the proxy may start later."""
        try:
            port = LinuxProxy(self._proxy_path)
        except OSError as error:
            raise _cannot_open(self._proxy_path, error, "esp32-proxy", "skitter") from None
        self._opened.callback(port.close)
        return port

    def close(self) -> None:
        self._opened.close()


def _cannot_open(path: Path, error: OSError, interface: str, group: str) -> SkitterError:
    causes = {
        errno.ENOENT: f"no such device; is {interface} enabled? If this is not the robot, use --hal sim",
        errno.EACCES: f"permission denied; join the {group} group",
        errno.EAGAIN: "another program holds it; is skitter already running?",
    }
    cause = causes.get(error.errno, os.strerror(error.errno)) if error.errno else error
    return SkitterError(f"{path}: {cause}")
