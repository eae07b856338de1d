"""`skitter reproduce quadruped`: de Jong (2023), "A Soft-Actor-Critic approach to quadruped locomotion"."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from policies.policy import Policy
from sim_training.learners.learner import POLICY_FILE
from sim_training.tasks.gmbc import REWARDS
from tools.evaluation.courses import COURSES
from tools.evaluation.measures import Measures
from tools.evaluation.scorecard import Scorecard
from tools.evaluation.trial import Conditions
from tools.pages.html_page import paragraph, section, table, write_page
from tools.reproduce.plots import grid, image, plot_curves
from tools.reproduce.study import Curves, Study, over_seeds, read_curves

_LEARNERS = "sac", "ars"
_COLOURS = {
    "gmbc-sac-stable": "tab:green",
    "gmbc-ars-stable": "tab:red",
    "gmbc-sac-fast": "tab:blue",
    "gmbc-ars-fast": "tab:purple",
}
_OPEN_LOOP, _UNRANDOMISED = "gmbc-open-loop", "gmbc-ars-unrandomised"
_THESIS_DISTANCES = {"gmbc-sac-stable": 1.50, "gmbc-ars-stable": 1.65}

Cards = dict[str, list[Scorecard]]
"""By task, one for each seed."""


def reproduce(study: Study, report: Path) -> None:
    tasks = *_COLOURS, _OPEN_LOOP, _UNRANDOMISED
    runs = {task: study.train(task, assignments=study.assignments) for task in tasks}
    curves = {task: [_curves(folder) for folder in runs[task]] for task in _COLOURS}
    cards = {task: [_score(study, folder) for folder in runs[task]] for task in tasks}
    sections = [
        paragraph(
            f"{study.describe()} The judge is PyBullet. The curves are from training in lanes, scaled to "
            "episodes of 20 s. SAC's include its exploration noise; ARS's are of the unperturbed policy."
        ),
        section(
            "Figure 5.3: reward while learning the stable gait",
            paragraph("The thesis's SAC learns much sooner than its ARS, and ends slightly higher."),
            image(_rewards(curves, "stable")),
        ),
        section(
            "Figure 5.4: distance while learning the stable gait",
            paragraph("Dotted lines are the distances that the thesis states, reached with ideal servos."),
            image(_distances(curves, "stable")),
        ),
        section(
            "Figure 5.5: reward while learning the fast gait",
            paragraph("The thesis's SAC levels off early, and its ARS ends higher after many more episodes."),
            image(_rewards(curves, "fast")),
        ),
        section(
            "Figure 5.6: distance while learning the fast gait",
            paragraph("The thesis's fast gaits go slightly farther than its stable ones."),
            image(_distances(curves, "fast")),
        ),
        _trials(cards, study.trials),
    ]
    title = "A Soft-Actor-Critic approach to quadruped locomotion (de Jong, 2023), reproduced in simulation"
    write_page(report, title, "".join(sections))


def _curves(folder: Path) -> Curves:
    """SAC's first episodes are cut short to stagger them, so its speed comes from the forward reward."""
    curves = read_curves(folder)
    if "reward/forward_speed" in curves:
        weights = Policy(folder / POLICY_FILE).metadata.training["settings"]["env"]["rewards"]
        curves["episode/speed"] = curves["reward/forward_speed"] / (1, weights["forward_speed"])
    return curves


def _score(study: Study, folder: Path) -> Scorecard:
    path = folder / POLICY_FILE
    return study.score(path, Conditions(COURSES["rough"], Policy(path).top_command))


def earned(trial: Measures, gait: str) -> float:
    """The thesis's reward, summed over a trial."""
    weights = REWARDS[gait]
    return (
        weights["forward_speed"] * trial.distance
        + weights["roll_and_pitch"] * trial.leaning
        + weights["roll_and_pitch_rate"] * trial.rocking
    )


def _pair(curves: dict[str, list[Curves]], gait: str, name: str, label: str) -> Figure:
    figure, (panels,) = grid(1, 2, 3)
    panels[1].sharey(panels[0])
    for axes, learner in zip(panels, _LEARNERS, strict=True):
        task = f"gmbc-{learner}-{gait}"
        seeds = [seed[name] for seed in curves[task] if name in seed]
        plot_curves(axes, seeds, task, _COLOURS[task], COURSES["rough"].seconds)
        axes.set(title=task, ylabel=label)
        axes.grid(alpha=0.3)
    return figure


def _rewards(curves: dict[str, list[Curves]], gait: str) -> Figure:
    return _pair(curves, gait, "reward/total", "reward in 20 s")


def _distances(curves: dict[str, list[Curves]], gait: str) -> Figure:
    figure = _pair(curves, gait, "episode/speed", "distance in 20 s, m")
    for axes in figure.axes:
        if distance := _THESIS_DISTANCES.get(axes.get_title()):
            axes.axhline(distance, color="black", linestyle=":")
    return figure


def _trials(cards: Cards, trials: int) -> str:
    def mean_reward(card: Scorecard, gait: str) -> str:
        rewards = [earned(trial, gait) for trial in card.each_trial]
        return f"{np.mean(rewards):.0f} ± {np.std(rewards) / math.sqrt(len(rewards)):.0f}"

    rows = [
        [
            task,
            over_seeds([card.distance for card in seeds], ".2f"),
            over_seeds([card.worst for card in seeds], "z.2f"),
            over_seeds([math.degrees(card.tilt) for card in seeds], ".1f"),
            over_seeds([card.falls for card in seeds], "d"),
            *(", ".join(mean_reward(card, gait) for card in seeds) for gait in REWARDS),
            over_seeds([card.load for card in seeds], ".2f"),
        ]
        for task, seeds in cards.items()
    ]
    rewards = (f"{gait.capitalize()} reward" for gait in REWARDS)
    return section(
        f"Table: {trials} trials of 20 s on rough ground",
        paragraph(
            "Distance, tilt and load are medians. Rewards are the thesis's two, as means with their standard "
            f"errors. Every policy meets the same worlds. {_OPEN_LOOP} is the trot with no network, "
            f"its shape tuned by a search. {_UNRANDOMISED} learned the stable reward in one world, on a "
            "level floor."
        ),
        table(["Policy", "Distance, m", "Worst", "Tilt, °", "Falls", *rewards, "Load"], rows),
    )
