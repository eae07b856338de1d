"""Follow a commanded speed on a level floor by modulating a trajectory generator."""

import math

from hal.description import load_robot
from sim_training.gaits.pmtg import PmtgGait, PmtgGaitSettings
from sim_training.learners.ppo import PpoSettings, WalkingPpo
from sim_training.tasks.task import Task
from sim_training.tasks.walking import WalkingEnv, WalkingSettings
from sim_training.worlds import training_spans

_ROBOT = load_robot("spiderpi")


class Pmtg(Task):
    gait: PmtgGaitSettings = PmtgGaitSettings()
    robot_name = _ROBOT.name
    env: WalkingSettings
    ppo: PpoSettings

    def make_learner(self, engine: str, seed: int) -> WalkingPpo:
        return WalkingPpo(WalkingEnv(PmtgGait(_ROBOT, self.gait), self.env, engine, seed), self.ppo)


PMTG = Pmtg(
    course="flat",
    default_steps=6_000_000,
    env=WalkingSettings(
        episode_seconds=25,
        max_heading_error=math.pi,
        push_speed=0,
        world=training_spans(_ROBOT),
        # The thesis has only the first term, which leaves the gait free to thrash, to veer and to lag.
        rewards={
            "speed_match": 1.0,
            "body_forward_speed": 0.2,
            "load": -0.001,
            "spin": -0.0005,
            "lopsided": -0.02,
        },
    ),
    ppo=PpoSettings(
        actor_layers=(10, 10),
        critic_layers=(64, 32),
        symmetric=True,
        discount=0.95,
        # The bell is so flat that, unmagnified, its slope is lost in the critic's rounding.
        reward_baseline=0.42 / 30,
        reward_scale=80,
        initial_noise=0.3,
        entropy_weight=0,
    ),
)
