"""De Jong's tasks for the Mini Pupper 2: a Bezier trot on rough ground, modulated by SAC or ARS."""

import math

from hal.description import load_robot
from sim_training.gaits.bezier import THESIS_STEP, BezierGait, BezierSettings, TrotShape
from sim_training.learners.ars import Ars, ArsSettings
from sim_training.learners.contest import Contest
from sim_training.learners.sac import Sac, SacSettings
from sim_training.learners.scripted import Scripted
from sim_training.learners.shape_search import SearchSettings, ShapeBounds, ShapeSearch
from sim_training.tasks.commands import CommandSettings
from sim_training.tasks.sensors import SensorSpans
from sim_training.tasks.task import Task
from sim_training.tasks.walking import WalkingEnv, WalkingSettings
from sim_training.worlds import THESIS_ROUGHNESS, WorldSpans, training_spans

_ROBOT = load_robot("minipupper2")
_MASS_SPREAD = 0.2
_FALL_COSTS = {"fall": -500.0, "near_fall": -1000.0}
"""A fall forfeits the rest of a 20 s episode. Neither a short rollout nor a discounted return sees that."""
_WARY = {"fall": -1500.0, "near_fall": -4000.0}
"""At the usual costs, the stable linear policy tipped over in one trial of fifteen."""
_NOMINAL = TrotShape()
_FIRST_WALK = TrotShape(
    stride=0.036,
    period=0.36,
    swing_share=0.4,
    clearance=0.018,
    height=0.08,
    shift=-0.005,
    spread=0.012,
    splay=0,
)
"""For floors, at the period of the vendor's own trot."""


def per_second(forward: float, orientation: float, rate: float) -> dict[str, float]:
    """From the weights of Tables 5.1 and 5.2, whose two penalties are paid again at every step."""
    return {
        "forward_speed": forward,
        "roll_and_pitch": -orientation / THESIS_STEP,
        "roll_and_pitch_rate": -rate / THESIS_STEP,
    }


REWARDS = {"stable": per_second(500, 2, 0.03), "fast": per_second(625, 0.5, 0.09)}


class Trot(Task):
    """The open-loop gait. Nothing is learned: training it only writes the policy file."""

    robot_name = _ROBOT.name
    gait: BezierSettings = BezierSettings(shape=_FIRST_WALK, pace=0.15)

    def make_learner(self, engine: str, seed: int) -> Scripted:
        return Scripted(BezierGait(_ROBOT, self.gait, modulated=False))


class GmbcTask(Task):
    course: str | None = "rough"
    gait: BezierSettings = BezierSettings()
    robot_name = _ROBOT.name
    env: WalkingSettings

    def make_env(self, engine: str, seed: int, modulated: bool = True) -> WalkingEnv:
        return WalkingEnv(BezierGait(_ROBOT, self.gait, modulated), self.env, engine, seed)


class GmbcSac(GmbcTask):
    gait: BezierSettings = BezierSettings(offset_reach=0.01)
    sac: SacSettings = SacSettings()

    def make_learner(self, engine: str, seed: int) -> Sac:
        return Sac(self.make_env(engine, seed), self.sac)


class GmbcArs(GmbcTask):
    gait: BezierSettings = BezierSettings(action_filter=0.7, still_steps=20)
    ars: ArsSettings = ArsSettings()

    def make_learner(self, engine: str, seed: int) -> Ars:
        return Ars(Contest(self.make_env(engine, seed), self.ars.candidates), self.ars)


class GmbcOpenLoop(GmbcTask):
    search: SearchSettings = SearchSettings(
        bounds=ShapeBounds(stride=(_NOMINAL.stride,) * 2, period=(_NOMINAL.period,) * 2)
    )

    def make_learner(self, engine: str, seed: int) -> ShapeSearch:
        env = self.make_env(engine, seed, modulated=False)
        return ShapeSearch(Contest(env, self.search.candidates), self.gait, self.search)


def _randomised_world() -> WorldSpans:
    """The thesis's masses, friction and terrain, on top of all that we do not know about the robot."""
    spans, trunk = training_spans(_ROBOT), _MASS_SPREAD * _ROBOT.trunk.inertia.mass
    changes = {
        "payload": (-trunk, trunk),
        "link_mass": (1 - _MASS_SPREAD, 1 + _MASS_SPREAD),
        "friction": (0.5, 1.5),
        "roughness": (THESIS_ROUGHNESS, THESIS_ROUGHNESS),
        # Without these a gait relies on its servos' overshoot and braking, and falls if they have none.
        "regulated_share": 0.7,
        # Most falls begin with a front thigh that gives way, so a gait has to keep torque in hand.
        "servo": spans.servo.model_copy(update={"torque_share": (0.6, 1.0)}),
    }
    return spans.model_copy(update=changes)


def _fixed_world() -> WorldSpans:
    """The middle of every span, on a level floor."""

    def middles(spans: dict) -> dict:
        return {name: middles(s) if isinstance(s, dict) else (sum(s) / 2,) * 2 for name, s in spans.items()}

    return WorldSpans(
        **middles(_randomised_world().model_dump(exclude={"roughness", "regulated_share"}, exclude_none=True))
    )


def _env(rewards: dict[str, float], robots: int, seconds: float, world: WorldSpans) -> WalkingSettings:
    return WalkingSettings(
        robots=robots,
        episode_seconds=seconds,
        max_heading_error=math.pi,
        write_delay=(0.001, 0.008),
        push_speed=0,
        world=world,
        # The proxy hands over one unfiltered sample a tick, so jolts come through whole.
        sensors=SensorSpans(accel_noise=6.0, gyro_noise=0.4, slow_share=0, slow_period=0),
        commands=CommandSettings(straight=True),
        rewards=_FALL_COSTS | rewards,
    )


def _sac(rewards: dict[str, float]) -> GmbcSac:
    # The whole cost of a fall would swamp the critics' errors.
    return GmbcSac(default_steps=5_000_000, env=_env(rewards | {"fall": -150}, 1024, 20, _randomised_world()))


def _ars(rewards: dict[str, float], world: WorldSpans) -> GmbcArs:
    # With one world, the only thing to average over is the sensors' noise.
    worlds = 32 if world.roughness else 8
    return GmbcArs(default_steps=worlds * 800_000, env=_env(rewards, 33 * worlds, 3, world))


_BOTH_REWARDS = {name: (weight + REWARDS["fast"][name]) / 2 for name, weight in REWARDS["stable"].items()}
GMBC_TASKS: dict[str, Task] = {
    "trot": Trot(course="flat", default_steps=0),
    **{f"gmbc-sac-{name}": _sac(rewards) for name, rewards in REWARDS.items()},
    "gmbc-ars-stable": _ars(REWARDS["stable"] | _WARY, _randomised_world()),
    "gmbc-ars-fast": _ars(REWARDS["fast"], _randomised_world()),
    "gmbc-ars-unrandomised": _ars(REWARDS["stable"], _fixed_world()),
    "gmbc-open-loop": GmbcOpenLoop(
        default_steps=8_000_000, env=_env(_BOTH_REWARDS, 33 * 32, 4, _randomised_world())
    ),
}
GMBC_SUMMARIES = {
    "gmbc-sac-stable": "De Jong (2023): SAC modulates a Bezier trot, rewarded for a level body.",
    "gmbc-sac-fast": "De Jong (2023): SAC modulates a Bezier trot, rewarded for speed.",
    "gmbc-ars-stable": "De Jong (2023): ARS modulates a Bezier trot, rewarded for a level body.",
    "gmbc-ars-fast": "De Jong (2023): ARS modulates a Bezier trot, rewarded for speed.",
    "gmbc-ars-unrandomised": "De Jong's (2023) baseline: ARS in one fixed world, on a level floor.",
    "gmbc-open-loop": "De Jong's (2023) baseline: the Bezier trot alone, its shape tuned by search.",
}
