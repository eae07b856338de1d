"""What the controller would hand a policy: the true motion, late, biased and noisy."""

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from hal.description import Span
from hal.settings import Settings
from policies.metadata import MAX_HEADING_ERROR
from sim_training.gaits.gait import Sensors
from sim_training.tasks.truth import Truth


class ImuSpans(Settings):
    """Spans are drawn for each episode, noise (a standard deviation) for each tick."""

    tilt_bias: Span = (-0.06, 0.06)
    """rad. The MPU-6050's 50 mg of accelerometer bias is 0.05."""
    heading_offset: Span = (-0.05, 0.05)
    heading_drift: Span = (-0.005, 0.005)
    """rad/s."""
    gyro_bias: Span = (-0.02, 0.02)
    attitude_noise: NonNegativeFloat = 0.015
    gyro_noise: NonNegativeFloat = 0.15
    """rad/s. Far above the chip's own: it stands for the jolts, which no two simulators agree on."""
    delay: Span = (0.002, 0.015)
    slow_share: float = Field(0.2, ge=0, le=1)
    """The share of robots whose IMU reports only every `slow_period` seconds, as the Pi 5 board's does."""
    slow_period: NonNegativeFloat = 0.05


class SimulatedImu:
    """Its tensors have the robot as their last axis, as the physics table's rows do."""

    def __init__(self, spans: ImuSpans, count: int, tick: float) -> None:
        self._spans, self._tick = spans, tick
        kept = int((spans.delay[1] + spans.slow_period) / tick) + 2
        self._ages = torch.arange(kept)[:, None] * tick
        self._noise = torch.tensor([spans.attitude_noise] * 3 + [spans.gyro_noise] * 3)[:, None]
        self.past = torch.zeros(kept, 6, count)
        self.bias = torch.zeros(6, count)
        self.drift, self.delay, self.period, self.since_report = torch.zeros(4, count)

    def reset(self, ids: np.ndarray, rng: np.random.Generator) -> None:
        spans, count = self._spans, len(ids)
        biases = [spans.tilt_bias] * 2 + [spans.heading_offset] + [spans.gyro_bias] * 3
        self.past.numpy()[:, :, ids] = 0
        self.bias.numpy()[:, ids] = [rng.uniform(*span, count) for span in biases]
        self.drift.numpy()[ids] = rng.uniform(*spans.heading_drift, count)
        self.delay.numpy()[ids] = rng.uniform(*spans.delay, count)
        period = np.where(rng.random(count) < spans.slow_share, spans.slow_period, 0) + 1e-6
        self.period.numpy()[ids], self.since_report.numpy()[ids] = period, period * rng.random(count)

    def read(self, truth: Truth) -> Sensors:
        """Call once a tick."""
        self.past = torch.cat([torch.cat([truth.attitude.T, truth.table.spin.T])[None], self.past[:-1]])
        self.since_report = (self.since_report + self._tick) % self.period
        weights = (1 - (self._ages - self.delay - self.since_report).abs() / self._tick).clamp(min=0)
        self.bias[2] += self.drift * self._tick
        reading = (self.past * weights[:, None]).sum(0) + self.bias
        # The controller drags the held heading along when the robot is turned too far from it.
        self.bias[2] += reading[2].clamp(-MAX_HEADING_ERROR, MAX_HEADING_ERROR) - reading[2]
        reading += self._noise * torch.randn_like(reading)
        reading[2].clamp_(-MAX_HEADING_ERROR, MAX_HEADING_ERROR)
        return {"attitude": reading[:3].T, "gyro": reading[3:].T}
