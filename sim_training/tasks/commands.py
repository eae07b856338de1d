"""What each robot is told to do."""

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from hal.settings import Settings
from policies.metadata import MAX_HEADING_ERROR, CommandLimits
from sim_training.tasks.restart import Restart, upload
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
    sidestep_share: Chance = 0.0
    """The share of commands that ask for sideways speed alone."""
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
        self._varies = (self._lowest < self._highest).any()
        self.command, self.spares = torch.zeros(2, 3, count).mT
        self.heading = torch.zeros(count)
        """The direction in which each robot should be facing."""

    def reset(self, restart: Restart) -> None:
        restart.fill(self.heading)
        restart.take(self.command, self.spares)

    def advance(self, heading_error: Tensor, ticks: int) -> None:
        if self._lowest[2] < self._highest[2]:
            # As in the controller, a robot that cannot keep up with a turn drags the heading along.
            excess = heading_error - heading_error.clamp(-MAX_HEADING_ERROR, MAX_HEADING_ERROR)
            self.heading += self.command[:, 2] * self._tick + excess
        if self._varies:
            changing = torch.rand_like(self.heading) < self._tick / self._settings.interval
            # Each tick, a robot is offered another of the spares.
            rows = self.command.T
            torch.where(changing, self.spares.T.roll(ticks, 1), rows, out=rows)

    def restock(self, rng: np.random.Generator) -> None:
        settings, count = self._settings, len(self.spares)
        commands = rng.uniform(self._lowest, self._highest, (count, 3))
        if settings.backward_share is not None:
            backward = rng.random(count) < settings.backward_share
            commands[:, 0] = rng.random(count) * np.where(backward, self._lowest[0], self._highest[0])
        commands = (commands * settings.overreach).clip(self._lowest, self._highest)
        commands[rng.random(count) < settings.top_share, 0] = self._highest[0]
        kept = rng.random((count, 3)) >= settings.zero_share
        if settings.sidestep_share:
            kept[rng.random(count) < settings.sidestep_share] = False, True, False
        upload(self.spares, commands * kept)
