"""The scripted tripod gait. Nothing is learned: training it only writes the policy file."""

from hal.description import load_robot
from sim_training.gaits.tripod import TripodGait, TripodSettings
from sim_training.learners.learner import Learner
from sim_training.learners.scripted import Scripted
from sim_training.tasks.task import Task


class Tripod(Task):
    gait: TripodSettings = TripodSettings()

    def make_learner(self, engine: str, seed: int) -> Learner:
        return Scripted(TripodGait(load_robot("spiderpi"), self.gait))


TRIPOD = Tripod(course="flat", default_steps=0)
