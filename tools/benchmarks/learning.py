"""Time training as `skitter train` runs it, its export, and the Gymnasium wrapper."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import skitter
from hal.errors import SkitterError
from sim_training.run import Budget, Run
from sim_training.tasks.catalogue import TASKS
from sim_training.tasks.walking import WalkingEnv
from tools.benchmarks.measuring import Row, peak_megabytes, repeat, speed

_EXPORTED = ("joists", "pf-rt-p", "gmbc-sac-fast", "tripod")
"""One of each kind of network."""
_SAC_UNDER_WAY = ("sac.warm_up=1", "sac.head_start=0")


@contextmanager
def _new_run(task: str, engine: str, assignments: Sequence[str]) -> Iterator[Run]:
    with tempfile.TemporaryDirectory() as folder:
        yield Run(Path(folder), task, engine, assignments=assignments)


@contextmanager
def _environment_seconds() -> Iterator[list[float]]:
    """Each step's. Whatever else an update spends is the learner's."""
    step, taken = WalkingEnv.step, []

    def timed(*arguments: Any) -> Any:
        began = time.perf_counter()
        result = step(*arguments)
        taken.append(time.perf_counter() - began)
        return result

    WalkingEnv.step = timed  # type: ignore[method-assign, assignment]
    try:
        yield taken
    finally:
        WalkingEnv.step = step  # type: ignore[method-assign]


def time_training(
    task: str, engine: str, assignments: Sequence[str], seconds: float, distil: bool = False
) -> Row:
    """Steps a second with learning, curves and resets, after a first update that warms everything up."""
    under_way = _SAC_UNDER_WAY * hasattr(skitter.find_task(task), "sac")
    with _new_run(task, engine, [*under_way, *assignments]) as run:
        if not run.learner.steps_per_update:
            raise SkitterError(f"{task} learns nothing, so there is no training to time")
        run.steps = 10**15 * distil  # The student's turn comes at the end of the budget.
        with closing(run.train(Budget(steps=run.steps + 10**12))) as updates:
            next(updates)
            with _environment_seconds() as outside:
                count, took, cpu_seconds = repeat(lambda: next(updates), seconds)
        share = {"outside_learner": sum(outside) / took} if outside else {}
        return speed(count * run.learner.steps_per_update, took, cpu_seconds) | share


def time_every_task(seconds: float) -> list[Row]:
    rows = []
    for name, task in TASKS.items():
        if task.default_steps:
            rows.append({"case": name} | time_training(name, "lanes", (), seconds))
        if getattr(task, "student", None):
            rows.append({"case": f"{name}, student"} | time_training(name, "lanes", (), seconds, distil=True))
    return rows


def time_size(robots: int, seconds: float) -> Row:
    return time_training("joists", "lanes", [f"env.robots={robots}"], seconds) | {
        "megabytes": peak_megabytes()
    }


def time_exports() -> list[Row]:
    """The first also pays for loading the exporter, as the end of any run does."""
    rows = []
    for task in _EXPORTED:
        with _new_run(task, "lanes", ()) as run:
            _, seconds, cpu_seconds = repeat(run.export, 0)
        rows.append({"case": task, "seconds": seconds, "cpu_seconds": cpu_seconds})
    return rows


def time_gymnasium(robots: int, seconds: float) -> Row:
    with closing(skitter.make_vec("joists", robots)) as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        actions = [env.action_space.sample() for _ in range(3)]
        env.step(actions[0])

        def three_steps() -> None:
            for action in actions:
                env.step(action)

        count, *times = repeat(three_steps, seconds)
    return speed(count * len(actions) * robots, *times) | {"megabytes": peak_megabytes()}
