"""A robot's description, flattened into the constants that the kernel reads."""

from itertools import product

import numpy as np

from hal import rotations
from hal.description import Robot
from hal.urdf import Inertia
from sim_training.physics.engine import GRAVITY, STOP_MARGIN

_STANDING_SAG = 0.001  # Contacts are as stiff as it takes for the standing robot to sink this far.
_TRUNK_ROUNDING = 0.1  # Its edges are capsules, of this share of its smallest side in radius.

# A body: its mass and centre, then its inertia as LEAST_MOMENT * identity + a a' + b b'.
MASS, CENTRE, LEAST_MOMENT, GYRATION_A, GYRATION_B, _BODY_SIZE = 0, 1, 4, 5, 8, 11
# A link is a body, then these. Its frame has the joint's axis as z, and is given in its parent's.
ORIGIN, FRAME, END = _BODY_SIZE, _BODY_SIZE + 3, _BODY_SIZE + 12
RADIUS, STALL_TORQUE, PER_STALL_TORQUE, BACK_EMF, LOWER, UPPER, LINKED, LINK_SIZE = range(END + 3, END + 11)
# The constants are the trunk's body, these, and then the links.
STEP_TIME, STIFFNESS, EDGE_RADIUS, FIRST_EDGE = range(_BODY_SIZE, _BODY_SIZE + 4)
EDGES, EDGE_SIZE = 12, 6
FIRST_LINK = FIRST_EDGE + EDGES * EDGE_SIZE


def flatten(robot: Robot, step_time: float) -> np.ndarray:
    stiffness = robot.mass * GRAVITY / (len(robot.legs) * _STANDING_SAG)
    radius = _TRUNK_ROUNDING * robot.trunk.size.min()
    edges = _box_edges() * (robot.trunk.size / 2 - radius)
    parts: list = [_body(robot.trunk.inertia, np.eye(3)), [step_time, stiffness, radius], edges]
    for leg in robot.legs:
        parent = np.eye(3)
        for link in leg:
            frame = rotations.frame_around(link.axis)
            parts += [
                _body(link.inertia, frame),
                parent.T @ link.origin,
                (parent.T @ link.rotation @ frame).T,
                frame.T @ link.end,
                [link.radius, link.stall_torque, 1 / link.stall_torque, link.stall_torque / link.top_speed],
                [link.lower - STOP_MARGIN, link.upper + STOP_MARGIN],
                [robot.settings.linkage is not None and link is leg[2]],
            ]
            parent = frame
    return np.concatenate([np.ravel(part) for part in parts]).astype(np.float32)


def _body(inertia: Inertia, frame: np.ndarray) -> np.ndarray:
    moments, axes = inertia.principal()
    gyration = (frame.T @ axes * np.sqrt(moments - moments[0])).T[1:]
    return np.r_[inertia.mass, frame.T @ inertia.centre, moments[0], gyration.ravel()]


def _box_edges() -> np.ndarray:
    """From and to. Only an edge's far end is tested against the floor, so every corner is one."""
    ring = [(1, 1), (-1, 1), (-1, -1), (1, -1)]
    level = [[(*ring[corner - 1], z), (*ring[corner], z)] for z, corner in product((-1, 1), range(4))]
    return np.array(level + [[(*corner, -1), (*corner, 1)] for corner in ring])
