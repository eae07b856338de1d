"""The scripted tripod gait. Nothing is learned: training it only writes the policy file."""

from hal.description import load_robot
from sim_training.gaits.tripod import TripodGait, TripodSettings
from sim_training.learners.learner import Learner
from sim_training.learners.scripted import Scripted
from sim_training.tasks.task import Task

_ROBOT = load_robot("spiderpi")


class Tripod(Task):
    robot_name = _ROBOT.name
    gait: TripodSettings = TripodSettings()

    def make_learner(self, engine: str, seed: int) -> Learner:
        return Scripted(TripodGait(_ROBOT, self.gait))


TRIPOD = Tripod(course="flat", default_steps=0)
