"""For IMUs behind a microcontroller, which hands over only some of the chip's samples."""

import math

import numpy as np

G_AND_DEGREES = np.repeat([9.80665, math.radians(1)], 3)
"""Multiplies ax, ay, az in g and gx, gy, gz in deg/s into SI."""
LONGEST_SPREAD = 0.2
"""Seconds. One reading says nothing about a longer gap."""
_GYRO_FIRST = [3, 4, 5, 0, 1, 2]


class EvenSamples:
    """The estimator integrates at a fixed rate, so each reading is repeated to fill its time."""

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self._owed = 0.0

    def spread(self, readings: np.ndarray, seconds: float) -> np.ndarray:
        """Rows of accel then gyro that span `seconds`, as `Imu.read` returns them."""
        self._owed += min(seconds, LONGEST_SPREAD * len(readings)) * self._rate_hz
        count = max(round(self._owed), 0)
        self._owed -= count
        return readings[(2 * np.arange(count) + 1) * len(readings) // max(2 * count, 1)][:, _GYRO_FIRST]
