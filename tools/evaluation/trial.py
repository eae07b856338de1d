"""One trial: the robot rises and walks a course, through the real controller, estimator and drivers."""

import asyncio
import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from controller.config import Config
from controller.loop import Controller
from controller.status import State, Tick
from controller.wiring import connect
from hal.boards import choose_board
from hal.clock import VirtualClock
from hal.description import Payload, ServoFigures
from hal.errors import SkitterError
from hal.mock import Emulation, emulate
from policies.metadata import Command
from policies.policy import Policy
from sim_training.physics import engine_class
from sim_training.physics.table import Table
from tools.evaluation.courses import Course
from tools.evaluation.strain import Strain
from tools.simulation import PhysicsBody

_FALLEN_TILT = math.radians(60)
_MAX_PAYLOAD = 10


@dataclass(frozen=True)
class Conditions:
    course: Course
    command: Command
    engine: str = "pybullet"
    payload: float | None = None
    """kg; None draws one for each trial."""
    board: str | None = None
    """None is the robot's first."""
    wait: float = 0.0
    """Seconds of zero command before `command`, on the course's clock."""
    servos: ServoFigures | None = None
    """None is the description's."""
    strain: Strain = field(default_factory=Strain)
    carried: Payload | None = None
    """Besides `payload`. None is what the policy was trained to carry."""

    def __post_init__(self) -> None:
        engine_class(self.engine)
        if self.payload is not None and not 0 <= self.payload <= _MAX_PAYLOAD:
            raise SkitterError(f"--payload is in kg, from 0 to {_MAX_PAYLOAD}, not {self.payload:g}")


@dataclass(frozen=True)
class Walk:
    """What happened, from the moment that the standing robot was told to walk."""

    trace: Table
    """One column for each physics step, where an engine's table has one for each robot."""
    step_time: float
    ticks: list[Tick]
    fall: str | None
    clamps: int


class _TracedBody(PhysicsBody):
    columns: list[np.ndarray] | None = None

    def step(self) -> None:
        super().step()
        if self.columns is not None:
            self.columns.append(self.table.values[:, 0].copy())


class _Driver:
    """Asks the robot to stand, keeps telling it to walk, and ends the trial."""

    def __init__(
        self, controller: Controller, body: _TracedBody, emulation: Emulation, conditions: Conditions
    ) -> None:
        self._emulation = emulation
        self._controller, self._body, self._conditions = controller, body, conditions
        self._steps = round(conditions.course.seconds / body.step_time)
        self._finished = False
        self.columns: list[np.ndarray] = []
        self.ticks: list[Tick] = []
        self.fall: str | None = None

    def __call__(self, tick: Tick) -> None:
        if self._finished:
            return
        self.fall = self._cause_of_fall(tick)
        if self.fall or len(self.columns) >= self._steps:
            self._finished, self._body.columns = True, None
            self.columns = self.columns[: self._steps] or [self._body.table.values[:, 0].copy()]
            self._controller.estop("the trial is over")
            self._controller.shutdown()
        elif tick.state is State.LIMP:
            self._controller.stand()
        elif tick.state in (State.STANDING, State.WALKING):
            if not self.ticks:
                self._conditions.strain.drain_battery(self._emulation)
            self._body.columns = self.columns
            self.ticks.append(tick)
            waiting = len(self.columns) * self._body.step_time < self._conditions.wait
            self._controller.drive(Command() if waiting else self._conditions.command, self)

    def _cause_of_fall(self, tick: Tick) -> str | None:
        _, x, y, _ = self._body.table.orientation[0]
        if not 1 - 2 * (x * x + y * y) >= math.cos(_FALLEN_TILT):
            return "tilted over 60 degrees"
        status = self._controller.status()
        return status.fault or status.last_stop


def run_trial(
    policy: Policy,
    conditions: Conditions,
    seed: int,
    number: int,
    watch: Callable[[float, Table], None] | None = None,
) -> Walk:
    """A seed and number give the same world in every engine. `watch` sees the time and table each tick."""
    robot = policy.robot.carrying(conditions.carried or policy.metadata.payload)
    clock, command = VirtualClock(), conditions.command
    config = Config().model_copy(
        update={"robot": robot.name, "board": choose_board(robot.name, conditions.board)}
    )
    world_seed, device_seed = np.random.SeedSequence([seed, number]).generate_state(2).tolist()
    # Whichever way it is told to go, the joists lie in its path.
    facing = -math.atan2(command.vy, command.vx)
    body = _TracedBody(
        robot,
        conditions.engine,
        conditions.course,
        world_seed,
        conditions.payload,
        facing,
        conditions.servos,
        conditions.strain.change_world,
    )
    emulation = emulate(robot, clock, body, device_seed, config.board)
    conditions.strain.tilt_imu(emulation, number)
    with closing(body), closing(connect(robot, config, clock, emulation)) as devices:
        controller = Controller(robot, devices, clock, policy, config)
        controller.observers.append(driver := _Driver(controller, body, emulation, conditions))
        if watch:
            controller.observers.append(lambda tick: watch(tick.time, body.table))
        asyncio.run(controller.run())
    trace = Table(len(driver.columns), len(robot.links))
    trace.values[:] = np.transpose(driver.columns)
    return Walk(trace, body.step_time, driver.ticks, driver.fall, controller.status().clamps)
