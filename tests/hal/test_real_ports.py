"""The hardware path, with a pty for the UART and fakes for RPi.GPIO, the I2C device and sysfs."""

import ctypes
import errno
import math
import os
import select
import sys
import termios
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from controller.config import Config, PortsConfig
from controller.wiring import connect
from hal import linux_ports
from hal.clock import RealClock
from hal.description import load_robot
from hal.devices import DeviceError, HostHealth, Quantity
from hal.errors import SkitterError
from hal.linux_ports import LinuxI2c, LinuxPorts
from hal.pi_host import PiHost

ROBOT = load_robot("spiderpi")


class FakeGpio:
    BCM, OUT, IN, PUD_UP = "bcm", "out", "in", "pull-up"

    def __init__(self):
        self.calls, self.low = [], set()

    def input(self, pin):
        return int(pin not in self.low)

    def __getattr__(self, name):
        return lambda *arguments, **options: self.calls.append((name, *arguments, *options.values()))


@pytest.fixture
def gpio(monkeypatch):
    fake = FakeGpio()
    monkeypatch.setitem(sys.modules, "RPi", SimpleNamespace(GPIO=fake))
    return fake


@pytest.fixture
def uart(monkeypatch):
    monkeypatch.setattr(linux_ports, "SMBus", lambda path: SimpleNamespace(close=lambda: None))
    far_end, near_end = os.openpty()
    os.set_blocking(far_end, False)
    yield SimpleNamespace(far_end=far_end, ports=PortsConfig(serial=os.ttyname(near_end)))
    os.close(far_end)
    os.close(near_end)


@pytest.mark.parametrize(("board", "listen", "key2"), [("pi4", 4, 23), ("pi4-old", 17, 22)])
def test_opening_sets_the_pins_and_sends_nothing(gpio, uart, board, listen, key2):
    with closing(connect(ROBOT, Config(board=board, ports=uart.ports), RealClock())) as devices:
        assert gpio.calls[1:] == [
            ("setmode", "bcm"),
            *[("setup", listen, "out", 0), ("setup", 27, "out", 1)],
            *[("setup", 25, "in", "pull-up"), ("setup", key2, "in", "pull-up")],
        ]
        with pytest.raises(BlockingIOError):
            os.read(uart.far_end, 1)
        assert devices.imu_to_body is None and devices.simulation is None
        assert not devices.key.pressed()
        gpio.low.add(key2)
        assert devices.key.pressed()


def test_a_read_over_a_real_serial_device(gpio, uart, monkeypatch):
    monkeypatch.setattr("hal.lx_bus.REPLY_TIMEOUT", 30)
    requests = []

    def answer():
        os.set_blocking(uart.far_end, True)
        requests.append(os.read(uart.far_end, 6))
        os.write(uart.far_end, bytes.fromhex("55 55 01 05 1B 5C 2B 57"))

    with closing(connect(ROBOT, Config(board="pi4", ports=uart.ports), RealClock())) as devices:
        servo = threading.Thread(target=answer)
        servo.start()
        (reading,) = devices.servos.read([(ROBOT.servo_ids.index(1), Quantity.VOLTS)], math.inf)
        servo.join()
    assert requests == [bytes.fromhex("55 55 01 03 1B E0")]
    assert reading.value == 11.1
    assert gpio.calls[-2:] == [("output", (27, 4), (False, True)), ("output", (4, 27), (False, True))]


def test_a_second_controller_is_refused_before_it_touches_a_pin(gpio, uart):
    with closing(connect(ROBOT, Config(board="pi4", ports=uart.ports), RealClock())):
        gpio.calls.clear()
        with pytest.raises(SkitterError, match="another program holds it"):
            connect(ROBOT, Config(board="pi4", ports=uart.ports), RealClock())
        assert gpio.calls == []


def test_without_rpi_gpio_the_error_names_the_extra_and_the_port_is_given_back(uart, monkeypatch):
    monkeypatch.setitem(sys.modules, "RPi", None)
    for _ in range(2):
        with pytest.raises(SkitterError, match=r"pi extra.*\[pi\]"):
            connect(ROBOT, Config(board="pi4", ports=uart.ports), RealClock())


def test_missing_devices_are_named(tmp_path):
    ports = LinuxPorts(tmp_path / "ttyAMA0", tmp_path / "i2c-1", tmp_path / "proxy")
    with pytest.raises(SkitterError, match="ttyAMA0: no such device; is the UART enabled"):
        ports.serial(115200)
    with pytest.raises(SkitterError, match="i2c-1: no such device; is I2C enabled"):
        ports.i2c()


def test_a_serial_device_that_comes_back_is_opened_again(tmp_path):
    link = tmp_path / "tty"
    first, second = os.openpty(), os.openpty()
    link.symlink_to(os.ttyname(first[1]))
    with closing(linux_ports.LinuxSerial(link, 115200)) as port:
        os.close(first[0])
        with pytest.raises(OSError):
            port.write(b"lost")
        link.unlink()
        link.symlink_to(os.ttyname(second[1]))
        port.write(b"back")
        assert os.read(second[0], 4) == b"back"
    for descriptor in (first[1], *second):
        os.close(descriptor)


def test_an_i2c_burst_is_one_transfer_of_any_length(monkeypatch):
    def transfer(write, read):
        assert (write.addr, bytes(write), read.addr, read.flags) == (0x68, b"\x74", 0x68, 1)
        ctypes.memmove(read.buf, bytes(range(96)), read.len)

    monkeypatch.setattr(linux_ports, "SMBus", lambda path: SimpleNamespace(i2c_rdwr=transfer))
    assert LinuxI2c(Path("i2c")).read(0x68, 0x74, 96) == bytes(range(96))


def test_the_pis_flags(tmp_path):
    assert PiHost(tmp_path).health() == HostHealth(False, None)
    files = {"hwmon/hwmon0/name": "cpu_thermal", "hwmon/hwmon1/name": "rpi_volt"}
    files |= {"hwmon/hwmon1/in0_lcrit_alarm": "1", "thermal/thermal_zone0/temp": "81500"}
    for name, text in files.items():
        (tmp_path / "class" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "class" / name).write_text(text + "\n")
    assert PiHost(tmp_path).health() == HostHealth(True, 81.5)


def test_a_refused_power_off_gives_its_reason(tmp_path):
    refusal = ("sh", "-c", "echo Access denied >&2; exit 1")
    with pytest.raises(DeviceError, match="cannot shut the Pi down: Access denied"):
        PiHost(tmp_path, power_off=refusal).power_off()


def test_a_uart_that_fails_while_it_is_set_up_is_a_port_error(uart, monkeypatch):
    def fail(*arguments):
        raise termios.error(errno.EIO, "Input/output error")

    with closing(LinuxPorts(uart.ports.serial, Path(), Path())) as ports:
        port = ports.serial(115200)
        port.close()
        with monkeypatch.context() as patch:
            patch.setattr(termios, "tcsetattr", fail)
            with pytest.raises(OSError, match="Input/output error"):
                port.write(b"lost")
            with pytest.raises(SkitterError, match="Input/output error"):
                ports.serial(115200)
        port.write(b"back")
        assert select.select([uart.far_end], [], [], 5)[0]
        assert os.read(uart.far_end, 16) == b"back"
