"""Many trials, on all cores, summed up."""

import math
import multiprocessing
import signal
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from controller.scheduler import Scheduler
from hal.boards import choose_board
from hal.errors import SkitterError
from policies.policy import Policy
from tools.cores import core_count
from tools.evaluation.measures import Measures, measure
from tools.evaluation.trial import Conditions, run_trial

LOAD_ENGINE = "mujoco"
"""PyBullet's motors have no back-EMF, and `lanes` is what the policy trained in."""
LOAD_TRIALS = 5
"""How many trials are repeated there when another engine is the judge."""

OnProgress = Callable[[int, int], None]
"""Hears how many trials are done, and how many there are."""


@dataclass(frozen=True)
class Scorecard:
    """Simulated figures; docs/evaluation.md defines each."""

    policy: str
    course: str
    engine: str
    command: tuple[float, float, float]
    trials: int
    joists: float
    worst: float
    first_s: float | None
    distance: float
    drift: float
    velocity: tuple[float, ...]
    speed_error: float
    tilt: float
    falls: int
    load: float
    airborne: float
    body_contact: float
    leg_contact: float
    foot_impulse: float
    foot_lift: float
    clamps: int
    each_trial: list[Measures]

    def as_json(self) -> dict[str, object]:
        return {"simulated": True, **asdict(self)}


def evaluate(
    policy: Policy,
    conditions: Conditions,
    trials: int,
    seed: int,
    on_progress: OnProgress = lambda done, total: None,
) -> Scorecard:
    jobs = [(conditions, number) for number in range(trials)]
    if conditions.engine != LOAD_ENGINE:
        jobs += [
            (replace(conditions, engine=LOAD_ENGINE), number) for number in range(min(trials, LOAD_TRIALS))
        ]
    results = measure_trials(policy, jobs, seed, on_progress)
    return summarise(policy.name, conditions, results[:trials], results[trials:] or results)


def measure_trials(
    policy: Policy, jobs: list[tuple[Conditions, int]], seed: int, on_progress: OnProgress
) -> list[Measures]:
    """A job is conditions and a trial's number. Refusals come before any trial."""
    scheduler = Scheduler(policy.robot, policy, simulated=True)
    for conditions, _ in jobs:
        choose_board(policy.robot.name, conditions.board)
        if objection := scheduler.objection(conditions.command):
            raise SkitterError(objection)

    # A forked child would inherit the OpenMP threads of torch or Numba, and hang.
    spawn, ignore_ctrl_c = multiprocessing.get_context("spawn"), (signal.SIGINT, signal.SIG_IGN)
    pool = ProcessPoolExecutor(min(core_count(), len(jobs)), spawn, signal.signal, ignore_ctrl_c)
    with ExitStack() as stack:
        # Training may replace the file meanwhile, and every trial must judge the policy that was loaded.
        copy = Path(stack.enter_context(TemporaryDirectory()), policy.path.name)
        copy.write_bytes(policy.content)
        stack.callback(pool.shutdown, cancel_futures=True)
        futures = [pool.submit(measure_trial, copy, *job, seed) for job in jobs]
        for done, future in enumerate(as_completed(futures), start=1):
            future.result()
            on_progress(done, len(jobs))
    return [future.result() for future in futures]


def measure_trial(path: Path, conditions: Conditions, number: int, seed: int) -> Measures:
    policy = Policy(path)
    return measure(run_trial(policy, conditions, seed, number), policy, conditions.command)


def summarise(
    name: str, conditions: Conditions, results: list[Measures], for_load: list[Measures]
) -> Scorecard:
    def every(figure: str) -> list:
        return [getattr(result, figure) for result in results]

    def median(figure: str) -> float:
        return float(np.median(every(figure)))

    # A trial that crossed nothing counts as slowest, not as absent.
    first = float(np.median([math.inf if time is None else time for time in every("first_s")]))
    errors = np.subtract(every("velocity"), conditions.command)[:, :2]
    return Scorecard(
        policy=name,
        course=conditions.course.name,
        engine=conditions.engine,
        command=conditions.command,
        trials=len(results),
        joists=median("joists"),
        worst=min(every("joists" if conditions.course.has_joists else "distance")),
        first_s=first if math.isfinite(first) else None,
        distance=median("distance"),
        drift=median("drift"),
        velocity=tuple(np.median(every("velocity"), axis=0).tolist()),
        speed_error=float(np.median(np.linalg.norm(errors, axis=1))),
        tilt=median("tilt"),
        falls=sum(fall is not None for fall in every("fall")),
        load=float(np.median([result.load for result in for_load])),
        airborne=median("airborne"),
        body_contact=median("body_contact"),
        leg_contact=max(every("leg_contact")),
        foot_impulse=max(every("foot_impulse")),
        foot_lift=median("foot_lift"),
        clamps=sum(every("clamps")),
        each_trial=results,
    )
