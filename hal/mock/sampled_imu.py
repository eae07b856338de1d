"""An IMU that a microcontroller reads for us. Its errors are unpublished; the MPU-6050's stand in."""

import numpy as np

from hal.mock.mpu6050 import DEGREE, NOISE_DENSITY, G, ImuErrors
from hal.mock.world import World

LAG = 0.005
BANDWIDTH_HZ = 100
STEPS = np.repeat([G / 16384, DEGREE / 16], 3)
"""One count at 2 g and 2048 deg/s, the vendors' ranges."""
PER_G_AND_DEGREE = np.repeat([1 / G, 1 / DEGREE], 3)


class SampledImu(ImuErrors):
    """`error_rate` is the chance that the microcontroller's read of the chip fails."""

    def __init__(self, world: World, random: np.random.Generator) -> None:
        super().__init__(random)
        self._body = world.body
        self._weight = min(world.body.step_time / (world.body.step_time / 2 + LAG), 1)
        self._filtered = self._motion_now()
        self._last = np.zeros(6)
        world.after_step.append(self._sense)

    def sample(self) -> np.ndarray | None:
        """Accel then gyro, in SI units and the chip's axes, or None if the read fails."""
        if self._breaks_off():
            return None
        if not self.frozen:
            noise = self._random.standard_normal(6) * NOISE_DENSITY * BANDWIDTH_HZ**0.5
            counts = np.rint((self._misread([self._filtered])[0] + noise) / STEPS)
            self._last = counts.clip(-32768, 32767) * STEPS
        return self._last

    def _motion_now(self) -> list[float]:
        gyro, accel = self._body.inertial()
        return accel.tolist() + gyro.tolist()

    def _sense(self) -> None:
        pairs = zip(self._filtered, self._motion_now(), strict=True)
        self._filtered = [old + self._weight * (new - old) for old, new in pairs]
