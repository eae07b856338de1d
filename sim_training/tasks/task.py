"""What `skitter train` needs to know about a task."""

from abc import ABC, abstractmethod
from typing import ClassVar

from pydantic import NonNegativeInt

from hal.description import Robot
from hal.errors import SkitterError
from hal.settings import Settings
from sim_training.learners.learner import Learner


class Task(Settings, ABC):
    """A task is its settings."""

    simulated_robot: ClassVar[str | None] = None
    """The robot whose worlds `env.world` describes, if the task has that setting."""
    course: str | None
    """Where its policy is scored; None if it makes no policy for a robot."""
    default_steps: NonNegativeInt

    def for_robot(self, robot: Robot) -> "Task":
        """The task as it is for `--robot`."""
        if robot.name != self.simulated_robot:
            raise SkitterError(f"this task cannot be given the robot {robot.name}; walk takes any robot")
        return self

    @abstractmethod
    def make_learner(self, engine: str, seed: int) -> Learner: ...
