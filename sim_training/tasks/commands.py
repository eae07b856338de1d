"""What each robot is told to do."""

import numpy as np
import torch
from pydantic import Field, PositiveFloat

from hal.settings import Settings
from policies.metadata import CommandLimits


class CommandSettings(Settings):
    interval: PositiveFloat = 5.0
    """Mean seconds between changes."""
    top_share: float = Field(default=0.2, ge=0, le=1)
    """The share of commands that ask for the top forward speed, which an even draw would never reach."""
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

    def advance(self, rng: np.random.Generator) -> None:
        if (self._lowest < self._highest).any():
            self.heading += self.command[:, 2] * self._tick
            self._draw(
                np.flatnonzero(rng.random(len(self.heading)) < self._tick / self._settings.interval), rng
            )

    def _draw(self, ids: np.ndarray, rng: np.random.Generator) -> None:
        commands = rng.uniform(self._lowest, self._highest, (len(ids), 3))
        commands[rng.random(len(ids)) < self._settings.top_share, 0] = self._highest[0]
        self.command.numpy()[ids] = commands
