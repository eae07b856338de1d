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

    def __init__(self, spans: SensorSpans, wanted: Collection[str], count: int, tick: float) -> None:
        self._spans, self._wanted, self._tick = spans, wanted, tick
        kept, channels = int((spans.delay[1] + spans.slow_period) / tick) + 2, 9 if "accel" in wanted else 6
        biases = (
            [spans.tilt_bias] * 2 + [spans.heading_offset] + [spans.gyro_bias] * 3 + [spans.accel_bias] * 3
        )
        noise = torch.tensor([spans.attitude_noise, spans.gyro_noise, spans.accel_noise]).repeat_interleave(3)
        self._biases, self._noise = np.array(biases)[:channels], noise[:channels, None]
        self._ages = torch.arange(kept)[:, None] * tick
        self.past = torch.zeros(kept, channels, count)
        self.bias = torch.zeros(channels, count)
        self.drift, self.delay, self.period, self.since_report = torch.zeros(4, count)

    def reset(self, ids: np.ndarray, rng: np.random.Generator) -> None:
        spans, count = self._spans, len(ids)
        self.past.numpy()[:, :, ids] = 0
        self.past.numpy()[:, 8:, ids] = GRAVITY
        lowest, highest = np.hsplit(self._biases, 2)
        self.bias.numpy()[:, ids] = rng.uniform(lowest, highest, (len(lowest), count))
        self.drift.numpy()[ids] = rng.uniform(*spans.heading_drift, count)
        self.delay.numpy()[ids] = rng.uniform(*spans.delay, count)
        period = np.where(rng.random(count) < spans.slow_share, spans.slow_period, 0) + 1e-6
        self.period.numpy()[ids], self.since_report.numpy()[ids] = period, period * rng.random(count)

    def read(self, truth: Truth, acceleration: Tensor) -> Sensors:
        """Call once a tick, with the trunk's mean acceleration over it."""
        sensors = self._read_imu(truth, acceleration)
        if "joint_pos" in self._wanted:
            sensors["joint_pos"] = _noisy(truth.table.angle - truth.table.trim, self._spans.joint_noise)
        if "heights" in self._wanted:
            sensors["heights"] = _noisy(truth.heights(), self._spans.height_noise)
        return sensors

    def _read_imu(self, truth: Truth, acceleration: Tensor) -> Sensors:
        now = [truth.attitude.T, truth.table.spin.T]
        if "accel" in self._wanted:
            now.append((truth.in_body_frame(acceleration) + GRAVITY * truth.up).T)
        self.past = torch.cat([torch.cat(now)[None], self.past[:-1]])
        self.since_report = (self.since_report + self._tick) % self.period
        weights = (1 - (self._ages - self.delay - self.since_report).abs() / self._tick).clamp(min=0)
        self.bias[2] += self.drift * self._tick
        reading = (self.past * weights[:, None]).sum(0) + self.bias
        # The controller drags the held heading along when the robot is turned too far from it.
        self.bias[2] += reading[2].clamp(-MAX_HEADING_ERROR, MAX_HEADING_ERROR) - reading[2]
        reading = _noisy(reading, self._noise)
        reading[2].clamp_(-MAX_HEADING_ERROR, MAX_HEADING_ERROR)
        return dict(zip(("attitude", "gyro", "accel"), reading.T.split(3, dim=1), strict=False))


def _noisy(values: Tensor, size: Tensor | float) -> Tensor:
    return values + size * torch.empty_like(values).uniform_(-1, 1)
