"""Cross joists blind, straight ahead."""

from typing import Self

from pydantic import PositiveFloat

from hal.description import Robot
from sim_training.gaits.free import FreeGait, FreeGaitSettings
from sim_training.gaits.gait import Gait
from sim_training.learners.ppo import PpoLearner, PpoSettings
from sim_training.tasks.task import Learner, Task
from sim_training.tasks.walking import WalkingEnv, WalkingSettings
from sim_training.worlds import training_spans

_REWARDS = {
    "alive": 0.3,
    "progress": 4.0,
    "sideways_speed": -1.0,
    "heading_error": -0.8,
    "tilt": -1.5,
    "spin": -0.02,
    "collision": -0.3,
    "airborne": -0.3,
    "load": -0.015,
    "action_rate": -0.006,
    "action_size": -0.003,
}


class Joists(Task):
    robot = "spiderpi"
    course = "joists-2x4"
    default_steps = 20_000_000

    pace: PositiveFloat = 0.45
    """m/s. Going faster earns nothing."""
    gait: FreeGaitSettings = FreeGaitSettings()
    env: WalkingSettings
    ppo: PpoSettings = PpoSettings()

    @classmethod
    def defaults(cls, robot: Robot) -> Self:
        return cls(env=WalkingSettings(world=training_spans(robot), rewards=_REWARDS))

    def make_gait(self, robot: Robot) -> Gait:
        return FreeGait(robot, self.gait, self.pace)

    def make_learner(self, gait: Gait, engine: str, seed: int) -> Learner:
        return PpoLearner(WalkingEnv(gait, self.env, engine, seed), self.ppo)
