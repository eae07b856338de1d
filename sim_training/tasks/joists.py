"""Cross joists blind, straight ahead: the part of `attic` that can be learned in a minute."""

from hal.description import load_robot
from policies.metadata import CommandLimits
from sim_training.gaits.steered import SteeredGaitSettings
from sim_training.learners.ppo import PpoSettings
from sim_training.tasks.attic import Attic
from sim_training.tasks.curriculum import CurriculumSettings
from sim_training.tasks.walking import WalkingSettings
from sim_training.worlds import JoistSpans, training_spans

_PACE = 0.45


class Joists(Attic):
    """Cross 2x4 joists blind, straight ahead."""


JOISTS = Joists(
    course="joists-2x4",
    default_steps=10_000_000,
    gait=SteeredGaitSettings(limits=CommandLimits(vx=(_PACE, _PACE)), history=2),
    env=WalkingSettings(
        episode_seconds=5,
        world=training_spans(load_robot("spiderpi")),
        curriculum=CurriculumSettings(
            joists=JoistSpans(
                first=(0.3, 0.6),
                spacing=(0.36, 0.62),
                width=(0.034, 0.045),
                height=(0.04, 0.11),
                angle=(-0.25, 0.25),
            ),
            step=0.02,
            promote_at=0.35,
            demote_at=0.18,
            height_share=(0.8, 1.0),
        ),
        rewards={
            "alive": 5.0,
            "velocity_error": -3.0,
            "heading_error": -2.0,
            "tilt": -4.0,
            "spin": -0.04,
            "collision": -0.2,
            "airborne": -5.0,
            "hot_load": -0.6,
            "action_rate": -0.002,
        },
    ),
    ppo=PpoSettings(
        actor_layers=(64, 64),
        critic_layers=(64, 32),
        activation="hardswish",
        symmetric=True,
        rollout_ticks=12,
        minibatches=3,
        discount=0.97,
        gae_lambda=0.9,
        reward_baseline=0.14,
        reward_scale=0.7,
        entropy_weight=0.003,
        initial_noise=0.6,
        target_kl=0.02,
        cooling=0.3,
    ),
)
