"""The boards: which robot each one fits, which drivers it takes, and how to tell that it is fitted."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

from hal import esp32_proxy, lx_protocol, stm32_protocol
from hal.clock import Clock
from hal.description import Robot
from hal.devices import Answer, Devices, Host
from hal.errors import SkitterError
from hal.lx_bus import LxBus
from hal.mpu6050 import Mpu6050
from hal.ports import GpioPort, Ports, SerialPort
from hal.stm32_board import Stm32Imu, Stm32Key, Stm32Link, Stm32Servos

PI5_PROBES = 6
"""Each waits 50 ms, in which the board should also report its IMU."""


class Board(Protocol):
    robot: ClassVar[str]

    def open(self, robot: Robot, ports: Ports, host: Host, clock: Clock, turnaround: float) -> Devices:
        """Start the drivers. Nothing is sent to a servo."""

    def answers(self, robot: Robot, ports: Ports, clock: Clock, turnaround: float) -> bool:
        """Whether this board is on the ports. It sends only read requests."""


class GpioKeys:
    """Push buttons that pull a pin low. Any of them counts."""

    def __init__(self, gpio: GpioPort, pins: tuple[int, ...]) -> None:
        self._gpio, self._pins = gpio, pins
        for pin in pins:
            gpio.claim_input(pin)

    def pressed(self) -> bool:
        return not all(map(self._gpio.read, self._pins))


class NoKey:
    def pressed(self) -> bool:
        return False


@dataclass(frozen=True)
class Pi4Board:
    """Hiwonder's expansion board for the Pi 4. Pins have their BCM numbers."""

    robot: ClassVar[str] = "spiderpi"
    send_pin: int
    listen_pin: int
    key_pins: tuple[int, ...]
    other_listen_pin: int
    """The other revision's."""

    def open(self, robot: Robot, ports: Ports, host: Host, clock: Clock, turnaround: float) -> Devices:
        # The serial port comes first: its lock keeps a second controller off the pins and the IMU.
        serial, i2c, gpio = ports.serial(lx_protocol.BAUD), ports.i2c(), ports.gpio()
        servos = self._bus(robot, serial, gpio, clock, turnaround)
        return Devices(servos, Mpu6050(i2c, clock), GpioKeys(gpio, self.key_pins), host, ports.close)

    def answers(self, robot: Robot, ports: Ports, clock: Clock, turnaround: float) -> bool:
        serial, gpio = ports.serial(lx_protocol.BAUD), ports.gpio()
        # An earlier program may have left that pin high, and the other revision would then answer too.
        gpio.claim_output(self.other_listen_pin, False)
        bus = self._bus(robot, serial, gpio, clock, turnaround)
        found = any(bus.probe(servo) is Answer.CLEAR for servo in robot.servo_ids * 2)
        if found:
            gpio.claim_input(self.other_listen_pin)
        return found

    def _bus(
        self, robot: Robot, serial: SerialPort, gpio: GpioPort, clock: Clock, turnaround: float
    ) -> LxBus:
        pins = {"send_pin": self.send_pin, "listen_pin": self.listen_pin}
        return LxBus(robot, serial, gpio, clock, turnaround=turnaround, **pins)


class Pi5Board:
    """Hiwonder's board for the Pi 5, with an STM32 between the Pi and everything else."""

    robot: ClassVar[str] = "spiderpi"

    def open(self, robot: Robot, ports: Ports, host: Host, clock: Clock, turnaround: float) -> Devices:
        link = Stm32Link(ports.serial(stm32_protocol.BAUD))
        servos, imu, key = Stm32Servos(robot, link, clock), Stm32Imu(link, clock), Stm32Key(link, clock)
        return Devices(servos, imu, key, host, ports.close)

    def answers(self, robot: Robot, ports: Ports, clock: Clock, turnaround: float) -> bool:
        # On a Pi 4 board, a whole request at this speed is shorter than one byte of a servo's packet.
        link = Stm32Link(ports.serial(stm32_protocol.BAUD))
        servos = Stm32Servos(robot, link, clock)
        for servo in robot.servo_ids[:PI5_PROBES]:
            servos.probe(servo)
            if link.heard:
                return True
        return False


class Esp32Board:
    """The Mini Pupper 2's, which the vendor's esp32-proxy service talks to for us."""

    robot: ClassVar[str] = "minipupper2"

    def open(self, robot: Robot, ports: Ports, host: Host, clock: Clock, turnaround: float) -> Devices:
        link = esp32_proxy.ProxyLink(ports.proxy(), clock)
        servos = esp32_proxy.ProxyServos(robot, link, clock)
        imu = esp32_proxy.ProxyImu(link, clock)
        return Devices(servos, imu, NoKey(), host, ports.close, esp32_proxy.IMU_TO_BODY)

    def answers(self, robot: Robot, ports: Ports, clock: Clock, turnaround: float) -> bool:
        return any(esp32_proxy.ProxyLink(ports.proxy(), clock).get(esp32_proxy.POWER))


BOARDS: dict[str, Board] = {
    "pi4": Pi4Board(send_pin=27, listen_pin=4, key_pins=(25, 23), other_listen_pin=17),
    "pi4-old": Pi4Board(send_pin=27, listen_pin=17, key_pins=(25, 22), other_listen_pin=4),
    "pi5": Pi5Board(),
    "esp32": Esp32Board(),
}


NO_BOARD = "generic"
"""What a user's own robot has in a simulation, since we know nothing of its electronics."""


def no_drivers(robot: str) -> SkitterError:
    return SkitterError(f"there are no drivers for {robot}'s servos and IMU; use --hal sim or --hal mock")


def boards_of(robot: str) -> list[str]:
    return [name for name, board in BOARDS.items() if board.robot == robot]


def choose_board(robot: str, board: str | None) -> str:
    """That board if it fits the robot, or without one the robot's first."""
    fitting = boards_of(robot) or [NO_BOARD]
    if board is None or board in fitting:
        return board or fitting[0]
    trouble = f"does not fit the {robot}" if board in BOARDS else "is unknown"
    raise SkitterError(f"the board {board!r} {trouble}; choose from {', '.join(fitting)}")


def find_board(robot: Robot, ports: Ports, clock: Clock, turnaround: float = 0.0) -> str:
    """The name of the board that is fitted, found without moving anything. It leaves the ports closed."""
    # The Pi 5 board is tried first, since the search for the others drives pins.
    names = sorted(boards_of(robot.name), key=lambda name: isinstance(BOARDS[name], Pi4Board))
    for tried, name in enumerate(names):
        try:
            if BOARDS[name].answers(robot, ports, clock, turnaround):
                return name
        except SkitterError as error:
            if not tried:
                raise
            raise SkitterError(f"no {names[0]} board answers, and {name} cannot be tried: {error}") from None
        finally:
            ports.close()
    raise SkitterError(f"no board answers ({', '.join(names)}); check the power switch and the servos' cable")
