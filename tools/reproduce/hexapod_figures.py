"""Our versions of the figures of Kawawa-Beaudan (2022)."""

from contextlib import closing

import numpy as np
from matplotlib.figure import Figure

from hal import rotations
from hal.description import Robot
from sim_training.physics import joists
from sim_training.physics.engine import GRAVITY
from tools.evaluation.scene import Scene
from tools.evaluation.trial import Walk
from tools.reproduce.plots import grid, plot_curves, smooth
from tools.reproduce.study import Curves

EPISODE_SECONDS = 20
"""The thesis plots returns over episodes of this length; our curves are rewards for each second."""
_COLOURS = {
    "pf-ft-b": "tab:blue",
    "wp-ft-b": "tab:orange",
    "pf-ft-b-direct": "tab:pink",
    "pf-rt-b": "tab:red",
    "wp-rt-b": "tab:green",
    "pf-rt-p": "tab:purple",
}
_THESIS_RETURNS = {
    1: {"pf-ft-b": 8000, "wp-ft-b": 8000, "pf-ft-b-direct": 6000, "pf-rt-b": 5000, "wp-rt-b": 0},
    2: {"pf-ft-b": 8000, "pf-rt-b": 3000},
}
_TERMS = "action_rate", "joint_acceleration", "yaw_rate", "ground_impact", "body_forward_speed", "torque"
_SHOWN_SECONDS = 6


def in_phase(curves: Curves, name: str, phase: int) -> np.ndarray:
    phases = curves["phase"][:, 1] if "phase" in curves else np.ones(len(curves[name]))
    return curves[name][phases == phase]


def speed_step(walk: Walk) -> Figure:
    """Figure 2.4."""
    figure, ((speed, travel),) = grid(1, 2)
    times = _times(walk)
    speed.plot(times, smooth(_body_velocity(walk)[:, 0], round(0.8 / walk.step_time)), label="0.8 s mean")
    speed.plot(_tick_times(walk), [tick.command.vx for tick in walk.ticks], "k--", label="command")
    speed.set(xlabel="s", ylabel="forward speed, m/s")
    speed.legend()
    travel.plot(times, np.linalg.norm(walk.trace.position[:, :2] - walk.trace.position[0, :2], axis=1))
    travel.set(xlabel="s", ylabel="distance from the start, m")
    return figure


def returns(curves: dict[str, list[Curves]]) -> Figure:
    """Figure 4.1."""
    figure, panels = grid(2, 2, 3)
    for phase, row in enumerate(panels, start=1):
        for axes, (ground, mark) in zip(row, {"flat": "-ft-", "rough": "-rt-"}.items(), strict=True):
            for task in (task for task in curves if mark in task):
                seeds = [in_phase(seed, "reward/total", phase) for seed in curves[task]]
                plot_curves(axes, seeds, task, _COLOURS[task], EPISODE_SECONDS)
                if task in _THESIS_RETURNS[phase]:
                    axes.axhline(_THESIS_RETURNS[phase][task], color=_COLOURS[task], linestyle=":")
            axes.set(
                title=f"Phase {'I' * phase}, {ground} terrain", ylabel=f"return over {EPISODE_SECONDS} s"
            )
            if axes.get_legend_handles_labels()[0]:
                axes.legend()
    return figure


def reward_terms(curves: dict[str, list[Curves]]) -> Figure:
    """Figure 4.2."""
    figure, panels = grid(2, 3, 3)
    for axes, term in zip(panels.flat, _TERMS, strict=True):
        for task, seeds in curves.items():
            plot_curves(axes, [in_phase(seed, f"reward/{term}", 1) for seed in seeds], task, _COLOURS[task])
        axes.set_title(term.replace("_", " "))
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=len(curves))
    return figure


def rollouts(robot: Robot, walks: dict[str, Walk]) -> Figure:
    """Figure 4.3."""
    figure, panels = grid(len(walks), 4, 1.9)
    joint = robot.joint_names.index("left_rear_coxa")
    for row, (task, walk) in zip(panels, walks.items(), strict=True):
        trace, second = walk.trace, round(1 / walk.step_time)
        shown = {
            "left rear coxa, rad": ([trace.angle[:, joint], trace.goal[:, joint]], ["angle", "target"]),
            "body velocity, m/s": (_body_velocity(walk).T, list("xyz")),
            "yaw rate, rad/s": ([trace.spin[:, 2]], []),
            "each foot's upward force, N (1 s mean)": (
                [smooth(f, second) for f in trace.foot_force[..., 2].T],
                [],
            ),
        }
        _fill_row(row, task, _times(walk), shown, row[0] is panels[0, 0])
    return figure


def screenshots(robot: Robot, walks: dict[str, Walk]) -> Figure:
    """Figure 4.4."""
    figure, panels = grid(len(walks), 4, 1.6)
    for row, (task, walk) in zip(panels, walks.items(), strict=True):
        trace = walk.trace
        with closing(Scene(robot, trace)) as scene:
            for number, axes in enumerate(row):
                column = min(round((3 + 0.12 * number) / walk.step_time), len(trace.position) - 1)
                scene.show(trace, column, cut=number == 0)
                axes.imshow(
                    scene.picture(joists.height_samples(trace)[column] if task.endswith("-p") else ())
                )
                axes.set(xticks=[], yticks=[], ylabel=task if number == 0 else "")
    return figure


def imu_readings(walks: dict[str, Walk]) -> Figure:
    """Figure 4.5."""
    figure, panels = grid(len(walks), 3, 1.9)
    for row, (task, walk) in zip(panels, walks.items(), strict=True):
        attitude = np.reshape([tick.attitude for tick in walk.ticks], (-1, 3))
        accel = np.reshape([tick.accel for tick in walk.ticks], (-1, 3))
        up = np.reshape([rotations.from_euler(*angles)[2] for angles in attitude], (-1, 3))
        shown = {
            "acceleration less gravity, m/s²": ((accel - GRAVITY * up).T, list("xyz")),
            "projected gravity": (-up.T, list("xyz")),
            "attitude, rad": (attitude.T, ["roll", "pitch", "yaw"]),
        }
        _fill_row(row, task, _tick_times(walk), shown, row[0] is panels[0, 0])
    return figure


def _fill_row(row: np.ndarray, task: str, times: np.ndarray, shown: dict, is_top: bool) -> None:
    early = times <= _SHOWN_SECONDS
    row[0].set_ylabel(task)
    for axes, (title, (series, labels)) in zip(row, shown.items(), strict=True):
        lines = axes.plot(times[early], np.transpose(series)[early], linewidth=0.8)
        if is_top:
            axes.set_title(title, fontsize=10)
            if labels:
                axes.legend(lines, labels, fontsize=8, ncols=3, loc="lower right")


def _times(walk: Walk) -> np.ndarray:
    return np.arange(len(walk.trace.position)) * walk.step_time


def _tick_times(walk: Walk) -> np.ndarray:
    return np.array([tick.time - walk.ticks[0].time for tick in walk.ticks])


def _body_velocity(walk: Walk) -> np.ndarray:
    return np.einsum("ti,tij->tj", walk.trace.velocity, rotations.from_quaternion(walk.trace.orientation))
