"""A whole emulated robot: the chips, wired to ports that the real drivers open."""

import errno

import numpy as np

from hal.boards import NO_BOARD, NoKey, choose_board
from hal.clock import Clock
from hal.description import Robot
from hal.devices import Devices
from hal.mock.battery import EmulatedBattery
from hal.mock.body import SimulatedBody
from hal.mock.chain import ServoChain
from hal.mock.esp32 import EmulatedProxy, EmulatedScsServos
from hal.mock.generic import GenericBus, GenericImu, GenericServos
from hal.mock.hand import Hand
from hal.mock.ideal_body import IdealBody
from hal.mock.line import FaultyLine
from hal.mock.lx_servos import EmulatedServos
from hal.mock.lx_wire import EmulatedWire
from hal.mock.mpu6050 import EmulatedMpu6050, ImuErrors
from hal.mock.pi import PINOUTS, EmulatedHost, EmulatedPins, Unconnected
from hal.mock.sampled_imu import SampledImu
from hal.mock.stm32 import EmulatedStm32
from hal.mock.world import World
from hal.ports import GpioPort, I2cPort, PacketPort, SerialPort


class Emulation:
    """The drivers' Ports, and the SimulationSensor. Faults are injected through its parts.

    A port that this board does not use opens, as it would on a Pi, and nothing answers on it.
    """

    servos: ServoChain
    wire: FaultyLine
    imu: ImuErrors
    amp_hours = 2.5

    def __init__(self, robot: Robot, clock: Clock, body: SimulatedBody, seed: int, board: str) -> None:
        # Separate streams, so that a fault on one device does not change another's noise.
        battery_random, wire_random, imu_random = np.random.default_rng(seed).spawn(3)
        self._clock, self._unconnected = clock, Unconnected(clock)
        self._world = World(body, clock.now())
        self.robot, self.body, self.board = robot, body, board
        self.battery = EmulatedBattery(robot.settings.battery, battery_random, self.amp_hours)
        self.host = EmulatedHost()
        self._build(wire_random, imu_random)
        self.hand = Hand(self._world, self.servos, self.sync)

    def _build(self, wire_random: np.random.Generator, imu_random: np.random.Generator) -> None:
        raise NotImplementedError

    def sync(self) -> None:
        """Bring the wire and the body up to the clock's time."""
        now = self._clock.now()
        self.wire.settle(now)
        self._world.advance(now)

    def serial(self, baud: int) -> SerialPort:
        return self._unconnected

    def i2c(self) -> I2cPort:
        return self._unconnected.i2c

    def gpio(self) -> GpioPort:
        return self._unconnected.pins

    def proxy(self) -> PacketPort:
        raise OSError(errno.ENOENT, "this robot has no esp32-proxy")

    def close(self) -> None:
        """As a UART does, finish sending first."""

    def joint_angles(self) -> np.ndarray:
        self.sync()
        return self.body.joint_angles()

    def heights(self) -> np.ndarray:
        self.sync()
        return self.body.heights()


class Pi4Emulation(Emulation):
    servos: EmulatedServos
    wire: EmulatedWire
    imu: EmulatedMpu6050

    def _build(self, wire_random: np.random.Generator, imu_random: np.random.Generator) -> None:
        self.servos = EmulatedServos(self.robot, self._world, self.battery)
        self.wire = EmulatedWire(self.servos, self._clock, wire_random)
        self.imu = EmulatedMpu6050(self._world, self._clock, imu_random, self.sync)
        self.pins = EmulatedPins(PINOUTS[self.board], self.wire)

    def serial(self, baud: int) -> SerialPort:
        return self.wire if baud == 115200 else self._unconnected

    def i2c(self) -> I2cPort:
        return self.imu

    def gpio(self) -> GpioPort:
        return self.pins

    def close(self) -> None:
        self.wire.drain()


class Pi5Emulation(Emulation):
    servos: EmulatedServos
    wire: EmulatedStm32
    imu: SampledImu

    def _build(self, wire_random: np.random.Generator, imu_random: np.random.Generator) -> None:
        self.servos = EmulatedServos(self.robot, self._world, self.battery)
        self.imu = SampledImu(self._world, imu_random)
        self.wire = EmulatedStm32(self.servos, self.imu, self.battery, self._world, self._clock, wire_random)

    def serial(self, baud: int) -> SerialPort:
        return self.wire if baud == 1_000_000 else self._unconnected

    def close(self) -> None:
        self.wire.drain()


class Esp32Emulation(Emulation):
    servos: EmulatedScsServos
    wire: EmulatedProxy
    imu: SampledImu
    amp_hours = 1.0

    def _build(self, wire_random: np.random.Generator, imu_random: np.random.Generator) -> None:
        self.servos = EmulatedScsServos(self.robot, self._world, self.battery)
        self.imu = SampledImu(self._world, imu_random)
        self.imu.body_to_chip = np.diag([1.0, 1, -1])[[1, 0, 2]]  # Upside down, with its y axis forward.
        self.wire = EmulatedProxy(self.servos, self.imu, self.battery, self._world, self._clock, wire_random)

    def proxy(self) -> PacketPort:
        return self.wire


class GenericEmulation(Emulation):
    """For a user's own robot. It has no chips and no ports, so it hands over the devices themselves."""

    servos: GenericServos
    wire: GenericBus
    imu: GenericImu

    def _build(self, wire_random: np.random.Generator, imu_random: np.random.Generator) -> None:
        self.servos = GenericServos(self.robot, self._world, self.battery)
        self.wire = GenericBus(self.servos, self._world, self._clock, wire_random)
        self.imu = GenericImu(self._world, imu_random, self.sync)

    def devices(self) -> Devices:
        return Devices(self.wire, self.imu, NoKey(), self.host, self.close, np.eye(3), self, self.board)


EMULATIONS = {
    "pi4": Pi4Emulation,
    "pi4-old": Pi4Emulation,
    "pi5": Pi5Emulation,
    "esp32": Esp32Emulation,
    NO_BOARD: GenericEmulation,
}


def emulate(
    robot: Robot, clock: Clock, body: SimulatedBody | None = None, seed: int = 0, board: str | None = None
) -> Emulation:
    """Emulate `board` (or the robot's first) around `body` (or an IdealBody). The seed draws its errors."""
    board = choose_board(robot.name, board)
    return EMULATIONS[board](robot, clock, body or IdealBody(robot), seed, board)
