"""What the controller would hand a policy: the truth, but late, biased and noisy."""

from collections.abc import Collection

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from hal.description import Span
from hal.settings import Settings
from policies.metadata import MAX_HEADING_ERROR
from sim_training.gaits.gait import Sensors
from sim_training.physics.engine import GRAVITY
from sim_training.tasks.restart import Restart, upload
from sim_training.tasks.truth import Truth


class SensorSpans(Settings):
    """Spans are drawn for each episode. Noise is drawn for each tick, evenly, up to that size either way."""

    tilt_bias: Span = (-0.06, 0.06)
    """rad. The MPU-6050's 50 mg of accelerometer bias is 0.05."""
    heading_offset: Span = (-0.05, 0.05)
    heading_drift: Span = (-0.005, 0.005)
    """rad/s."""
    gyro_bias: Span = (-0.02, 0.02)
    accel_bias: Span = (-0.8, 0.8)
    attitude_noise: NonNegativeFloat = 0.025
    gyro_noise: NonNegativeFloat = 0.25
    accel_noise: NonNegativeFloat = 3.0
    """Both are far above the chip's own. They stand for the jolts, on which no two simulators agree."""
    joint_noise: NonNegativeFloat = 0.01
    height_noise: NonNegativeFloat = 0.1
    delay: Span = (0.002, 0.015)
    """Of the IMU."""
    slow_share: float = Field(default=0.2, ge=0, le=1)
    """The share of robots whose IMU reports only every `slow_period` seconds, as the Pi 5 board's does."""
    slow_period: NonNegativeFloat = 0.05


class SimulatedSensors:
    """Its tensors have the robot as their last axis, as the physics table's rows do."""

    def __init__(
        self, spans: SensorSpans, wanted: Collection[str], count: int, tick: float, uneven: bool
    ) -> None:
        self._spans, self._wanted, self._tick, self._uneven = spans, wanted, tick, uneven
        kept, channels = int((spans.delay[1] + spans.slow_period) / tick) + 2, 9 if "accel" in wanted else 6
        biases = (
            [spans.tilt_bias] * 2 + [spans.heading_offset] + [spans.gyro_bias] * 3 + [spans.accel_bias] * 3
        )
        noise = torch.tensor([spans.attitude_noise, spans.gyro_noise, spans.accel_noise]).repeat_interleave(3)
        self._biases, self._noise = biases[:channels], noise[:channels, None]
        self._ages = torch.arange(float(kept))[:, None]
        self.past = torch.zeros(kept, channels, count)
        self._figures, self.spares = torch.zeros(2, 4 + channels, count)
        self.drift, self.delay, self.period, self.since_report = self._figures[:4]
        self.bias = self._figures[4:]

    def restock(self, rng: np.random.Generator) -> None:
        spans, count = self._spans, len(self.drift)
        drift, delay, *bias = (
            rng.uniform(*span, count) for span in (spans.heading_drift, spans.delay, *self._biases)
        )
        period = np.where(rng.random(count) < spans.slow_share, spans.slow_period, 0) + 1e-6
        upload(self.spares, np.array([drift, delay, period, period * rng.random(count), *bias]))

    def reset(self, restart: Restart) -> None:
        restart.take(self._figures, self.spares, axis=1)
        restart.fill(self.past, axis=2)
        if "accel" in self._wanted:
            restart.fill(self.past[:, 8], GRAVITY, axis=1)

    def read(self, truth: Truth, acceleration: Tensor) -> Sensors:
        """Call once a tick, with the trunk's mean acceleration over it."""
        sensors = self._read_imu(truth, acceleration)
        if "joint_pos" in self._wanted:
            sensors["joint_pos"] = _add_noise(truth.table.angle - truth.table.trim, self._spans.joint_noise)
        if "heights" in self._wanted:
            sensors["heights"] = _add_noise(truth.heights(self._uneven), self._spans.height_noise)
        return sensors

    def _read_imu(self, truth: Truth, acceleration: Tensor) -> Sensors:
        now = [truth.attitude.T, truth.table.spin.T]
        if "accel" in self._wanted:
            now.append(truth.in_body_frame(acceleration).add_(truth.up, alpha=GRAVITY).T)
        self.past = torch.cat([torch.cat(now)[None], self.past[:-1]])
        self.since_report.add_(self._tick).remainder_(self.period)
        age = (self.delay + self.since_report).div_(self._tick)
        weights = (1 - (age - self._ages).abs_()).clamp_(min=0)
        heading_bias = self.bias[2].add_(self.drift, alpha=self._tick)
        reading = (self.past * weights[:, None]).sum(0).add_(self.bias)
        # The controller drags the held heading along when the robot is turned too far from it.
        yaw = reading[2]
        heading_bias += yaw.clamp(-MAX_HEADING_ERROR, MAX_HEADING_ERROR).sub_(yaw)
        reading.addcmul_(torch.empty_like(reading).uniform_(-1, 1), self._noise)
        yaw.clamp_(-MAX_HEADING_ERROR, MAX_HEADING_ERROR)
        return dict(zip(("attitude", "gyro", "accel"), reading.T.split(3, dim=1), strict=False))


def _add_noise(values: Tensor, size: float) -> Tensor:
    return values.add_(torch.empty_like(values).uniform_(-size, size))
