"""What each robot is told to do."""

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from hal.settings import Settings
from policies.metadata import MAX_HEADING_ERROR, CommandLimits
from sim_training.worlds import Chance


class CommandSettings(Settings):
    interval: PositiveFloat = 5.0
    """Mean seconds between changes."""
    top_share: Chance = 0.2
    """The share of commands that ask for the top forward speed, which an even draw would never reach."""
    zero_share: tuple[Chance, Chance, Chance] = (0.0, 0.0, 0.0)
    """For forward speed, sideways speed and yaw rate: the share of commands in which it is zero."""
    backward_share: Chance | None = None
    """Of the other forward speeds. None leaves it to the even draw."""
    overreach: float = Field(default=1.0, ge=1)
    """Commands are drawn from this many times the limits and then clipped, so that the limits come up."""
    straight: bool = False
    """Ask only for the top forward speed."""


class Commander:
    """A gait that walks at its own pace has limits with equal ends, and so always gets the same command."""

    def __init__(self, settings: CommandSettings, limits: CommandLimits, count: int, tick: float) -> None:
        self._settings, self._tick = settings, tick
        self._lowest, self._highest = np.array([span for _, span in limits]).T
        if settings.straight:
            self._lowest = self._highest = self._highest * (1, 0, 0)
        self.command = torch.zeros(3, count).T
        self.heading = torch.zeros(count)
        """The direction in which each robot should be facing."""

    def reset(self, ids: np.ndarray, rng: np.random.Generator) -> None:
        self.heading.numpy()[ids] = 0
        self._draw(ids, rng)

    def advance(self, heading_error: Tensor, rng: np.random.Generator) -> None:
        if self._lowest[2] < self._highest[2]:
            # As in the controller, a robot that cannot keep up with a turn drags the heading along.
            excess = heading_error - heading_error.clamp(-MAX_HEADING_ERROR, MAX_HEADING_ERROR)
            self.heading += self.command[:, 2] * self._tick + excess
        if (self._lowest < self._highest).any():
            self._draw(
                np.flatnonzero(rng.random(len(self.heading)) < self._tick / self._settings.interval), rng
            )

    def _draw(self, ids: np.ndarray, rng: np.random.Generator) -> None:
        settings, count = self._settings, len(ids)
        commands = rng.uniform(self._lowest, self._highest, (count, 3))
        if settings.backward_share is not None:
            backward = rng.random(count) < settings.backward_share
            commands[:, 0] = rng.random(count) * np.where(backward, self._lowest[0], self._highest[0])
        commands = (commands * settings.overreach).clip(self._lowest, self._highest)
        commands[rng.random(count) < settings.top_share, 0] = self._highest[0]
        self.command.numpy()[ids] = commands * (rng.random((count, 3)) >= settings.zero_share)
