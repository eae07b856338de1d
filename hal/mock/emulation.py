"""A whole emulated robot: the chips, wired to ports that the real drivers open."""

import numpy as np

from hal.clock import Clock
from hal.description import Robot
from hal.errors import SkitterError
from hal.mock.battery import EmulatedBattery
from hal.mock.body import SimulatedBody
from hal.mock.ideal_body import IdealBody
from hal.mock.lx_servos import EmulatedServos
from hal.mock.lx_wire import EmulatedWire
from hal.mock.mpu6050 import EmulatedMpu6050
from hal.mock.pi import PINOUTS, EmulatedHost, EmulatedPins, Pinout
from hal.mock.world import World


class Emulation:
    """The drivers' Ports, and the SimulationSensor. Faults are injected through its parts."""

    def __init__(self, robot: Robot, clock: Clock, body: SimulatedBody, seed: int, pinout: Pinout) -> None:
        # Separate streams, so that a fault on one device does not change another's noise.
        battery_random, wire_random, imu_random = np.random.default_rng(seed).spawn(3)
        self._clock = clock
        self._world = World(body, clock.now())
        self.body = body
        self.battery = EmulatedBattery(robot.settings.battery, battery_random)
        self.servos = EmulatedServos(robot, self._world, self.battery)
        self.wire = EmulatedWire(self.servos, clock, wire_random)
        self.imu = EmulatedMpu6050(self._world, clock, imu_random, self.sync)
        self.pins = EmulatedPins(pinout, self.wire)
        self.host = EmulatedHost()

    def sync(self) -> None:
        """Bring the wire and the body up to the clock's time."""
        now = self._clock.now()
        self.wire.settle(now)
        self._world.advance(now)

    def serial(self, baud: int) -> EmulatedWire:
        if baud != 115200:
            raise SkitterError(f"the emulated servos talk at 115200 baud, not {baud}")
        return self.wire

    def i2c(self) -> EmulatedMpu6050:
        return self.imu

    def gpio(self) -> EmulatedPins:
        return self.pins

    def close(self) -> None:
        """As a UART does, finish sending first."""
        self.wire.drain()

    def joint_angles(self) -> np.ndarray:
        self.sync()
        return self.body.joint_angles()

    def heights(self) -> np.ndarray:
        self.sync()
        return self.body.heights()


def emulate(
    robot: Robot, clock: Clock, body: SimulatedBody | None = None, seed: int = 0, board: str = "pi4"
) -> Emulation:
    """Emulate `board` around `body`, or around an IdealBody. The seed draws the chips' errors."""
    if board not in PINOUTS:
        raise SkitterError(f"unknown board {board!r}; choose from {', '.join(PINOUTS)}")
    return Emulation(robot, clock, body or IdealBody(robot), seed, PINOUTS[board])
