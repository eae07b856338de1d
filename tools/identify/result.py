"""A fit as words, as a page, and as the file that training and evaluation take."""

import json
import math
from pathlib import Path

import numpy as np

from hal.description import Robot, Span
from tools.identify.fit import GOOD_ERROR, POOR_ERROR, Fit
from tools.identify.joint_model import Figures
from tools.identify.servo_file import BOUNDS
from tools.pages import svg_chart
from tools.pages.html_page import paragraph, section, table, verdict, write_page
from tools.pages.svg_chart import Trace, chart

# Each figure's unit in words, and how many of those an SI unit is.
UNITS = Figures(
    ("ms", 1000), ("rad/s", 1), ("N m/rad", 1), ("g m2", 1000), ("mN m", 1000), ("mrad", 1000), ("N m", 1)
)
LEAST_SPREAD = 0.1
"""Each span reaches at least this share to either side: servos differ, warm up and wear."""
LEAST_DELAY_SPREAD = 0.002
CHART_SECONDS = 6.0
_COMMENTS = {
    "delay": "s",
    "speed_share": "of the rated speed, at the rated voltage",
    "gain": "N m per rad",
    "rotor_inertia": "kg m2",
    "dry_friction": "N m",
    "backlash": "rad",
    "ramp_from_measured": "1 if a new ramp starts at the measured angle",
}


def judgement(fit: Fit) -> str:
    misses = f"the model misses the readings by {math.degrees(fit.error):.2f} degrees RMS"
    misses += f", without {fit.left_out} spoilt trial(s)" * bool(fit.left_out)
    if fit.poor:
        return f"Poor fit: {misses}, which is over {math.degrees(POOR_ERROR):g}. Trust none of its figures."
    grade = "Good" if fit.error <= GOOD_ERROR else "Rough"
    return f"{grade} fit: {misses}. The data tells {sum(fit.told)} of {len(fit.told)} figures."


def figure_rows(fit: Fit) -> list[tuple[str, str]]:
    rows = []
    for name, value, margin, told, (unit, factor) in zip(
        Figures._fields, fit.figures, fit.margins, fit.told, UNITS, strict=True
    ):
        text = f"{value * factor:.3g} +- {margin * factor:.2g} {unit}"
        if math.isinf(margin):
            text = f"cannot be told without a known load; taken as {value * factor:.3g} {unit}"
            if name == "dry_friction":  # It and the backlash share one dead band.
                most = value + fit.figures.gain * (fit.figures.backlash + fit.margins.backlash)
                text += f", and at most {most * factor:.0f}"
        elif not told:
            text = f"cannot be told from this data ({text})"
        elif value < margin:
            text = f"under {(value + margin) * factor:.2g} {unit}"
        rows.append((name.replace("_", " ").capitalize(), text))
    if fit.model.has_ramps:
        starts = {
            None: "cannot be told from this data",
            True: "the measured angle",
            False: "the old set point",
        }
        rows.append(("Ramps start at", starts[fit.ramp_from_measured]))
    return rows


def odd_joints(fit: Fit) -> list[str]:
    errors = fit.joint_errors()
    limit = max(GOOD_ERROR, 1.8 * float(np.median(list(errors.values()))))
    return [
        f"Warning: {joint} is unlike the rest ({math.degrees(error):.1f} degrees RMS); run skitter rig test."
        for joint, error in errors.items()
        if error > limit
    ]


def fitted_spans(fit: Fit, robot: Robot) -> dict[str, Span]:
    """Only what the data told."""
    spans, rated = {}, robot.settings.battery.rated
    for name, value, margin, told in zip(Figures._fields, fit.figures, fit.margins, fit.told, strict=True):
        if not told:
            continue
        spread = max(margin, LEAST_SPREAD * value, LEAST_DELAY_SPREAD * (name == "delay"))
        span = np.array([value - spread, value + spread])
        if name == "top_speed":
            name, span = "speed_share", span * rated / (fit.log.volts or rated) / robot.links[2].top_speed
        low, high = (float(f"{end:.3g}") for end in span.clip(*BOUNDS[name]))
        spans[name] = low, high
    if fit.ramp_from_measured is not None:
        spans["ramp_from_measured"] = (float(fit.ramp_from_measured),) * 2
    return spans


def servo_file_text(fit: Fit, robot: Robot) -> str:
    spans = fitted_spans(fit, robot)
    lines = [
        "# Written by skitter identify, for the --servos option of skitter train and skitter evaluate.",
        f"# Source: {json.dumps(fit.log.source)}",
        f"# {judgement(fit)}",
        "format = 1",
        f'robot = "{robot.name}"',
        "",
        "# Each simulated robot draws its figures from these spans. Any other keeps its usual span.",
        "[servo]",
        *(f"{f'{name} = {list(span)}':<40} # {_COMMENTS[name]}" for name, span in spans.items()),
    ]
    return "\n".join(lines) + "\n"


def write_fit_page(fit: Fit, warnings: list[str], out: Path) -> None:
    volts = f", at {fit.log.volts:.1f} V" if fit.log.volts else ""
    markup = verdict(judgement(fit), not fit.poor) + "".join(verdict(text, False) for text in warnings)
    markup += paragraph(f"From {fit.log.source or 'a log'}{volts}. Margins are two standard errors.")
    markup += table(("Figure", "Fitted"), figure_rows(fit))
    charts = [_chart(fit, joint, error) for joint, error in fit.joint_errors().items()]
    about = paragraph("Degrees against seconds, with each joint's trials end to end.")
    write_page(
        out, "Servo fit", markup + section("The model against the readings", about, *charts), svg_chart.STYLE
    )


def _chart(fit: Fit, joint: str, error: float) -> str:
    rows, ends_at = [], 0.0
    for index, trial in enumerate(fit.log.trials):
        if trial.joint == joint and ends_at < CHART_SECONDS:
            own = fit.model.trial_of_reading == index
            times, moves = fit.model.times[own], np.array(trial.moves)
            targets = moves[np.maximum(np.searchsorted(moves[:, 0], times, "right") - 1, 0), 1]
            rows.append([times - times[0] + ends_at, targets, fit.predicted[own], fit.model.measured[own]])
            ends_at += np.ptp(times) + 0.005
    times, *angles = np.hstack(rows)
    targets, predicted, measured = np.degrees(angles)
    traces = [
        Trace("target", times, targets, 4),
        Trace("read", times, measured, 5, dots=True),
        Trace("model", times, predicted, 1),
    ]
    title = f"{joint}, {math.degrees(error):.2f}° RMS"
    return chart(title, traces, (0, ends_at), [], least_range=5, height=220, max_gap=math.inf)
