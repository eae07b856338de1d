"""Many training runs and their scores in one folder. Whatever is already there is not done again."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError
from rich.console import Console
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from policies.policy import Policy
from sim_training.run import Budget, Run
from tools.evaluation.display import evaluate_with_progress
from tools.evaluation.scorecard import Scorecard
from tools.evaluation.trial import Conditions
from tools.training.terminal import train_with_progress

Curves = dict[str, np.ndarray]
"""By name, (points, 2): steps and value."""

_SCORECARD = TypeAdapter(Scorecard)


@dataclass(frozen=True)
class Study:
    folder: Path
    seeds: int = 1
    budget: float = 1.0
    """As a share of each task's default steps."""
    minutes: float | None = None
    """For each run, in place of `budget`."""
    trials: int = 20
    assignments: Sequence[str] = ()
    """Changes of settings, for the runs that train a robot."""

    def describe(self) -> str:
        budget = f"{self.minutes:g} minutes" if self.minutes else f"{self.budget:g} times its default steps"
        return (
            f"Our figures are all simulated. Each task was trained with {self.seeds} seed(s) for {budget}, "
            f"and each policy scored over {self.trials} trials through the real controller and drivers."
        )

    def train(self, task: str, label: str | None = None, assignments: Sequence[str] = ()) -> list[Path]:
        """Returns each seed's folder, with its results written. Ctrl-C leaves the study ready to carry on."""
        folders = [self.folder / (label or task) / f"seed-{seed}" for seed in range(self.seeds)]
        for seed, folder in enumerate(folders):
            Console(stderr=True).print(f"Training {label or task}, seed {seed}", highlight=False)
            run = Run(folder, task, seed=seed, assignments=assignments)
            steps = math.ceil(self.budget * run.task.default_steps)
            train_with_progress(run, Budget(seconds=60 * self.minutes) if self.minutes else Budget(steps))
            # Exporting takes seconds, so a finished run is marked with the step at which it was done.
            mark = folder / f"exported-{run.steps}"
            if not mark.exists():
                run.export()
                mark.touch()
        return folders

    def score(self, path: Path, conditions: Conditions) -> Scorecard:
        policy = Policy(path)
        key = hashlib.sha256(f"{policy.sha256} {conditions} {self.trials}".encode()).hexdigest()[:16]
        kept = self.folder / "scores" / f"{key}.json"
        try:
            return _SCORECARD.validate_json(kept.read_bytes())
        except FileNotFoundError, ValidationError:
            Console(stderr=True).print(
                f"Scoring {path} on {conditions.course.name}", highlight=False, markup=False
            )
            card = evaluate_with_progress(policy, conditions, self.trials, seed=0)
            kept.parent.mkdir(exist_ok=True)
            kept.write_bytes(_SCORECARD.dump_json(card))
            return card


def read_curves(folder: Path) -> Curves:
    events = EventAccumulator(str(folder), {"scalars": 0}).Reload()
    return {
        name: np.array([(point.step, point.value) for point in events.Scalars(name)])
        for name in events.Tags()["scalars"]
    }


def over_seeds(values: Sequence[float | None], style: str) -> str:
    """Each seed's figure: with so few, a mean would hide more than it shows."""
    return ", ".join("none" if value is None else format(value, style) for value in values)
