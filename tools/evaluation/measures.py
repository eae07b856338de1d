"""The figures of one trial. docs/evaluation.md defines each."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from hal import kinematics, rotations
from hal.description import Robot
from policies.metadata import Command
from policies.policy import Policy
from sim_training.physics import joists, rough
from sim_training.physics.table import Table
from tools.evaluation.trial import Walk

_CLEAR_OF_JOIST = 0.25
_STEPS_THAT_FIT_THE_CACHE = 200


@dataclass(frozen=True)
class Measures:
    joists: int
    first_s: float | None
    distance: float
    drift: float
    velocity: tuple[float, float, float]
    tilt: float
    load: float
    airborne: float
    body_contact: float
    leg_contact: float
    foot_impulse: float
    foot_lift: float
    clamps: int
    fall: str | None
    leaning: float = 0.0
    """rad s: |roll| + |pitch|, summed over time."""
    rocking: float = 0.0
    """rad: the same of the roll and pitch rates. De Jong's reward charges for both."""
    seconds: float = 0.0
    """How long it walked: the course's time, unless it fell."""


def measure(walk: Walk, policy: Policy, command: Command) -> Measures:
    trace, seconds = walk.trace, len(walk.trace.position) * walk.step_time
    rotation = rotations.from_quaternion(trace.orientation)
    yaw = np.unwrap(np.arctan2(rotation[:, 1, 0], rotation[:, 0, 0]))
    # Places on the floor are complex numbers here, so that a product turns them.
    path = trace.position[:, 0] + 1j * trace.position[:, 1].astype(float)
    velocity = (np.diff(path) * np.exp(-1j * yaw[1:])).sum() / seconds
    distance, drift = _distance_and_drift((path[-1] - path[0]) * cmath.exp(-1j * yaw[0]), command, seconds)
    crossed = _joists_crossed(trace)
    roll, pitch = np.arctan2(rotation[:, 2, 1], rotation[:, 2, 2]), np.arcsin(rotation[:, 2, 0].clip(-1, 1))
    return Measures(
        joists=int(crossed[-1]),
        first_s=float(crossed.astype(bool).argmax() + 1) * walk.step_time if crossed.any() else None,
        distance=distance,
        drift=drift,
        velocity=(float(velocity.real), float(velocity.imag), float(yaw[-1] - yaw[0]) / seconds),
        tilt=float(np.sqrt(np.mean(np.arccos(rotation[:, 2, 2].clip(-1, 1)) ** 2))),
        load=float(np.sqrt(trace.load_squared.mean(axis=0).max()) / trace.torque_share[0]),
        airborne=float(trace.airborne.mean()),
        body_contact=float((trace.trunk_force > 0).mean()),
        leg_contact=_legs_touching(policy.robot, trace.angle),
        foot_impulse=_largest_impulse(trace.foot_force, walk.step_time, 1 / policy.rate_hz),
        foot_lift=_foot_lift(trace, rotation, policy.robot),
        clamps=walk.clamps,
        fall=walk.fall,
        leaning=float(np.abs([roll, pitch]).sum() * walk.step_time),
        rocking=float(np.abs(trace.spin[:, :2]).sum() * walk.step_time),
        seconds=seconds,
    )


def _joists_crossed(trace: Table) -> np.ndarray:
    past = joists.across(trace, trace.position[:, None])[:, 0] - _CLEAR_OF_JOIST
    return (np.floor(past / trace.joist_spacing) + 1).clip(min=0) * (trace.joist_height > 0)


def _distance_and_drift(moved: complex, command: Command, seconds: float) -> tuple[float, float]:
    asked = complex(command.vx, command.vy)
    if asked and not command.yaw_rate:
        along = moved * abs(asked) / asked
        return float(along.real), float(abs(along.imag))
    half_turn = command.yaw_rate * seconds / 2
    end_of_arc = asked * seconds * np.sinc(half_turn / math.pi) * cmath.exp(1j * half_turn)
    return float(abs(moved)), float(abs(moved - end_of_arc))


def _legs_touching(robot: Robot, angles: np.ndarray) -> float:
    blocks = np.array_split(angles, -(-len(angles) // _STEPS_THAT_FIT_THE_CACHE))
    return sum(int((kinematics.leg_clearance(robot, block) <= 0).sum()) for block in blocks) / len(angles)


def _largest_impulse(forces: np.ndarray, step_time: float, tick: float) -> float:
    steps = min(round(tick / step_time), len(forces))
    windows = np.lib.stride_tricks.sliding_window_view(forces, steps, axis=0)
    return float(np.linalg.norm(windows.sum(axis=-1), axis=-1).max() * step_time)


def _foot_lift(trace: Table, rotation: np.ndarray, robot: Robot) -> float:
    """The median foot's height above the floor, averaged along its path, so that dragging counts as zero."""
    feet = trace.position[:, None] + kinematics.leg_points(robot, trace.angle)[:, :, 3] @ rotation.swapaxes(
        1, 2
    )
    floor = rough.surface(feet[..., 0], feet[..., 1], trace.rough_seed[:, None], trace.roughness[:, None])[0]
    heights = (feet[..., 2] - floor - [leg[2].radius for leg in robot.legs])[1:].clip(min=0)
    moved = np.linalg.norm(np.diff(feet[..., :2], axis=0), axis=2)
    return float(np.median((heights * moved).sum(axis=0) / (moved.sum(axis=0) + 1e-9)))
