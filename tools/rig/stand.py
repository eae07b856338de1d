"""A robot clamped to a stand, with physics for the legs that hang from it."""

import numpy as np

from hal import rotations
from hal.description import Robot, ServoFigures
from sim_training.physics.pybullet_bodies import xyzw
from sim_training.physics.pybullet_engine import PybulletEngine
from sim_training.physics.quiet_pybullet import pybullet
from tools.simulation import PhysicsBody

HEIGHT = 0.5
GRIP = 1e4
"""N and N m: far more than any leg can pull."""
_ONLY = np.arange(1)


class _ClampedEngine(PybulletEngine):
    _clamp: int | None = None

    def clamp(self, rotation: np.ndarray) -> None:
        """Hold the trunk in the air, turned this way."""
        world = {"physicsClientId": self._worlds[0]}
        if self._clamp is None:
            origin = (0, 0, 0)
            self._clamp = pybullet.createConstraint(
                self._body, -1, -1, -1, pybullet.JOINT_FIXED, origin, origin, origin, **world
            )
        centre = rotation @ self._centre_of_mass(0) + (0, 0, HEIGHT)
        turned = xyzw(rotation @ self._trunk_axes)
        pybullet.changeConstraint(self._clamp, centre, turned, maxForce=GRIP, **world)


class StandBody(PhysicsBody):
    """A `HandledBody`: its legs feel gravity and touch nothing."""

    engine: _ClampedEngine

    def __init__(
        self, robot: Robot, seed: int = 0, servos: ServoFigures | None = None, step_time: float | None = None
    ) -> None:
        super().__init__(robot, "pybullet", seed=seed, servos=servos)
        drawn = self.table.values.copy()
        self.engine.close()
        self.engine = _ClampedEngine(robot, 1, step_time)
        self.table, self.step_time = self.engine.table, self.engine.step_time
        self.table.values[:] = drawn
        self.table.position[0] = 0, 0, HEIGHT
        self._attitude = self._body_to_world()
        self.engine.rebuild(_ONLY)
        self.engine.clamp(self._attitude)
        self._held: dict[int, float] = {}
        self._turn_per_step, self._turning_steps = np.eye(3), 0

    def step(self) -> None:
        if self._turning_steps:
            self._turning_steps -= 1
            self._attitude = self._attitude @ self._turn_per_step
            self.engine.clamp(self._attitude)
        super().step()
        if self._held:
            joints = list(self._held)
            self.table.angle[0, joints], self.table.speed[0, joints] = list(self._held.values()), 0
            self.engine.place(_ONLY)

    def move(self, joint: int, angle: float, duration: float, delay: float) -> None:
        self._held.pop(joint, None)
        super().move(joint, angle, duration, delay)

    def place(self, joint: int, angle: float) -> None:
        self._held[joint] = angle

    def turn(self, rate: tuple[float, float, float], seconds: float) -> None:
        speed = float(np.linalg.norm(rate))
        axis = np.divide(rate, speed or 1)
        self._turn_per_step = rotations.from_quaternion(rotations.turn(axis, speed * self.step_time))
        self._turning_steps = round(seconds / self.step_time) + 1
