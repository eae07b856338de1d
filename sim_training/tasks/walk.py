"""Walk blind and on command, on level and rough ground. Its defaults follow from any robot's description."""

import hashlib
import math
from pathlib import Path

import numpy as np
from pydantic import model_validator

from hal import kinematics
from hal.description import Description, Robot, build_robot, load_robot
from sim_training.gaits.feet import alternate_legs, opposite_legs
from sim_training.gaits.stepping import SteppingGait, SteppingSettings
from sim_training.learners.ppo import PpoSettings, WalkingPpo
from sim_training.physics.engine import GRAVITY
from sim_training.tasks.commands import CommandSettings
from sim_training.tasks.sensors import SensorSpans
from sim_training.tasks.task import Task
from sim_training.tasks.walking import WalkingEnv, WalkingSettings
from sim_training.worlds import THESIS_ROUGHNESS, WorldSpans, training_spans

_MINI_PUPPER = load_robot("minipupper2")


class Walk(Task):
    course: str | None = "flat"
    robot: str
    """A shipped robot's name, or that of the user's own and a digest of `description`."""
    description: Description | None = None
    gait: SteppingSettings
    robot_name = _MINI_PUPPER.name
    env: WalkingSettings
    ppo: PpoSettings

    @model_validator(mode="after")
    def _robot_is_whole(self) -> Walk:
        if self.description and self.robot != _label(self.description):
            raise ValueError("robot and description are not settings; change robot.toml, and give --robot")
        return self

    def for_robot(self, robot: Robot) -> Walk:
        return self if self.robot == _name_of(robot) else walk_task(robot)

    def make_learner(self, engine: str, seed: int) -> WalkingPpo:
        robot = (
            build_robot(self.description, Path(self.robot)) if self.description else load_robot(self.robot)
        )
        gait = SteppingGait(robot, self.gait, self.env.payload)
        return WalkingPpo(WalkingEnv(gait, self.env, engine, seed), self.ppo)


def walk_task(robot: Robot) -> Walk:
    gait = _fitted_gait(robot)
    if robot.name == _MINI_PUPPER.name:
        # About the stance that a search on rough ground ends at: see `TrotShape`.
        gait = gait.model_copy(update={"pace": 0.3, "splay": 0.018, "spread": 0.022, "rise": 0.008})
    feet = kinematics.leg_points(robot, robot.pose("stand"))[:, 3]
    return Walk(
        default_steps=10_000_000,
        robot=_name_of(robot),
        description=robot.description,
        gait=gait,
        env=WalkingSettings(
            max_heading_error=math.pi / 2,
            write_delay=(0.001, 0.008),
            push_speed=gait.pace / 2,
            world=_worlds(robot),
            sensors=SensorSpans(gyro_noise=0.4),
            commands=CommandSettings(top_share=0.4, zero_share=(0.12, 0.6, 0.55), overreach=1.15),
            rewards={
                "alive": 4.0,
                "velocity_error": -4.0,
                "turning_away": -1.0,
                "heading_error": -2.0,
                "tilt": -15.0,
                "near_fall": -40.0,
                "fall": -5.0,
                "spin": -0.2 * gait.period**2,
                "collision": -1.0,
                "airborne": -1.0,
                "needless_load": -24 / len(robot.links),
                "action_rate": -0.01,
                "action_size": -0.01,
            },
        ),
        ppo=PpoSettings(
            actor_layers=(64, 64),
            critic_layers=(128, 64),
            activation="hardswish",
            cooling=0.4,
            symmetric=_is_symmetric(feet),
            discount=0.97,
            reward_baseline=2 / gait.rate_hz,
            reward_scale=3,
            initial_noise=0.4,
            entropy_weight=0,
        ),
    )


def _name_of(robot: Robot) -> str:
    return _label(robot.description) if robot.description else robot.name


def _label(description: Description) -> str:
    """A run whose robot has been edited since is another run."""
    digest = hashlib.sha256(repr((description.urdf, description.settings.model_dump())).encode())
    return f"{description.settings.name} {digest.hexdigest()[:8]}"


def _fitted_gait(robot: Robot) -> SteppingSettings:
    """Speed and rhythm scale as a pendulum's of its height do, unless the servos are too slow for that."""
    stand = robot.pose("stand")
    height, feet = float(kinematics.body_height(robot, stand)), kinematics.leg_points(robot, stand)[:, 3]
    speeds = np.reshape([link.top_speed for link in robot.links], (-1, 3, 1))
    turns = np.abs(np.linalg.pinv(kinematics.foot_jacobians(robot, stand)))
    forward, _, upward = np.mean(robot.settings.servo.speed_share) / (turns / speeds).max(axis=(0, 1))
    pace = min(0.5 * forward, 0.3 * math.sqrt(GRAVITY * height))
    lift = 0.3 * min(height, 0.2)
    return SteppingSettings(
        rate_hz=max(robot.settings.rates_hz),
        pace=round(pace, 2),
        turn_rate=round(min(0.6 * pace / np.linalg.norm(feet[:, :2], axis=1).max(), 0.8), 1),
        period=round(max(0.2 + 1.2 * math.sqrt(height / GRAVITY), 0.85 * len(feet) * lift / upward), 2),
        lift=round(lift, 3),
        reach=round(0.12 * height, 3),
    )


def _worlds(robot: Robot) -> WorldSpans:
    spans, height = training_spans(robot), float(kinematics.body_height(robot, robot.pose("stand")))
    roughest = min(1.3 * THESIS_ROUGHNESS, 0.45 * height)
    weakest, strongest = spans.servo.torque_share
    changes = {
        "link_mass": (0.8, 1.2),
        "roughness": (roughest / 2, roughest),
        "rough_share": 0.6,
        # A gait that has met only one kind of servo falls on the other.
        "regulated_share": 0.5,
        # Most falls begin with a joint that gives way, so a gait has to keep torque in hand.
        "servo": spans.servo.model_copy(update={"torque_share": (0.85 * weakest, strongest)}),
    }
    return spans.model_copy(update=changes)


def _is_symmetric(feet: np.ndarray) -> bool:
    """Whether each foot has a mirror image, which steps while it stands."""
    centred, opposite, sets = feet - feet.mean(axis=0), opposite_legs(feet), alternate_legs(feet)
    mismatch = np.abs(centred[opposite] * (1, -1, 1) - centred).max() / np.abs(centred).max()
    return bool(mismatch < 0.05 and (sets[opposite] != sets).all())


WALK = walk_task(_MINI_PUPPER)
