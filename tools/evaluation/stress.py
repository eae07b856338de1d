"""A policy's margins: its score as one thing at a time gets worse than in any standard trial."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from itertools import takewhile

import numpy as np

from policies.policy import Policy
from sim_training.worlds import STANDARD_FRICTION
from tools.evaluation.measures import Measures
from tools.evaluation.scorecard import LOAD_ENGINE, OnProgress, measure_trials
from tools.evaluation.strain import Strain
from tools.evaluation.trial import Conditions

KEPT_SHARE = 0.75
"""A level holds if it keeps this share of the standard score, and adds no fall."""


@dataclass(frozen=True)
class Factor:
    name: str
    """The field of `Strain` that it sets."""
    standard: tuple[float, float]
    """The span that standard trials draw it from."""
    levels: tuple[float, ...]


@dataclass(frozen=True)
class Level:
    value: float | None
    """None for the standard trials."""
    score: float
    worst: float
    falls: int
    fall: str | None
    """The commonest cause."""
    load: float | None
    scores: list[float]

    def holds(self, standard: Level) -> bool:
        return self.falls <= standard.falls and self.score >= KEPT_SHARE * standard.score > 0


@dataclass(frozen=True)
class Margin:
    """On one side of the standard span."""

    side: str
    """`above` or `below`."""
    holds_to: float | None
    """None if the nearest level fails."""
    fails_at: float | None
    """None if no level does."""


@dataclass(frozen=True)
class Sweep:
    standard: tuple[float, float]
    levels: list[Level]
    margins: list[Margin]


@dataclass(frozen=True)
class StressReport:
    """Simulated figures; docs/evaluation.md defines each."""

    policy: str
    course: str
    engine: str
    command: tuple[float, float, float]
    trials: int
    score_name: str
    standard: Level
    factors: dict[str, Sweep]

    def as_json(self) -> dict[str, object]:
        return {"simulated": True, **asdict(self)}


def factors(policy: Policy, conditions: Conditions) -> list[Factor]:
    """Levels follow from the robot's description, so that they suit a robot of any size."""
    robot = policy.robot
    pack, (softest, stiffest) = robot.settings.battery, (conditions.servos or robot.settings.servo).gain
    volts = (pack.rated + pack.low) / 2, pack.low, (pack.low + pack.empty) / 2
    return [
        Factor("delay", (0, 0), (0.02, 0.05, 0.12)),
        Factor("friction", STANDARD_FRICTION, (0.1, 0.2, 0.4, 1.8)),
        Factor("payload", (0, 0), tuple(_rounded(share * robot.mass, 2) for share in (0.2, 0.4, 0.8))),
        Factor("battery", (pack.rated, pack.full), tuple(_rounded(level, 3) for level in reversed(volts))),
        Factor(
            "gain",
            (softest, stiffest),
            tuple(_rounded(g, 2) for g in (0.35 * softest, 0.7 * softest, 2 * stiffest)),
        ),
        Factor("imu", (0, 0), tuple(map(math.radians, (5, 10, 20)))),
    ]


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def scoring(conditions: Conditions) -> tuple[str, Callable[[Measures], float]]:
    """What doing well means for this command: its name, and a figure that a fall cuts short."""
    vx, vy, yaw_rate = conditions.command
    speed = math.hypot(vx, vy)
    if speed and not yaw_rate:
        if conditions.course.has_joists:
            return "joists", lambda trial: trial.joists
        return "metres", lambda trial: trial.distance
    if speed:
        return (
            "metres",
            lambda trial: (trial.velocity[0] * vx + trial.velocity[1] * vy) / speed * trial.seconds,
        )
    if yaw_rate:
        return "radians", lambda trial: math.copysign(trial.seconds, yaw_rate) * trial.velocity[2]
    return "seconds upright", lambda trial: trial.seconds


def stress(
    policy: Policy, conditions: Conditions, trials: int, seed: int, on_progress: OnProgress
) -> StressReport:
    """Every level repeats the same trials as the standard ones, so that a difference is the level's doing."""
    swept = factors(policy, conditions)
    strains = [Strain(), *(Strain(**{factor.name: value}) for factor in swept for value in factor.levels)]
    jobs = [(replace(conditions, strain=strain), number) for strain in strains for number in range(trials)]
    results = iter(measure_trials(policy, jobs, seed, on_progress))
    score_name, score = scoring(conditions)

    def next_level(value: float | None) -> Level:
        own = [next(results) for _ in range(trials)]
        scores, causes = [score(trial) for trial in own], Counter(trial.fall for trial in own if trial.fall)
        load = float(np.median([trial.load for trial in own])) if conditions.engine == LOAD_ENGINE else None
        commonest = causes.most_common(1)[0][0] if causes else None
        return Level(value, float(np.median(scores)), min(scores), causes.total(), commonest, load, scores)

    standard, sweeps = next_level(None), {}
    for factor in swept:
        levels = [next_level(value) for value in factor.levels]
        held = [level.holds(standard) for level in levels]
        sweeps[factor.name] = Sweep(factor.standard, levels, margins(factor, held))
    return StressReport(
        policy.name,
        conditions.course.name,
        conditions.engine,
        conditions.command,
        trials,
        score_name,
        standard,
        sweeps,
    )


def margins(factor: Factor, held: list[bool]) -> list[Margin]:
    """A margin ends at the first level that fails, even if a harsher one happens to hold."""
    holds, found = dict(zip(factor.levels, held, strict=True)), []
    below = sorted((value for value in holds if value < factor.standard[0]), reverse=True)
    for side, outward in (("below", below), ("above", sorted(holds.keys() - below))):
        if outward:
            good = list(takewhile(holds.get, outward))
            found.append(Margin(side, good[-1] if good else None, next(iter(outward[len(good) :]), None)))
    return found
