"""Rotation matrices from the forms that URDFs and engines use. All broadcast over leading axes."""

import math

import numpy as np
from numpy.typing import ArrayLike


def from_quaternion(quaternion: ArrayLike) -> np.ndarray:
    """The matrix of a unit quaternion (w, x, y, z)."""
    parts = np.asarray(quaternion, float)
    single = parts.ndim == 1  # Plain floats are ten times quicker then, and trials ask at every step.
    w, x, y, z = parts.tolist() if single else np.moveaxis(parts, -1, 0)
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return np.array(rows) if single else np.moveaxis(np.array(rows), (0, 1), (-2, -1))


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
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = matrix.tolist()
    products = [  # Four times the quaternion's outer product with itself.
        (1 + xx + yy + zz, zy - yz, xz - zx, yx - xy),
        (zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx),
        (xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy),
        (yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz),
    ]
    largest = products[max(range(4), key=lambda row: products[row][row])]
    return np.array(largest) / math.hypot(*largest)


def frame_around(direction: np.ndarray) -> np.ndarray:
    """A rotation whose z axis points along `direction`."""
    z = direction / np.linalg.norm(direction)
    x = np.cross(np.eye(3)[np.abs(z).argmin()], z)
    x /= np.linalg.norm(x)
    return np.column_stack([x, np.cross(z, x), z])
