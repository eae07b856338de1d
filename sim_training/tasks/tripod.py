"""The scripted tripod gait. Nothing is learned: training it only writes the policy file."""

from typing import Self

from hal.description import Robot
from sim_training.gaits.gait import Gait
from sim_training.gaits.tripod import TripodGait, TripodSettings
from sim_training.tasks.task import Task


class Tripod(Task):
    robot = "spiderpi"
    course = "flat"
    default_steps = 0

    gait: TripodSettings = TripodSettings()

    @classmethod
    def defaults(cls, robot: Robot) -> Self:
        return cls()

    def make_gait(self, robot: Robot) -> Gait:
        return TripodGait(robot, self.gait)

    def make_learner(self, gait: Gait, engine: str, seed: int) -> None:
        return None
