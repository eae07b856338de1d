"""`skitter reproduce hexapod`: Kawawa-Beaudan (2022), "Learning to Walk"."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from policies.metadata import Command
from policies.policy import Policy
from sim_training.learners.learner import POLICY_FILE
from sim_training.learners.two_phase import TEACHER_FILE
from sim_training.tasks.command_free import COMMAND_FREE
from sim_training.tasks.figure_eight import PLOT_FILE
from tools.evaluation.courses import find_course
from tools.evaluation.scorecard import Scorecard
from tools.evaluation.trial import Conditions, run_trial
from tools.pages.html_page import paragraph, section, table, write_page
from tools.reproduce import hexapod_figures as figures
from tools.reproduce.plots import image, png_image
from tools.reproduce.study import Curves, Study, over_seeds, read_curves

_BASELINE = "pf-ft-b-direct"
_PACE = Command(0.4)
_TABLE_4_2 = {
    "wp-ft-b": (None, 0),
    "wp-rt-b": (12, 1),
    "pf-ft-b": (None, 0),
    "pf-rt-b": (5, 3),
    "pf-rt-p": None,
}
"""The real robot's seconds to the first joist, and joists crossed."""

Runs = dict[str, list[Path]]


def reproduce(study: Study, report: Path) -> None:
    eight = study.train("figure-eight")
    runs = {task: study.train(task, assignments=study.assignments) for task in ("pmtg", *COMMAND_FREE)}
    curves = {task: [read_curves(folder) for folder in runs[task]] for task in COMMAND_FREE}
    policies = {task: Policy(runs[task][0] / POLICY_FILE) for task in COMMAND_FREE if task != _BASELINE}
    walks = {task: run_trial(policy, _at_home(task), 0, 0) for task, policy in policies.items()}
    robot = policies["pf-ft-b"].robot
    sections = [
        paragraph(f"{study.describe()} The judge is PyBullet. Rollouts and pictures are of the first seed."),
        section(
            "Figure 2.2: the synthetic control problem",
            paragraph("The thesis shows a close fit with the generator, and no policy without one."),
            png_image((eight[0] / PLOT_FILE).read_bytes()),
        ),
        _speed_following(study, runs["pmtg"]),
        _two_phases(study, runs, curves),
        section(
            "Figure 4.2: single reward terms in phase I, for each second",
            paragraph(
                "On rough terrain the thesis's forward term ends near 350 without the prior and 200 with it."
            ),
            image(figures.reward_terms(curves)),
        ),
        section(
            "Figure 4.3: rollouts in simulation",
            paragraph("The thesis finds every gait periodic, and the body shaken more on rough terrain."),
            image(figures.rollouts(robot, walks)),
        ),
        section(
            "Figure 4.4: the gaits, 0.12 s apart",
            paragraph("Yellow marks are where the perceiving policy reads the ground's height."),
            image(figures.screenshots(robot, walks)),
        ),
        section(
            "Figure 4.5: what the IMU reports",
            paragraph("The thesis's are from a real robot; ours from the emulated chip, its driver and vqf."),
            image(figures.imu_readings({task: walk for task, walk in walks.items() if task.endswith("-b")})),
        ),
        _joists(study, runs),
    ]
    write_page(report, "Learning to Walk (Kawawa-Beaudan, 2022), reproduced in simulation", "".join(sections))


def _at_home(task: str) -> Conditions:
    return Conditions(find_course("joists-2x4" if "-rt-" in task else "flat"), _PACE)


def _scores(
    study: Study, folders: list[Path], conditions: Conditions, file: str = POLICY_FILE
) -> list[Scorecard]:
    return [study.score(folder / file, conditions) for folder in folders]


def _each(cards: Sequence[Scorecard], figure: str, style: str, factor: float = 1.0) -> str:
    values = (getattr(card, figure) for card in cards)
    return over_seeds([None if value is None else value * factor for value in values], style)


def _speed_following(study: Study, folders: list[Path]) -> str:
    flat, rows = Conditions(find_course("flat"), _PACE), []
    for speed in (0.0, 0.2, 0.4):
        cards = _scores(study, folders, replace(flat, command=Command(speed)))
        reached = over_seeds([card.velocity[0] for card in cards], "z.3f")
        rows.append([speed, reached, _each(cards, "distance", ".3f"), _each(cards, "falls", "g")])
    step = run_trial(Policy(folders[0] / POLICY_FILE), replace(flat, wait=flat.course.seconds / 2), 0, 0)
    return section(
        "Figure 2.4: a step in the command, from 0 to 0.4 m/s",
        paragraph(
            "The thesis's robot crept at zero and then sped up; it gives no speeds. "
            "Ours is still at zero by construction: the gait holds its start pose."
        ),
        image(figures.speed_step(step)),
        table(["Command, m/s", "Speed, m/s", "Distance, m", "Falls"], rows),
    )


def _final_return(curves: Curves, phase: int) -> float | None:
    rewards = figures.in_phase(curves, "reward/total", phase)[-10:, 1]
    return float(rewards.mean()) * figures.EPISODE_SECONDS if len(rewards) else None


def _two_phases(study: Study, runs: Runs, curves: dict[str, list[Curves]]) -> str:
    rows = []
    for task, settings in COMMAND_FREE.items():
        cards = _scores(study, runs[task], _at_home(task))
        teachers = _scores(study, runs[task], _at_home(task), TEACHER_FILE) if settings.student else []
        kept = [card.distance / teacher.distance for card, teacher in zip(cards, teachers, strict=False)]
        returns = (
            over_seeds([_final_return(seed, phase) for seed in curves[task]], ".0f") for phase in (1, 2)
        )
        measures = [
            _each(teachers, "distance", ".2f"),
            _each(cards, "distance", ".2f"),
            over_seeds(kept, ".0%"),
        ]
        speed = over_seeds([card.velocity[0] for card in cards], ".2f")
        rows.append(
            [
                task,
                *returns,
                *measures,
                speed,
                _each(cards, "foot_lift", ".0f", 1000),
                _each(cards, "load", ".2f"),
            ]
        )
    header = [
        "Policy",
        "Return, phase I",
        "Phase II",
        "Teacher, m",
        "Policy, m",
        "Kept",
        "m/s",
        "Foot lift, mm",
        "Load",
    ]
    return section(
        "Figure 4.1: learning curves",
        paragraph(
            "Dotted lines are the final returns that the thesis states, after 768 million steps. Its "
            "students kept about 100% of the return on flat terrain and 60% on rough, and its baseline, "
            "trained directly on the student's observations, was unstable. Phase I's returns include "
            "exploration noise and phase II's do not, so compare students with teachers by distance.",
        ),
        image(figures.returns(curves)),
        table(header, rows),
    )


def _joists(study: Study, runs: Runs) -> str:
    rows = []
    for task, thesis in _TABLE_4_2.items():
        cards = _scores(study, runs[task], Conditions(find_course("joists-2x4"), _PACE))
        theirs = [over_seeds([value], "d") for value in thesis] if thesis else ["not tried"] * 2
        ours = [_each(cards, "first_s", ".1f"), _each(cards, "joists", "g"), _each(cards, "worst", "g")]
        rows.append(
            [task, *theirs, *ours, _each(cards, "tilt", ".1f", math.degrees(1)), _each(cards, "falls", "g")]
        )
    header = [
        "Policy",
        "Thesis: first joist, s",
        "Thesis: joists",
        "First joist, s",
        "Joists",
        "Worst",
        "Tilt, °",
        "Falls",
    ]
    return section(
        "Table 4.2: joists crossed in 15 s",
        paragraph(
            "The thesis's figures are from a real robot, on joists whose size it does not give. Ours are "
            "medians in simulation, on 89 mm joists 406 mm apart: a higher count shows no better real robot."
        ),
        table(header, rows),
    )
