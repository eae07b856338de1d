"""Each robot's joists grow as it succeeds, and shrink as it fails."""

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from hal.description import Span
from hal.settings import Settings
from sim_training.physics.table import Table
from sim_training.tasks.restart import Restart, upload
from sim_training.worlds import JoistSpans, draw_joists


class CurriculumSettings(Settings):
    joists: JoistSpans = JoistSpans(
        first=(0.4, 0.8), spacing=(0.36, 0.62), width=(0.034, 0.045), height=(0.02, 0.12), angle=(-0.25, 0.25)
    )
    """Robots start at the lowest `height`. After the highest they go back to any in the upper half."""
    step: NonNegativeFloat = 0.015
    """m of height, after each episode."""
    promote_at: PositiveFloat = 0.48
    demote_at: NonNegativeFloat = 0.29
    """The share that it covered of the distance that a full episode asked for."""
    sizes: tuple[NonNegativeFloat, ...] = ()
    """If given, each episode picks one of these heights, or the robot's level if that is lower."""
    height_share: Span = (0.75, 1.0)
    """Of that height, drawn for each episode."""


class JoistCurriculum:
    def __init__(self, settings: CurriculumSettings, count: int) -> None:
        self._settings = settings
        self.level = torch.full((count,), settings.joists.height[0])
        self.tested = torch.ones(count, dtype=torch.bool)
        """Whether its joists are at its level. Lower ones prove nothing."""
        self.spares, self._drawn = torch.zeros(2, 2, count)
        """An episode's size of joist, and its share of that height."""
        self.fallback = self.level.clone()
        """Its level after the highest. A policy that sees only those forgets how to cross low ones fast."""

    def skip_easy_levels(self) -> None:
        lowest, highest = self._settings.joists.height
        self.level.uniform_((lowest + highest) / 2, highest)

    def grade(self, finished: Tensor, covered: Tensor) -> None:
        settings, (lowest, highest) = self._settings, self._settings.joists.height
        change = torch.where(
            covered > settings.promote_at, settings.step, (covered < settings.demote_at) * -settings.step
        )
        level = self.level.addcmul(change, finished & self.tested).clamp_(min=lowest)
        self.level = torch.where(level > highest + settings.step, self.fallback, level)

    def restock(self, worlds: Table, rng: np.random.Generator) -> None:
        """Draws all but the joists' height into the spare worlds."""
        settings, count = self._settings, len(self.level)
        draw_joists(worlds, np.arange(count), settings.joists, rng)
        lowest, highest = settings.joists.height
        upload(self.fallback, rng.uniform((lowest + highest) / 2, highest, count))
        sizes = rng.choice(settings.sizes or [highest], count)
        upload(self.spares, np.array([sizes, rng.uniform(*settings.height_share, count)]))

    def lay_out(self, restart: Restart, joist_height: Tensor) -> None:
        restart.take(self._drawn, self.spares, axis=1)
        (size, share), level = self._drawn, self.level.clamp(max=self._settings.joists.height[1])
        self.tested = torch.where(restart.chosen, size >= level, self.tested)
        torch.where(restart.chosen, size.minimum(level).mul_(share), joist_height, out=joist_height)
