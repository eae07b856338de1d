"""Plug a physics engine in behind the emulated devices."""

import numpy as np

from hal import rotations
from hal.description import Robot
from sim_training.physics import joists, make_engine
from sim_training.physics.engine import GRAVITY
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
    ) -> None:
        self.robot = robot
        self.course = find_course(course) if isinstance(course, str) else course
        self.engine = make_engine(engine, robot, 1)
        self.table = table = self.engine.table
        self.step_time = self.engine.step_time

        only, rng = np.arange(1), np.random.default_rng(seed)
        draw_world(table, only, trial_spans(robot, self.course.roughness), rng)
        draw_joists(table, only, self.course.joists, rng)
        if payload is not None:
            table.payload[:] = payload
        self.engine.reset(
            only, robot.pose("sit"), facing + rng.uniform(-_START_YAW, _START_YAW), powered=False
        )
        self._acceleration = np.zeros(3)

    def step(self) -> None:
        before = self.table.velocity[0].copy()
        self.engine.step()
        self._acceleration = (self.table.velocity[0] - before) / self.step_time

    def move(self, joint: int, angle: float, duration: float, delay: float) -> None:
        self.engine.move(angle, delay, duration, (0, joint))

    def release(self, joint: int) -> None:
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
