"""What follows from where a robot's feet rest. `feet` is (legs, 3), in the body frame."""

import numpy as np

from hal.description import Robot


def alternate_legs(feet: np.ndarray) -> np.ndarray:
    """Which set, 0 or 1, each leg is in: every other one, going round the body."""
    x, y, _ = (feet - feet.mean(axis=0)).T
    return np.argsort(np.argsort(np.arctan2(y, x))) % 2


def tripods(robot: Robot) -> np.ndarray:
    """A hexapod's two sets. The left front leg is in set 0."""
    return 1 - alternate_legs(np.array([leg[0].origin for leg in robot.legs]))


def opposite_legs(feet: np.ndarray) -> np.ndarray:
    """For each foot, the one that is nearest its mirror image."""
    centred = feet - feet.mean(axis=0)
    return np.linalg.norm(centred[:, None] * (1, -1, 1) - centred, axis=2).argmin(axis=1)


def command_to_ground(feet: np.ndarray) -> np.ndarray:
    """The (command, axis, leg) matrix from a command to the body's velocity over the ground at each foot."""
    matrix = np.zeros((3, 3, len(feet)))
    matrix[0, 0] = matrix[1, 1] = 1
    matrix[2, :2] = -feet[:, 1], feet[:, 0]
    return matrix
