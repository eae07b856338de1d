"""Each robot's joists grow as it succeeds, and shrink as it fails."""

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat

from hal.description import Span
from hal.settings import Settings
from sim_training.physics.table import Table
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

    def skip_easy_levels(self) -> None:
        lowest, highest = self._settings.joists.height
        self.level.uniform_((lowest + highest) / 2, highest)

    def grade(self, ids: np.ndarray, covered: np.ndarray, rng: np.random.Generator) -> None:
        settings, (lowest, highest) = self._settings, self._settings.joists.height
        change = np.select([covered > settings.promote_at, covered < settings.demote_at], [1, -1])
        change *= self.tested.numpy()[ids]
        level = np.maximum(self.level.numpy()[ids] + settings.step * change, lowest)
        # A policy that sees only the highest joists forgets how to cross the low ones quickly.
        again = rng.uniform((lowest + highest) / 2, highest, len(ids))
        self.level.numpy()[ids] = np.where(level > highest + settings.step, again, level)

    def lay_out(self, table: Table, ids: np.ndarray, rng: np.random.Generator) -> None:
        settings = self._settings
        draw_joists(table, ids, settings.joists, rng)
        level = np.minimum(self.level.numpy()[ids], settings.joists.height[1])
        if settings.sizes:
            size = rng.choice(settings.sizes, len(ids))
            self.tested.numpy()[ids], level = size >= level, np.minimum(size, level)
        table.joist_height[ids] = level * rng.uniform(*settings.height_share, len(ids))
