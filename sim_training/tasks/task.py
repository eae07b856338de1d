"""What `skitter train` needs to know about a task."""

from abc import ABC, abstractmethod

from pydantic import NonNegativeInt

from hal.settings import Settings
from sim_training.learners.learner import Learner


class Task(Settings, ABC):
    """A task is its settings."""

    course: str | None
    """Where its policy is scored; None if it makes no policy for a robot."""
    default_steps: NonNegativeInt

    @abstractmethod
    def make_learner(self, engine: str, seed: int) -> Learner: ...
