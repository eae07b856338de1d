"""What our learners need of an environment, beyond what rsl-rl-lib does."""

from abc import abstractmethod
from collections import defaultdict
from typing import Any

import torch
from rsl_rl.env import VecEnv

from hal.errors import SkitterError
from sim_training.symmetry import Mirror


class Environment(VecEnv):
    """It lives on the device that is torch's default while it is built."""

    def __init__(self, robots: int, actions: int) -> None:
        self.num_envs, self.num_actions = robots, actions
        self.device = torch.empty(0).device
        self._totals: dict[str, list[float]] = defaultdict(lambda: [0.0, 0])

    def tally(self, name: str, total: float, count: int) -> None:
        self._totals[name][0] += total
        self._totals[name][1] += count

    def take_statistics(self) -> dict[str, float]:
        """The mean of all that was tallied since the last call."""
        means = {name: total / count for name, (total, count) in self._totals.items() if count}
        self._totals.clear()
        return means

    def show_endings(self) -> None:
        """Make the first episodes whole, and reset robots a step late, to show their last observations."""

    def close(self) -> None:
        """Free what it holds outside Python."""

    def mirrors(self) -> tuple[Mirror, Mirror]:
        """Of the actor's observations and of its actions."""
        raise SkitterError("this task has no left and right; leave ppo.symmetric false")

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """All that it takes to carry on exactly."""

    @abstractmethod
    def load_state_dict(self, saved: dict[str, Any]) -> None: ...
