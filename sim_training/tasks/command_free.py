"""The five policies of Kawawa-Beaudan (2022), chapter 3, and the baseline that has no teacher.

Names are the thesis's: prior-free or with prior, flat or rough terrain, blind or perceiving.
"""

import math

from hal.description import load_robot
from sim_training.gaits.command_free import CommandFreeGait, CommandFreeSettings
from sim_training.gaits.generator import GeneratorSettings
from sim_training.learners.learner import Learner
from sim_training.learners.ppo import PpoSettings, WalkingPpo
from sim_training.learners.two_phase import StudentSettings, TwoPhase
from sim_training.tasks.curriculum import CurriculumSettings
from sim_training.tasks.sensors import SensorSpans
from sim_training.tasks.task import Task
from sim_training.tasks.walking import WalkingEnv, WalkingSettings
from sim_training.worlds import training_spans

_ROBOT = load_robot("spiderpi")

TABLE_3_2 = {
    "body_forward_speed": 1e3,
    "body_sideways_speed": -1e2,
    "yaw_rate": -1.0,
    "ground_impact": -0.1,
    "collision": -1.0,
    "action_rate": -0.5,
    "action_size": -0.1,
    "torque": -1e-3,
    "joint_acceleration": -1e-5,
    "joint_limit": -1.0,
}
_FREE_SCALE, _PRIOR_SCALE = 4, 64
# The long stride that pmtg needs for its range of speeds veers too much for a student with no yaw.
_SHORT_STRIDE = GeneratorSettings(
    offsets=((0.3, 0.3, 0.55), (0.0, 0.25, 0.45), (-0.05, 0.45, 0.85)),
    phases=((-0.7, -2.15, -0.85), (0.0, -2.1, 1.9), (0.05, -1.8, 3.4)),
    frequency=1.1,
    amplitudes=(0.45, 0.35, 0.4),
)
# An action cannot raise the body by more than its residuals, so for joists the prior has to stand tall.
_TALL = _SHORT_STRIDE.model_copy(
    update={
        "offsets": ((0.3, 0.0, 0.4), (0.0, -0.05, 0.35), (-0.05, 0.1, 0.65)),
        "amplitudes": (0.45, 0.6, 0.4),
    }
)


class CommandFree(Task):
    gait: CommandFreeSettings
    privileged: bool = True
    """Whether the policy that PPO trains sees joint angles and yaw."""
    robot_name = _ROBOT.name
    env: WalkingSettings
    ppo: PpoSettings
    student: StudentSettings | None
    """None for no second phase."""

    def make_learner(self, engine: str, seed: int) -> Learner:
        env = WalkingEnv(CommandFreeGait(_ROBOT, self.gait, self.privileged), self.env, engine, seed)
        if self.student is None:
            return WalkingPpo(env, self.ppo)
        return TwoPhase(env, CommandFreeGait(_ROBOT, self.gait, privileged=False), self.ppo, self.student)


def _task(
    steps: int, *, prior: bool, rough: bool, perceiving: bool = False, direct: bool = False
) -> CommandFree:
    # Table 3.2 alone runs at one and a half times the pace, and on a floor it shuffles and walks in arcs.
    rewards = TABLE_3_2 | {"overspeed": -1000.0}
    if not rough:
        rewards |= {"foot_drag": -150.0, "heading_error" if prior else "lopsided": -300.0}
    elif not (prior or perceiving):
        rewards["lopsided"] = -300.0  # Its student senses no yaw, so only an even gait goes straight.
    if prior:
        # At the larger action scale, these weights would charge 256 times as much for the same motion.
        for name in ("action_rate", "action_size"):
            rewards[name] *= (_FREE_SCALE / _PRIOR_SCALE) ** 2
    return CommandFree(
        course="joists-2x4" if rough else "flat",
        default_steps=steps,
        gait=CommandFreeSettings(
            action_scale=_PRIOR_SCALE if prior else _FREE_SCALE,
            generator=(_TALL if rough else _SHORT_STRIDE) if prior else None,
            perceiving=perceiving,
        ),
        privileged=not direct,
        env=WalkingSettings(
            max_heading_error=math.pi / 3 if rough else math.pi,
            world=training_spans(_ROBOT),
            sensors=SensorSpans(attitude_noise=0.1, joint_noise=0.01, height_noise=0.1),
            curriculum=CurriculumSettings() if rough else None,
            rewards=rewards,
        ),
        ppo=PpoSettings(
            lstm_size=64,
            symmetric=rough or not prior,
            reward_scale=1 / 250,
            initial_noise=5.0 if prior else 1.0,
        ),
        student=None if perceiving or direct else StudentSettings(),
    )


COMMAND_FREE = {
    "pf-ft-b": _task(6_000_000, prior=False, rough=False),
    "pf-rt-b": _task(12_000_000, prior=False, rough=True),
    "wp-ft-b": _task(5_000_000, prior=True, rough=False),
    "wp-rt-b": _task(6_000_000, prior=True, rough=True),
    "pf-rt-p": _task(12_000_000, prior=False, rough=True, perceiving=True),
    "pf-ft-b-direct": _task(3_000_000, prior=False, rough=False, direct=True),
}
COMMAND_FREE_SUMMARIES = {
    "pf-ft-b": "Kawawa-Beaudan (2022): walk blind on a floor, with no prior gait.",
    "pf-rt-b": "Kawawa-Beaudan (2022): cross joists blind, with no prior gait.",
    "wp-ft-b": "Kawawa-Beaudan (2022): walk blind on a floor, modulating a prior gait.",
    "wp-rt-b": "Kawawa-Beaudan (2022): cross joists blind, modulating a prior gait.",
    "pf-rt-p": "Kawawa-Beaudan (2022): cross joists, seeing the ground. For simulation only.",
    "pf-ft-b-direct": "Kawawa-Beaudan's (2022) baseline: pf-ft-b with no teacher.",
}
