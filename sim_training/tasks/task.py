"""What `skitter train` needs to know about a task."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import NonNegativeInt

from hal.description import Robot
from hal.errors import SkitterError
from hal.settings import Settings, changed
from sim_training.learners.learner import Learner
from sim_training.tasks.environment import Environment


class Task(Settings, ABC):
    """A task is its settings."""

    robot_name: ClassVar[str | None] = None
    """The robot that its policy is for. `env.world`, if the task has it, describes that robot's worlds."""
    course: str | None
    """Where its policy is scored; none if it makes no policy for a robot."""
    default_steps: NonNegativeInt
    """The budget, unless --steps or --minutes gives another."""

    def for_robot(self, robot: Robot) -> Task:
        """The task as it is for `--robot`."""
        if robot.name != self.robot_name:
            raise SkitterError(f"this task cannot be given the robot {robot.name}; walk takes any robot")
        return self

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with other settings, such as `{"env.rewards.tilt": -2}`."""
        return changed(self, changes, type(self).__name__)

    def with_robots(self, count: int) -> Self:
        """The task with this many robots learning at once."""
        if not hasattr(self, "env"):
            raise SkitterError("this task's gait is scripted, so it has no environment to learn in")
        return self.changed({"env.robots": count})

    def make_env(self, engine: str, seed: int) -> Environment:
        """The one that its learner acts in. The learner is dropped, so it gets no room for rollouts."""
        lean = self.changed({"ppo.rollout_ticks": 1}) if hasattr(self, "ppo") else self
        return lean.make_learner(engine, seed).env  # type: ignore[attr-defined]

    @abstractmethod
    def make_learner(self, engine: str, seed: int) -> Learner: ...
