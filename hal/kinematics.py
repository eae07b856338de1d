"""Where the legs are for given joint angles. All functions broadcast over leading axes."""

from functools import lru_cache
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from hal.description import Robot

_NUDGE = 1e-4
_REACH_STEPS = 30


@lru_cache(maxsize=8)
def _rodrigues_terms(robot: Robot) -> np.ndarray:
    """A link's rotation in its parent is the sum of these, times 1, its angle's sine and its versine."""
    fixed = np.array([link.rotation for link in robot.links])
    cross = np.array([np.cross(np.eye(3), link.axis) for link in robot.links])
    return np.array([fixed, fixed @ cross, fixed @ cross @ cross])


def link_rotations(robot: Robot, angles: np.ndarray) -> np.ndarray:
    """From each link's frame to the body's: (..., joints, 3, 3)."""
    fixed, by_sine, by_versine = _rodrigues_terms(robot)
    angles = robot.link_angles(angles)[..., None, None].astype(float)
    turns = fixed + by_sine * np.sin(angles) + by_versine * (1 - np.cos(angles))
    for depth in (1, 2):
        turns[..., depth::3, :, :] = turns[..., depth - 1 :: 3, :, :] @ turns[..., depth::3, :, :]
    return turns


def leg_points(robot: Robot, angles: np.ndarray, thigh_stretch: ArrayLike = 1.0) -> np.ndarray:
    """Each leg's three joints and the centre of its foot, in the body frame: (..., legs, 4, 3)."""
    spans = np.empty((*angles.shape[:-1], len(robot.legs), 4, 3))
    spans[..., 0, :] = [leg[0].origin for leg in robot.legs]
    ends = np.einsum("...jab,jb->...ja", link_rotations(robot, angles), [link.end for link in robot.links])
    spans[..., 1:, :] = ends.reshape(*spans.shape[:-2], 3, 3)
    spans[..., 2, :] *= np.asarray(thigh_stretch)[..., None, None]
    return spans.cumsum(axis=-2)


def centre_of_mass(robot: Robot, pose: np.ndarray) -> np.ndarray:
    """In the body frame, for one pose."""
    joints = leg_points(robot, pose)[:, :3].reshape(-1, 3)
    moment = robot.trunk.inertia.mass * robot.trunk.inertia.centre
    for link, joint, rotation in zip(robot.links, joints, link_rotations(robot, pose), strict=True):
        moment += link.inertia.mass * (joint + rotation @ link.inertia.centre)
    return moment / robot.mass


def body_height(robot: Robot, angles: np.ndarray, thigh_stretch: ArrayLike = 1.0) -> np.ndarray:
    """The height of the level body's centre when its lowest part rests on a floor."""
    radii = np.array([[link.radius for link in leg] for leg in robot.legs])
    depths = radii - leg_points(robot, angles, thigh_stretch)[..., 1:, 2]
    return np.maximum(depths.max(axis=(-2, -1)), robot.trunk.size[2] / 2)


def leg_clearance(robot: Robot, angles: np.ndarray) -> np.ndarray:
    """The smallest gap between the capsules of any two legs; negative when they overlap."""
    points = leg_points(robot, angles)
    starts, ends = (part.reshape(*angles.shape, 3) for part in (points[..., :3, :], points[..., 1:, :]))
    radii = np.array([link.radius for link in robot.links])
    a, b = np.array([pair for pair in combinations(range(len(radii)), 2) if pair[0] // 3 != pair[1] // 3]).T
    distances = _segment_distance(starts[..., a, :], ends[..., a, :], starts[..., b, :], ends[..., b, :])
    return (distances - radii[a] - radii[b]).min(axis=-1)


def _segment_distance(a0: np.ndarray, a1: np.ndarray, b0: np.ndarray, b1: np.ndarray) -> np.ndarray:
    a, b, offset = a1 - a0, b1 - b0, a0 - b0
    pairs = (a, a), (a, b), (b, b), (a, offset), (b, offset)
    aa, ab, bb, ao, bo = (np.einsum("...i,...i", *pair) for pair in pairs)
    # The lines' closest point, clamped to one segment, then to the other, then to the first again.
    along_a = np.clip((ab * bo - bb * ao) / np.maximum(aa * bb - ab * ab, 1e-18), 0, 1)
    along_b = np.clip((ab * along_a + bo) / bb, 0, 1)
    along_a = np.clip((ab * along_b - ao) / aa, 0, 1)
    return np.linalg.norm(offset + a * along_a[..., None] - b * along_b[..., None], axis=-1)


def foot_jacobians(robot: Robot, angles: np.ndarray) -> np.ndarray:
    """How each foot moves as each of its leg's servos turns: (..., legs, xyz, joints)."""
    nudges = np.tile(np.eye(3), len(robot.legs)) * _NUDGE
    ahead, behind = (leg_points(robot, angles[..., None, :] + way * nudges)[..., 3, :] for way in (1, -1))
    return np.moveaxis(ahead - behind, -3, -1) / (2 * _NUDGE)


def reach(robot: Robot, feet: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Angles within the limits that bring the feet nearest those (..., legs, 3) places, from `start`."""
    angles = np.broadcast_to(start, np.broadcast_shapes((*feet.shape[:-2], 1), start.shape))
    damping = (0.05 * leg_length(robot)) ** 2 * np.eye(3)
    for _ in range(_REACH_STEPS):
        jacobians, miss = foot_jacobians(robot, angles), feet - leg_points(robot, angles)[..., 3, :]
        turns = np.linalg.solve(
            jacobians.swapaxes(-1, -2) @ jacobians + damping, jacobians.swapaxes(-1, -2) @ miss[..., None]
        )
        before, angles = angles, robot.confine(angles + turns.reshape(angles.shape).clip(-0.3, 0.3))
        if np.abs(angles - before).max() < _NUDGE:
            break
    return angles


def leg_length(robot: Robot) -> float:
    """The mean, along the links."""
    return float(sum(np.linalg.norm(link.end) for link in robot.links)) / len(robot.legs)
