"""Plain position servos and an IMU, which stand in for the unknown electronics of a user's own robot."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from hal.clock import Clock
from hal.description import Robot
from hal.devices import Answer, Quantity, Query, Reading
from hal.errors import SkitterError
from hal.mock.battery import EmulatedBattery
from hal.mock.chain import ServoChain
from hal.mock.line import FaultyLine
from hal.mock.sampled_imu import SampledImu
from hal.mock.world import World

RADIANS_PER_TICK = math.tau / 4096
STALL_CURRENT = 1.0
LATENCY = 0.003
"""Seconds from a write until the servos hear it, which is about the Mini Pupper's."""


class GenericServos(ServoChain):
    def __init__(self, robot: Robot, world: World, battery: EmulatedBattery) -> None:
        centre = [0.0] * len(robot.links)
        super().__init__(
            robot,
            world,
            battery,
            centre=centre,
            radians_per_tick=RADIANS_PER_TICK,
            stall_current=STALL_CURRENT,
        )
        self._tick = 1 / min(robot.settings.rates_hz)
        self._timed = robot.settings.timed_moves

    def hear(self, joint: int, angle: float, duration: float, time: float) -> None:
        self._switched_on[joint] = True
        ramp = duration if self._timed or duration > self._tick else 0.0
        self._turn(joint, round(angle / self.radians_per_tick[joint]), ramp, time)

    def release(self) -> None:
        for joint in range(len(self.ids)):
            self._switch_off(joint)

    def answer(self, joint: int, quantity: Quantity) -> float:
        if quantity is Quantity.ANGLE:
            return self._from_centre(joint) * self.radians_per_tick[joint]
        return self._battery.volts if quantity is Quantity.VOLTS else float(self._switched_on[joint])


class GenericBus(FaultyLine):
    """The controller's `Servos`. Every query is answered at once."""

    quantities = frozenset({Quantity.ANGLE, Quantity.VOLTS, Quantity.HOLDING})
    boots_holding = False
    servos_measure_volts = True
    reach: float | np.ndarray = math.inf

    def __init__(
        self, servos: GenericServos, world: World, clock: Clock, random: np.random.Generator
    ) -> None:
        super().__init__(random)
        self._servos, self._world, self._clock = servos, world, clock
        self.centre = np.array(servos.centre)
        self.possible_ids = range(max(servos.ids) + 1)

    def settle(self, now: float) -> None:
        self._world.advance(now)

    def move(self, targets: np.ndarray, duration: float, joints: Sequence[int] | None = None) -> None:
        self.settle(now := self._clock.now())
        for joint in range(len(targets)) if joints is None else joints:
            self._servos.hear(joint, float(targets[joint]), duration, now + LATENCY)

    def release(self) -> None:
        self.settle(self._clock.now())
        self._servos.release()

    def read(self, queries: Iterable[Query], deadline: float) -> list[Reading]:
        return [Reading(*query, self._servos.answer(*query)) for query in queries]

    def probe(self, servo: int) -> Answer:
        return Answer.CLEAR if servo in self._servos.ids else Answer.SILENT

    def lone_id(self) -> int | None:
        return None

    def change_id(self, old: int, new: int) -> None:
        raise SkitterError("these servos are only simulated, and have no id to change")


class GenericImu(SampledImu):
    """The controller's `Imu`: a sample for each step of the body, with the errors of a cheap chip."""

    def __init__(self, world: World, random: np.random.Generator, sync: Callable[[], None]) -> None:
        super().__init__(world, random)
        self.rate_hz, self.longest_gap = 1 / world.body.step_time, world.body.step_time
        self._sync = sync
        self._unread: list[np.ndarray] = []
        world.after_step.append(self._keep_sample)

    def read(self) -> np.ndarray:
        self._sync()
        samples, self._unread = np.reshape(self._unread, (-1, 6)), []
        return np.roll(samples, 3, axis=1)

    def _keep_sample(self) -> None:
        if (sample := self.sample()) is not None:
            self._unread.append(sample)
