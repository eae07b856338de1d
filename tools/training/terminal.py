"""A training run in a terminal: progress, time left and Ctrl-C."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from sim_training.run import Budget, Run

_SECONDS_BETWEEN_LINES = 10
_SHOWN = {
    "speed/steps_per_second": "{:,.0f} steps/s",
    "reward/total": "reward {:.2f}",
    "episode/joist_height": "joists {:.3f} m",
}


def train_with_progress(run: Run, budget: Budget) -> None:
    """If the user stops it, it saves the run and then raises KeyboardInterrupt."""
    console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True, quiet=not run.team.leads)
    stopped = False
    if run.steps and run.progress(budget) < 1:
        console.print(f"Carrying on from step {run.steps:,} in {run.folder}.")
    columns = BarColumn(16), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}")
    with (
        _ctrl_c_deferred() as stop,
        Progress(
            *columns, console=console, disable=not console.is_terminal or run.progress(budget) >= 1
        ) as progress,
        closing(run.train(budget)) as updates,
    ):
        bar = progress.add_task("", total=1)
        printed_at = time.monotonic()
        for figures in updates:
            shown = (text.format(figures[name]) for name, text in _SHOWN.items() if name in figures)
            line, done = ", ".join([f"{run.steps / 1e6:.1f}M steps", *shown]), min(run.progress(budget), 1)
            progress.update(bar, completed=done, description=line)
            # A log file gets lines in place of a bar.
            if not console.is_terminal and time.monotonic() - printed_at > _SECONDS_BETWEEN_LINES:
                printed_at = time.monotonic()
                console.print(f"{done:4.0%} {line}, {run.seconds * (1 / done - 1):.0f} s left")
            if stopped := any(run.team.gather(stop.is_set())):
                break
    if stopped:
        console.print(f"Stopped at step {run.steps:,}, and saved. The same command carries on.")
        raise KeyboardInterrupt


@contextmanager
def _ctrl_c_deferred() -> Iterator[threading.Event]:
    """A signal only sets the event, so that no checkpoint is taken in the middle of an update."""
    stop = threading.Event()
    before = {
        number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
