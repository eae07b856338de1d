"""A scorecard in a terminal."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

from policies.policy import Policy
from tools.evaluation.courses import COURSES
from tools.evaluation.scorecard import OnProgress, Scorecard, evaluate
from tools.evaluation.trial import Conditions


@contextmanager
def progress_bar(title: str = "Trials") -> Iterator[OnProgress]:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task(title, total=None)
        yield lambda done, total: progress.update(bar, completed=done, total=total)


def evaluate_with_progress(policy: Policy, conditions: Conditions, trials: int, seed: int) -> Scorecard:
    with progress_bar() as on_progress:
        return evaluate(policy, conditions, trials, seed, on_progress)


def describe(card: Scorecard) -> str:
    has_joists = COURSES[card.course].has_joists
    causes = Counter(trial.fall for trial in card.each_trial if trial.fall)
    vx, vy, yaw_rate = card.velocity
    asked = ", ".join(f"{part:g}" for part in card.command)
    on_joists = {
        "Joists crossed": f"{card.joists:g} (worst {card.worst:g})",
        "First joist": "not crossed" if card.first_s is None else f"{card.first_s:.1f} s",
    }
    lines = (on_joists if has_joists else {}) | {
        "Distance": f"{card.distance:.2f} m" + ("" if has_joists else f" (worst {card.worst:.2f})"),
        "Drift": f"{card.drift:.2f} m",
        "Velocity": f"{vx:.2f} m/s forward, {vy:z.2f} m/s left, {yaw_rate:z.2f} rad/s",
        "Speed error": f"{card.speed_error:.2f} m/s against ({asked})",
        "Tilt": f"{math.degrees(card.tilt):.1f} degrees RMS",
        "Foot lift": f"{card.foot_lift * 1000:.0f} mm (mean over a foot's path)",
        "Falls": "; ".join(
            [str(card.falls), *(f"{count} x {cause}" for cause, count in causes.most_common(3))]
        ),
        "Load": f"{card.load:.2f} of stall torque (worst joint's RMS, in MuJoCo)",
        "Airborne": f"{card.airborne:.1%} of the time",
        "Body touching": f"{card.body_contact:.1%} of the time",
        "Legs touching": f"{card.leg_contact:.1%} of the time (worst trial)",
        "Foot impulse": f"{card.foot_impulse:.2f} N s (largest in any tick)",
        "Safety clamps": str(card.clamps),
    }
    title = f"{card.policy} on {card.course}, simulated in {card.engine}: medians of {card.trials} trial(s)"
    return "\n".join([title, *(f"  {name:<16}{value}" for name, value in lines.items())])
