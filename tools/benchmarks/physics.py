"""Time the engines side by side: the same robot, ground, step, random actions and cores."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

import numpy as np

from hal.description import load_robot
from sim_training.physics import make_engine
from sim_training.worlds import NO_JOISTS, THESIS_ROUGHNESS, JoistSpans, draw_joists, draw_world, trial_spans
from tools.cores import core_count

_ACTION_NOISE = 0.3
_SETTLING_TICKS = 5
# Robots start among the joists, so that they keep hitting them.
_JOISTS = JoistSpans(first=(0.15, 0.3), angle=(-0.3, 0.3))
_GROUNDS = {"spiderpi": (_JOISTS, 0.0), "minipupper2": (NO_JOISTS, THESIS_ROUGHNESS)}
_PYBULLET_ROBOTS = 4  # for each core; it steps them one at a time, so more are no faster


def control_steps_per_second(robot_name: str, robots: int, seconds: float) -> dict[str, float]:
    cores = core_count()
    rates = {name: _time_engine(name, robot_name, robots, seconds) for name in ("lanes", "mujoco")}
    # PyBullet has no threads, so it gets a process on each core.
    with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool:
        runs = [
            pool.submit(_time_engine, "pybullet", robot_name, min(robots, _PYBULLET_ROBOTS), seconds)
            for _ in range(cores)
        ]
        return rates | {"pybullet": sum(run.result() for run in runs)}


def _time_engine(name: str, robot_name: str, robots: int, seconds: float) -> float:
    robot, rng, ids = load_robot(robot_name), np.random.default_rng(0), np.arange(robots)
    pose, period, (joists, roughness) = (
        robot.pose("stand"),
        1 / min(robot.settings.rates_hz),
        _GROUNDS[robot_name],
    )
    # Laid out as the table is, so that no engine is timed on a transpose.
    noise = rng.normal(0, _ACTION_NOISE, (37, len(pose), robots)).swapaxes(1, 2)
    targets = robot.confine(pose + noise).astype(np.float32)
    with closing(make_engine(name, robot, robots, robot.settings.physics_step)) as engine:
        draw_world(engine.table, ids, trial_spans(robot, roughness), rng)
        draw_joists(engine.table, ids, joists, rng)
        engine.reset(ids, pose)

        def tick(number: int) -> None:
            engine.move(targets[number % len(targets)], 0.0, period * robot.settings.timed_moves)
            engine.step(round(period / engine.step_time))

        for number in range(-_SETTLING_TICKS, 0):
            tick(number)
        began, ticks = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - began) < seconds:
            tick(ticks)
            ticks += 1
    return ticks * robots / elapsed
