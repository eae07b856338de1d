"""Plug a physics engine in behind the emulated devices."""

from collections import deque
from collections.abc import Callable

import numpy as np

from hal import rotations
from hal.description import Robot, ServoFigures
from sim_training.physics import joists, make_engine
from sim_training.physics.engine import GRAVITY
from sim_training.physics.table import Table
from sim_training.worlds import draw_joists, draw_world, trial_spans
from tools.evaluation.courses import Course, find_course

_START_YAW = 0.15
_UPWARD_PULL = np.array([0, 0, GRAVITY])


class PhysicsBody:
    """A `SimulatedBody` on a course, sitting limp. The seed draws its servos, friction, payload and start."""

    def __init__(
        self,
        robot: Robot,
        engine: str = "pybullet",
        course: str | Course = "flat",
        seed: int = 0,
        payload: float | None = None,
        facing: float = 0.0,
        servos: ServoFigures | None = None,
        change_world: Callable[[Table], None] = lambda table: None,
    ) -> None:
        self.robot = robot
        self.course = find_course(course) if isinstance(course, str) else course
        self.engine = make_engine(engine, robot, 1)
        self.table = table = self.engine.table
        self.step_time = self.engine.step_time

        only, rng = np.arange(1), np.random.default_rng(seed)
        spans = trial_spans(robot, self.course.roughness)
        draw_world(table, only, spans.model_copy(update={"servo": servos or spans.servo}), rng)
        draw_joists(table, only, self.course.joists, rng)
        if payload is not None:
            table.payload[:] = payload
        change_world(table)
        self.engine.reset(
            only, robot.pose("sit"), facing + rng.uniform(-_START_YAW, _START_YAW), powered=False
        )
        self._acceleration = np.zeros(3)
        self._time = 0.0
        self._held_back: deque[tuple[float, int, float, float]] = deque()

    def step(self) -> None:
        while self._held_back and self._held_back[0][0] < self._time + self.step_time:
            due_at, joint, angle, duration = self._held_back.popleft()
            self.engine.move(angle, due_at - self._time - self.table.delay[0], duration, (0, joint))
        self._time += self.step_time
        before = self.table.velocity[0].copy()
        self.engine.step()
        self._acceleration = (self.table.velocity[0] - before) / self.step_time

    def move(self, joint: int, angle: float, duration: float, delay: float) -> None:
        # An engine holds one unheard move for each servo, so a late servo would lose each to the next.
        if self.table.delay[0] > self.robot.settings.servo.delay[1]:
            self._held_back.append((self._time + delay + self.table.delay[0], joint, angle, duration))
        else:
            self.engine.move(angle, delay, duration, (0, joint))

    def release(self, joint: int) -> None:
        self._held_back = deque(move for move in self._held_back if move[1] != joint)
        self.engine.release((0, joint))

    def set_supply(self, volts: float) -> None:
        self.table.supply[0] = volts / self.robot.settings.battery.rated

    def joint_angles(self) -> np.ndarray:
        return self.table.angle[0] - self.table.trim[0]

    def joint_loads(self) -> np.ndarray:
        return self.table.load[0].copy()

    def inertial(self) -> tuple[np.ndarray, np.ndarray]:
        return self.table.spin[0].copy(), (self._acceleration + _UPWARD_PULL) @ self._body_to_world()

    def heights(self) -> np.ndarray:
        return joists.height_samples(self.table)[0, :, 2] - self.table.position[0, 2]

    def close(self) -> None:
        self.engine.close()

    def _body_to_world(self) -> np.ndarray:
        return rotations.from_quaternion(self.table.orientation[0])
