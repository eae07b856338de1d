"""Cross joists blind, straight ahead."""

from pydantic import PositiveFloat

from hal.description import load_robot
from sim_training.gaits.free import FreeGait, FreeGaitSettings
from sim_training.learners.ppo import PpoSettings, WalkingPpo
from sim_training.tasks.curriculum import CurriculumSettings
from sim_training.tasks.task import Task
from sim_training.tasks.walking import WalkingEnv, WalkingSettings
from sim_training.worlds import training_spans

_ROBOT = load_robot("spiderpi")


class Joists(Task):
    pace: PositiveFloat = 0.42
    """m/s. Going faster earns nothing."""
    gait: FreeGaitSettings = FreeGaitSettings()
    simulated_robot = _ROBOT.name
    env: WalkingSettings
    ppo: PpoSettings = PpoSettings()

    def make_learner(self, engine: str, seed: int) -> WalkingPpo:
        return WalkingPpo(
            WalkingEnv(FreeGait(_ROBOT, self.gait, self.pace), self.env, engine, seed), self.ppo
        )


JOISTS = Joists(
    course="joists-2x4",
    default_steps=10_000_000,
    env=WalkingSettings(
        world=training_spans(_ROBOT),
        curriculum=CurriculumSettings(),
        rewards={
            "alive": 2.0,
            "progress": 4.0,
            "sideways_speed": -1.0,
            "heading_error": -0.8,
            "tilt": -8.0,
            "spin": -0.08,
            "collision": -0.3,
            "airborne": -6.0,
            "hot_load": -0.7,
            "action_rate": -0.006,
            "action_size": -0.003,
        },
    ),
)
