"""A stress report as a table, as plain sentences and as a plot."""

import math
from pathlib import Path
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tools.evaluation.stress import KEPT_SHARE, Level, Margin, StressReport, Sweep


class _Wording(NamedTuple):
    title: str
    unit: str
    per_si_unit: float = 1.0

    def amount(self, value: float) -> str:
        return f"{value * self.per_si_unit:g} {self.unit}".strip()


_WORDINGS = {
    "delay": _Wording("Extra delay", "ms", 1000),
    "friction": _Wording("Friction", ""),
    "payload": _Wording("Extra payload", "kg"),
    "battery": _Wording("Battery", "V"),
    "gain": _Wording("Servo gain", "N m/rad"),
    "imu": _Wording("IMU tilt error", "degrees", math.degrees(1)),
}


def describe(report: StressReport) -> str:
    standard = report.standard
    head = f"{report.score_name.capitalize():>15}{'Worst':>8}{'Kept':>7}{'Falls':>7}"
    lines = [_title(report), "", " " * 32 + head + ("" if standard.load is None else f"{'Load':>7}")]
    lines.append(_row("Standard trials", "", standard, standard))
    for name, sweep in report.factors.items():
        wording = _WORDINGS[name]
        for level in sweep.levels:
            title = wording.title if level is sweep.levels[0] else ""
            lines.append(_row(title, wording.amount(level.value or 0), level, standard))
    return "\n".join([*lines, "", *summary(report)])


def summary(report: StressReport) -> list[str]:
    standard = report.standard
    if standard.score <= 0:
        return [
            "It gets nowhere even in the standard trials, so it has no margins here. Try an easier course."
        ]
    lines = [f"Margins: a level holds if it keeps {KEPT_SHARE:.0%} of the standard score and adds no fall."]
    if standard.falls:
        lines.append(f"  It falls in {standard.falls} of the standard trials already ({standard.fall}).")
    for name, sweep in report.factors.items():
        sides = (_in_words(margin, sweep, _WORDINGS[name], standard) for margin in sweep.margins)
        lines.append(f"  {_WORDINGS[name].title:<16}{'; '.join(sides)}")
    return lines


def _title(report: StressReport) -> str:
    where = f"{report.policy} on {report.course}, simulated in {report.engine}"
    return f"{where}: medians of {report.trials} trial(s) at each level"


def _row(title: str, amount: str, level: Level, standard: Level) -> str:
    kept = f"{level.score / standard.score:z.0%}" if standard.score > 0 else "-"
    load = "" if level.load is None else f"{level.load:7.2f}"
    verdict = "" if level.holds(standard) or standard.score <= 0 else "  fails"
    scores = f"{round(level.score, 2):z15g}{round(level.worst, 2):z8g}"
    return f"  {title:<16}{amount:>14}{scores}{kept:>7}{level.falls:7}{load}{verdict}"


def _in_words(margin: Margin, sweep: Sweep, wording: _Wording, standard: Level) -> str:
    way, parts = "down" if margin.side == "below" else "up", []
    if margin.holds_to is not None:
        parts.append(f"holds {way} to {wording.amount(margin.holds_to)}")
    if margin.fails_at is None:
        parts.append("as far as was tried")
    else:
        failed = next(level for level in sweep.levels if level.value == margin.fails_at)
        how = f"keeps {failed.score / standard.score:z.0%}"
        if failed.falls > standard.falls:
            how = f"{failed.falls} of {len(failed.scores)} fall: {failed.fall}"
        parts.append(f"fails {'' if parts else 'already '}at {wording.amount(margin.fails_at)} ({how})")
    return ", ".join(parts)


def plot(report: StressReport, path: Path) -> None:
    figure = Figure((11, 6.4), layout="constrained")
    panels = figure.subplots(2, 3, sharey=True)
    for axes, (name, sweep) in zip(panels.flat, report.factors.items(), strict=True):
        _plot_sweep(axes, sweep, _WORDINGS[name], report.standard)
    for axes in panels[:, 0]:
        axes.set_ylabel(report.score_name)
    labelled = {
        line.get_label(): line for axes in panels.flat for line in axes.get_legend_handles_labels()[0]
    }
    figure.legend(labelled.values(), labelled, loc="outside lower center", ncols=len(labelled), frameon=False)
    figure.suptitle(_title(report), parse_math=False)
    figure.savefig(path, dpi=100)


def _plot_sweep(axes: Axes, sweep: Sweep, wording: _Wording, standard: Level) -> None:
    low, high = (end * wording.per_si_unit for end in sweep.standard)
    placed = {(level.value or 0) * wording.per_si_unit: level for level in sweep.levels}
    placed = dict(sorted((placed | {(low + high) / 2: standard}).items()))
    axes.plot(list(placed), [level.score for level in placed.values()], "o-", label="median")
    trials = [(x, score) for x, level in placed.items() for score in level.scores]
    axes.plot(*zip(*trials, strict=True), ".", color="0.55", zorder=1, label="one trial")
    if fallen := {x: level.score for x, level in placed.items() if level.falls}:
        axes.plot(
            list(fallen), list(fallen.values()), "X", color="tab:red", markersize=10, label="with falls"
        )
    axes.axhline(
        KEPT_SHARE * standard.score, color="0.4", linestyle=":", label=f"{KEPT_SHARE:.0%} of standard"
    )
    axes.axvspan(
        low, high, color="tab:green", alpha=0.15, linewidth=4 * (low == high), label="standard trials"
    )
    axes.axhline(0, color="black", linewidth=0.6)
    axes.set_xlabel(", ".join(filter(None, wording[:2])))
