"""Where the joists are, for engines that need them as boxes and for whoever measures against them."""

import numpy as np

from hal import rotations
from sim_training.physics import rough
from sim_training.physics.table import Table

HEIGHT_GRID = np.mgrid[-0.4:0.4:9j, -0.4:0.4:9j].reshape(2, -1).T
"""Where the policy input `heights` is sampled: forward and leftward of the body, x the slower index."""


def across(table: Table, points: np.ndarray) -> np.ndarray:
    """How far (robots, n, 2 or 3) points are past the first joist's centre line."""
    return np.einsum("rnk,rk->rn", points[..., :2], table.joist_normal) - table.joist_first[:, None]


def ground_height(table: Table, points: np.ndarray) -> np.ndarray:
    """The height of floor, rough ground or joist under (robots, n, 2 or 3) points."""
    distance, spacing = across(table, points), table.joist_spacing[:, None]
    offset = distance - spacing * np.rint(distance / spacing).clip(min=0)
    joist = np.where(np.abs(offset) <= table.joist_width[:, None] / 2, table.joist_height[:, None], 0.0)
    if not table.roughness.any():
        return joist
    floor = rough.surface(points[..., 0], points[..., 1], table.rough_seed[:, None], table.roughness[:, None])
    return np.maximum(joist, floor[0])


def height_samples(table: Table) -> np.ndarray:
    """The points of the ground, (robots, 81, 3), that the policy input `heights` is about."""
    forward = rotations.from_quaternion(table.orientation)[:, :2, 0]
    forward /= np.linalg.norm(forward, axis=1, keepdims=True)
    points = table.position[:, None, :2] + HEIGHT_GRID @ np.stack(
        [forward, forward[:, ::-1] * (-1, 1)], axis=1
    )
    return np.dstack([points, ground_height(table, points)])


def boxes_near_robots(table: Table, boxes: int, stride: float) -> np.ndarray:
    """The centres, (robots, boxes, 3), of the joists nearest each robot.

    A few boxes stand in for endless joists. Each keeps its place until the robot has left it behind or has
    moved `stride` along it, so that engines keep their contacts.
    """
    if not table.joist_height.any():
        return np.full((len(table.position), boxes, 3), -1.0)
    normal = table.joist_normal.astype(float)
    along = np.stack([-normal[:, 1], normal[:, 0]], axis=1)
    spacing = table.joist_spacing[:, None]
    position = np.nan_to_num(table.position)
    lowest = (np.rint(across(table, position[:, None]) / spacing) - boxes // 2).clip(min=0)
    index = lowest + (np.arange(boxes) - lowest) % boxes
    sideways = stride * np.rint((position[:, :2] * along).sum(axis=1, keepdims=True) / stride)
    centres = np.empty((len(normal), boxes, 3))
    distance = table.joist_first[:, None] + index * spacing
    centres[..., :2] = distance[..., None] * normal[:, None] + (sideways * along)[:, None]
    centres[..., 2] = np.where(table.joist_height > 0, table.joist_height / 2, -1.0)[:, None]
    return centres
