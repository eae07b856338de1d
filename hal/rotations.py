"""Rotation matrices from the forms that URDFs and engines use. All broadcast over leading axes."""

import numpy as np
from numpy.typing import ArrayLike


def from_quaternion(quaternion: ArrayLike) -> np.ndarray:
    """The matrix of a unit quaternion (w, x, y, z)."""
    w, x, y, z = np.moveaxis(np.asarray(quaternion, float), -1, 0)
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def turn(axis: ArrayLike, angle: ArrayLike) -> np.ndarray:
    """The quaternion that turns by `angle` about a unit `axis`."""
    half = np.asarray(angle, float)[..., None] / 2
    return np.concatenate([np.cos(half), np.sin(half) * np.asarray(axis)], axis=-1)


def from_euler(roll: float, pitch: float, yaw: float) -> np.ndarray:
    """The matrix of ZYX angles: yaw, then pitch, then roll."""
    about_x, about_y, about_z = (
        from_quaternion(turn(*t)) for t in zip(np.eye(3), (roll, pitch, yaw), strict=True)
    )
    return about_z @ about_y @ about_x


def to_quaternion(matrix: np.ndarray) -> np.ndarray:
    """The unit quaternion (w, x, y, z) of one rotation matrix."""
    trace = np.trace(matrix)
    products = np.empty((4, 4))  # Four times the quaternion's outer product with itself.
    products[0, 0] = 1 + trace
    products[0, 1:] = products[1:, 0] = (matrix - matrix.T)[[2, 0, 1], [1, 2, 0]]
    products[1:, 1:] = matrix + matrix.T + (1 - trace) * np.eye(3)
    largest = products[products.diagonal().argmax()]
    return largest / np.linalg.norm(largest)


def frame_around(direction: np.ndarray) -> np.ndarray:
    """A rotation whose z axis points along `direction`."""
    z = direction / np.linalg.norm(direction)
    x = np.cross(np.eye(3)[np.abs(z).argmin()], z)
    x /= np.linalg.norm(x)
    return np.column_stack([x, np.cross(z, x), z])
