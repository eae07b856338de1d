"""Time the engines side by side: the same robot, ground, step, random actions and cores."""

import itertools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

import numpy as np

from hal.description import load_robot, robot_names
from hal.errors import SkitterError
from sim_training.physics import make_engine
from sim_training.worlds import NO_JOISTS, THESIS_ROUGHNESS, JoistSpans, draw_joists, draw_world, trial_spans
from tools.benchmarks.measuring import Row, peak_megabytes, repeat, speed
from tools.cores import core_count

_ACTION_NOISE = 0.3
_DISTINCT_TICKS = 37
_SETTLING_TICKS = 5
# Robots start among the joists, so that they keep hitting them.
_JOISTS = JoistSpans(first=(0.15, 0.3), angle=(-0.3, 0.3))
_GROUNDS = {"flat": (NO_JOISTS, 0.0), "joists": (_JOISTS, 0.0), "rough": (NO_JOISTS, THESIS_ROUGHNESS)}
_PYBULLET_ROBOTS = 4  # for each core; it steps them one at a time, so more are no faster
_SURVEY_ROBOTS = {"lanes": 1000, "mujoco": 32, "pybullet": 1}


def control_steps_per_second(robot: str, ground: str | None, robots: int, seconds: float) -> dict[str, float]:
    cores, ground = core_count(), ground or ("joists" if robot == "spiderpi" else "rough")
    if ground not in _GROUNDS:
        raise SkitterError(f"unknown ground {ground!r}; choose from {', '.join(_GROUNDS)}")
    rates = {
        name: time_engine(name, robot, ground, robots, seconds)["steps_per_second"]
        for name in ("lanes", "mujoco")
    }
    # PyBullet has no threads, so it gets a process on each core.
    with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool:
        runs = [
            pool.submit(time_engine, "pybullet", robot, ground, min(robots, _PYBULLET_ROBOTS), seconds)
            for _ in range(cores)
        ]
        return rates | {"pybullet": sum(run.result()["steps_per_second"] for run in runs)}


def survey(seconds: float) -> list[Row]:
    """Every robot on every ground in every engine, in one process."""
    return [
        {"case": f"{robot}, {ground}, {engine}", "robots": count}
        | time_engine(engine, robot, ground, count, seconds)
        for robot, ground, (engine, count) in itertools.product(
            robot_names(), _GROUNDS, _SURVEY_ROBOTS.items()
        )
    ]


def time_size(robots: int, seconds: float) -> Row:
    return time_engine("lanes", "spiderpi", "joists", robots, seconds) | {"megabytes": peak_megabytes()}


def time_engine(name: str, robot_name: str, ground: str, robots: int, seconds: float) -> Row:
    robot, rng, ids = load_robot(robot_name), np.random.default_rng(0), np.arange(robots)
    pose, period, (joists, roughness) = (
        robot.pose("stand"),
        1 / min(robot.settings.rates_hz),
        _GROUNDS[ground],
    )
    # Laid out as the table is, so that no engine is timed on a transpose.
    noise = (rng.normal(0, _ACTION_NOISE, (len(pose), robots)).T for _ in range(_DISTINCT_TICKS))
    targets = itertools.cycle([robot.confine(pose + part).astype(np.float32, order="F") for part in noise])
    with closing(make_engine(name, robot, robots, robot.settings.physics_step)) as engine:
        draw_world(engine.table, ids, trial_spans(robot, roughness), rng)
        draw_joists(engine.table, ids, joists, rng)
        engine.reset(ids, pose)

        def tick() -> None:
            engine.move(next(targets), 0.0, period * robot.settings.timed_moves)
            engine.step(round(period / engine.step_time))

        for _ in range(_SETTLING_TICKS):
            tick()
        ticks, *times = repeat(tick, seconds)
    return speed(ticks * robots, *times)
