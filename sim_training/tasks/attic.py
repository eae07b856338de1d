"""Go where told, gently and blind: on a floor, on rough ground, and over joists of any usual size."""

from hal.description import load_robot
from sim_training.gaits.steered import SteeredGait, SteeredGaitSettings
from sim_training.learners.ppo import PpoSettings, WalkingPpo
from sim_training.tasks.commands import CommandSettings
from sim_training.tasks.curriculum import CurriculumSettings
from sim_training.tasks.sensors import SensorSpans
from sim_training.tasks.task import Task
from sim_training.tasks.walking import WalkingEnv, WalkingSettings
from sim_training.worlds import THESIS_ROUGHNESS, JoistSpans, WeakServo, training_spans

_ROBOT = load_robot("spiderpi")
_2X4, _2X6, _2X8 = 0.089, 0.140, 0.184


class Attic(Task):
    gait: SteeredGaitSettings = SteeredGaitSettings()
    robot_name = _ROBOT.name
    env: WalkingSettings
    ppo: PpoSettings

    def make_learner(self, engine: str, seed: int) -> WalkingPpo:
        return WalkingPpo(WalkingEnv(SteeredGait(_ROBOT, self.gait), self.env, engine, seed), self.ppo)


ATTIC = Attic(
    course="joists-2x4",
    default_steps=190_000_000,
    env=WalkingSettings(
        robots=2048,
        episode_seconds=8,
        world=training_spans(_ROBOT).model_copy(
            update={
                "payload": (-0.07, 0.5),
                "thigh_stretch": (0.94, 1.2),
                "mass_shift": (-0.015, 0.015),
                "roughness": (0.0, THESIS_ROUGHNESS),
                "rough_share": 0.15,
                "regulated_share": 0.15,
                "weak_servo": WeakServo(share=0.15, strength=(0.4, 0.8)),
            }
        ),
        sensors=SensorSpans(attitude_noise=0.015, gyro_noise=0.15),
        commands=CommandSettings(
            interval=12, top_share=0.5, zero_share=(0.07, 0.85, 0.8), backward_share=0.06, overreach=1.15
        ),
        curriculum=CurriculumSettings(
            joists=JoistSpans(
                first=(0.35, 0.65),
                spacing=(0.305, 0.61),
                width=(0.034, 0.045),
                height=(0.05, _2X8),
                angle=(-0.35, 0.35),
            ),
            step=0.03,
            promote_at=0.3,
            demote_at=0.15,
            sizes=(0, 0, _2X4, _2X4, _2X4, _2X4, _2X6, _2X6, _2X6, _2X8, _2X8),
            height_share=(0.92, 1.05),
        ),
        rewards={
            "alive": 6.0,
            "velocity_error": -0.8,
            "pace_error": -3.0,
            "heading_error": -2.0,
            "turning_away": -2.0,
            "tilt": -4.0,
            "near_fall": -8.0,
            "fall": -10.0,
            "spin": -0.04,
            "collision": -0.2,
            "needless_leap": -5.0,
            "needless_load": -0.65,
            "action_rate": -0.002,
            "action_size": -0.001,
        },
    ),
    ppo=PpoSettings(
        activation="hardswish",
        symmetric=True,
        actor_layers=(160, 96, 64),
        critic_layers=(128, 64, 32),
        rollout_ticks=16,
        minibatches=6,
        discount=0.975,
        gae_lambda=0.9,
        entropy_weight=0.002,
        target_kl=0.02,
        initial_noise=0.6,
        reward_scale=0.7,
        reward_baseline=0.15,
        cooling=0.9,
    ),
)
