"""What `skitter train` needs to know about a task."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Protocol, Self

from torch import nn

from hal.description import Robot
from hal.settings import Settings
from sim_training.gaits.gait import Gait


class Learner(Protocol):
    steps_per_update: int

    def update(self) -> dict[str, float]:
        """Learn a little. Returns figures for the curves."""

    def network(self) -> nn.Module:
        """Features in, actions out, with no exploration noise."""

    def state_dict(self) -> dict[str, Any]:
        """All that it takes to carry on exactly, the environment included."""

    def load_state_dict(self, saved: dict[str, Any]) -> None: ...


class Task(Settings, ABC):
    """A task is its settings."""

    robot: ClassVar[str]
    course: ClassVar[str]
    """Where its policies are scored."""
    default_steps: ClassVar[int]

    @classmethod
    @abstractmethod
    def defaults(cls, robot: Robot) -> Self: ...

    @abstractmethod
    def make_gait(self, robot: Robot) -> Gait: ...

    @abstractmethod
    def make_learner(self, gait: Gait, engine: str, seed: int) -> Learner | None:
        """None for a scripted gait."""
