"""The batched physics interface that tasks and emulated devices talk to."""

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hal import kinematics, rotations
from hal.description import Robot
from sim_training.physics import rough, rows, servo
from sim_training.physics.table import Table

GRAVITY = 9.81
STOP_MARGIN = 0.05
"""rad. Hard stops lie this far past the joint limits, so that trim error alone never stalls a servo."""
_SANE_SIZE = 1e5
_STRETCHES = np.linspace(0.5, 1.5, 11)


class Engine(ABC):
    """`count` robots, each in a world of its own. Everything about them is in `table`.

    A new engine's robots have mid-range servos and a bare floor. Describe their worlds in the table,
    `reset` them, then alternate `move` and `step`.
    """

    def __init__(self, robot: Robot, count: int, step_time: float | None = None) -> None:
        self.robot = robot
        self.count = count
        self.step_time = step_time or robot.settings.physics_step
        self.table = standard_table(robot, count)

    def reset(self, ids: np.ndarray, pose: np.ndarray, yaw: ArrayLike = 0.0, powered: bool = True) -> None:
        """Put robots at rest on the floor at the origin, in worlds as the table now describes them."""
        stand(self.table, self.robot, ids, pose, yaw, powered)
        self.rebuild(ids)

    def move(self, targets: ArrayLike, delay: ArrayLike, ramp: ArrayLike, which: tuple = np.s_[:, :]) -> None:
        """Send timed set points, as the servos read angles. `which` picks robots and joints.

        Each servo hears its move after `delay` plus its own delay, switches on, and ramps for `ramp`
        seconds. A move that it has not yet heard is replaced.
        """
        table = self.table
        send_moves(table, targets, delay, ramp, which)
        table.wait[which] += np.broadcast_to(table.delay[:, None], table.wait.shape)[which]

    def release(self, which: tuple = np.s_[:, :]) -> None:
        """Let servos go limp."""
        self.table.powered[which] = 0
        self.table.wait[which] = servo.NEVER

    def push(self, ids: np.ndarray, velocity_change: ArrayLike) -> None:
        self.table.velocity[ids] += velocity_change
        self.place(ids)

    def diverged(self) -> np.ndarray:
        """Which robots hold numbers that mean nothing. They stay so, harming no other, until reset."""
        return diverged(self.table)

    def locate_feet(self) -> None:
        """Bring `table.foot_position` up to date."""
        table = self.table
        feet = kinematics.leg_points(self.robot, table.angle, table.thigh_stretch)[:, :, 3]
        body_to_world = rotations.from_quaternion(table.orientation)
        table.foot_position[:] = table.position[:, None] + feet @ body_to_world.swapaxes(1, 2)

    @abstractmethod
    def step(self, steps: int = 1) -> None:
        """Advance every robot by `steps` times `step_time`, and average the readings over that time."""

    @abstractmethod
    def place(self, ids: np.ndarray) -> None:
        """Take these robots' state from the table."""

    @abstractmethod
    def rebuild(self, ids: np.ndarray) -> None:
        """Take these robots' worlds and state from the table."""

    def close(self) -> None:  # noqa: B027 - most engines hold nothing but memory
        """Free what the engine holds outside Python."""


def standard_table(robot: Robot, count: int) -> Table:
    """Mid-range servos and a bare floor."""
    table = Table(count, len(robot.links))
    for name, span in robot.settings.servo:
        getattr(table, name)[:] = sum(span) / 2
    for view in (table.friction, table.stiffness, table.thigh_stretch, table.supply, table.joist_spacing):
        view[:] = 1
    table.torque_share[:] = table.speed_share[:] = table.link_mass[:] = table.joist_normal[:, 0] = 1
    table.strength[:], table.ramp_from_measured[:] = 1, 0
    return table


def stand(
    table: Table, robot: Robot, ids: np.ndarray, pose: np.ndarray, yaw: ArrayLike = 0.0, powered: bool = True
) -> None:
    """Write the state of robots at rest on their ground at the origin."""
    first_state, first_joint = rows.POSITION, rows.FIRST_JOINT
    given = table.trim[ids], table.link_mass[ids], table.strength[ids]
    table.values[first_state:first_joint, ids] = table.values[first_joint:, ids] = 0
    table.trim[ids], table.link_mass[ids], table.strength[ids] = given
    table.angle[ids] = table.set_point[ids] = table.goal[ids] = pose + table.trim[ids]
    table.powered[ids] = powered
    table.wait[ids] = servo.NEVER
    table.orientation[ids] = rotations.turn((0, 0, 1), yaw)
    heights = _resting_heights(robot, tuple(pose))
    table.position[ids, 2] = np.interp(table.thigh_stretch[ids], _STRETCHES, heights)
    if table.roughness[ids].any():
        table.position[ids, 2] += _lift_onto_rough(table, robot, ids, pose)


def send_moves(table: Any, targets: Any, wait: Any, ramp: Any, which: Any = ...) -> None:
    """For a table of arrays or of tensors. `wait` includes the servo's own delay."""
    table.next_goal[which] = table.trim[which] + targets
    table.next_ramp[which] = ramp
    table.wait[which] = wait


def diverged(table: Any) -> Any:
    """For a table of arrays or of tensors."""
    trunk = table.values[rows.POSITION : rows.TRUNK_FORCE]
    return ~(abs(trunk).sum(0) + (abs(table.speed) + abs(table.next_goal)).sum(1) < _SANE_SIZE)


def _lift_onto_rough(table: Table, robot: Robot, ids: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """How far the level robots must rise for their lowest part to rest on the ground."""
    points = _underside(robot, tuple(pose))
    x, y, z = (rotations.from_quaternion(table.orientation[ids]) @ points.T).swapaxes(0, 1)
    ground = rough.surface(x, y, table.rough_seed[ids, None], table.roughness[ids, None])[0]
    return (ground - z).max(axis=1) + points[:, 2].min()


@lru_cache(maxsize=8)
def _underside(robot: Robot, pose: tuple[float, ...]) -> np.ndarray:
    """Points under each link's end and across the belly, in the body frame."""
    ends = kinematics.leg_points(robot, np.array(pose))[:, 1:].reshape(-1, 3)
    ends[:, 2] -= [link.radius for link in robot.links]
    belly = np.mgrid[-1:1:5j, -1:1:3j, -1:0].reshape(3, -1).T * robot.trunk.size / 2
    return np.vstack([ends, belly])


@lru_cache(maxsize=8)
def _resting_heights(robot: Robot, pose: tuple[float, ...]) -> np.ndarray:
    """For each of `_STRETCHES`. Training resets to one pose thousands of times."""
    return kinematics.body_height(robot, np.tile(pose, (len(_STRETCHES), 1)), _STRETCHES)
