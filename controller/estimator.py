"""Roll, pitch and yaw from a gyro and an accelerometer."""

import math

import numpy as np
from numpy.typing import ArrayLike
from vqf import VQF

REST_SECONDS = 0.5
REST_GYRO_SPREAD = math.radians(0.6)
REST_ACCEL_SPREAD = 0.12
TREMBLE_ANGLE = math.radians(1.5)
TREMBLE_WINDOWS = 6
"""A robot may tremble on a joist and never rest. If it stays put this many times, an earlier bias will do."""
MAX_GYRO_BIAS = math.radians(27)
"""The MPU-6050's 20 deg/s, and its drift in a hot attic. A steady reading above it is a real turn."""


class AttitudeEstimator:
    """VQF (Laidig and Seel, 2023), which tracks only 2 deg/s of gyro bias, behind a measurement of the rest.

    The first half second of rest gives the bias and restarts the filter, with yaw near zero.
    Samples are in the body frame, in rad/s and m/s2.
    """

    def __init__(self, rate_hz: float) -> None:
        self._period = 1 / rate_hz
        self._filter = VQF(self._period)
        self._rest_samples = max(round(REST_SECONDS * rate_hz), 5)
        self._window: list[np.ndarray] | None = []
        self._has_rested = False
        self._trembling_windows = self._samples = 0
        self.gyro_bias = np.zeros(3)

    @property
    def bias_measured(self) -> bool:
        return self._window is None

    @property
    def settled(self) -> bool:
        """At first the tilt is the accelerometer's alone, and one jolt can make it anything."""
        return self._samples >= self._rest_samples

    def measure_bias(self) -> None:
        """Measure it again at the next rest. Until then the old figure serves."""
        self._window, self._trembling_windows = [], 0

    def update(self, gyro: ArrayLike, accel: ArrayLike) -> np.ndarray:
        """Take one sample, and return roll, pitch and yaw (ZYX)."""
        return self.update_many(np.array([gyro], float), np.array([accel], float))

    def update_many(self, gyro: np.ndarray, accel: np.ndarray) -> np.ndarray:
        """Take samples of shape (n, 3), oldest first, and return the attitude after the last."""
        self._samples += len(gyro)
        if self._window is not None:
            self._window.extend(np.hstack([gyro, accel]))
            if len(self._window) >= self._rest_samples:
                self._try_rest(np.array(self._window))
        quaternions = self._filter.updateBatch(gyro - self.gyro_bias, np.ascontiguousarray(accel))["quat6D"]
        w, x, y, z = quaternions[-1].tolist()
        roll = math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
        pitch = math.asin(min(max(2 * (w * y - z * x), -1), 1))
        yaw = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
        return np.array([roll, pitch, yaw])

    def _try_rest(self, samples: np.ndarray) -> None:
        turned = np.abs(np.cumsum(samples[:, :3] - self.gyro_bias, axis=0)).max() * self._period
        self._trembling_windows = self._trembling_windows + 1 if turned < TREMBLE_ANGLE else 0
        if is_at_rest(samples):
            self.gyro_bias, self._window, self._has_rested = samples.mean(axis=0)[:3], None, True
            self._filter.resetState()
        elif self._has_rested and self._trembling_windows >= TREMBLE_WINDOWS:
            self._window = None
        else:
            self._window = list(samples[len(samples) // 2 :])


def is_at_rest(samples: np.ndarray) -> bool:
    """Rows of gyro, then accel."""
    mean, spread = samples.mean(axis=0), samples.std(axis=0)
    still = spread[:3].max() < REST_GYRO_SPREAD and spread[3:].max() < REST_ACCEL_SPREAD
    return bool(still and np.abs(mean[:3]).max() < MAX_GYRO_BIAS)


def tilt(attitude: np.ndarray) -> float:
    """The angle between the body's z axis and the vertical."""
    return math.acos(math.cos(attitude[0]) * math.cos(attitude[1]))
