"""A training run: a folder that holds its checkpoint, its curves and in the end its policy."""

import fcntl
import math
import os
import subprocess
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch.utils.tensorboard import SummaryWriter

from hal.description import load_robot
from hal.documents import read_toml
from hal.errors import SkitterError
from hal.settings import changed, override, validate
from sim_training.checkpoint import differences, load_checkpoint, save_checkpoint, upgraded
from sim_training.fine_tuning import Donor
from sim_training.learners.learner import POLICY_FILE
from sim_training.physics import engine_class
from sim_training.plugins import Plugin, keep_copies, refuse_other_plugins
from sim_training.tasks.catalogue import find_task
from sim_training.team import ALONE, Team

_SECONDS_BETWEEN_CHECKPOINTS = 30


@dataclass(frozen=True)
class Budget:
    """For the whole run, however often it is resumed."""

    steps: float = math.inf
    seconds: float = math.inf


class Run:
    """Carries on from the folder's checkpoint if it has one. Unstated choices are then the checkpoint's."""

    def __init__(
        self,
        folder: Path,
        task_name: str,
        engine: str | None = None,
        seed: int | None = None,
        assignments: Sequence[str] = (),
        robot: str | None = None,
        settings_file: Path | None = None,
        plugins: Sequence[Plugin] = (),
        donor: Donor | None = None,
        team: Team = ALONE,
    ) -> None:
        self.folder, self.team = folder, team
        self._checkpoint_path = folder / "checkpoint.pt"
        saved = team.from_leader(self._load)
        earlier = saved.get("identity", {})
        self._plugins = plugins
        refuse_other_plugins(earlier.get("plugins", {}), plugins, folder)
        base = find_task(task_name)
        if earlier.get("task") == task_name:
            base = validate(type(base), upgraded(earlier["settings"]), self._checkpoint_path)
        elif donor:
            base = donor.adapt(task_name, base)
        task = base.for_robot(load_robot(robot)) if robot else base
        if donor and not saved:
            task = donor.soften(task)
        if settings_file:
            task = changed(task, read_toml(settings_file), settings_file)
        self.task = override(task, assignments)
        self.identity: dict[str, Any] = {
            "task": task_name,
            "engine": engine or earlier.get("engine", "lanes"),
            "seed": earlier.get("seed", 0) if seed is None else seed,
            "processes": team.size,
            "settings": self.task.model_dump(mode="json"),
            "plugins": {plugin.name: plugin.digest for plugin in plugins},
            "from": donor.policy.sha256[:16] if donor else earlier.get("from"),
        }
        team.agree_on(self.identity)
        engine_class(self.identity["engine"])
        # A setting that is newer than the checkpoint has its default, and is no difference.
        known = {"plugins": {}, "processes": 1} | earlier | {"settings": base.model_dump(mode="json")}
        if saved and (difference := next(differences(known, self.identity), None)):
            raise SkitterError(f"{folder} holds another run ({difference}); use another --out")
        if not saved and team.from_leader((folder / POLICY_FILE).exists):
            raise SkitterError(
                f"{folder} holds a policy, and no checkpoint to carry on from; use another --out"
            )

        own_seed = team.own_seed(self.identity["seed"])
        torch.manual_seed(own_seed)
        make_learner = partial(self.task.make_learner, self.identity["engine"], own_seed)
        self.learner = make_learner()
        self.steps: int = saved.get("steps", 0)
        self.seconds: float = saved.get("seconds", 0.0)
        self._commit = saved["commit"] if saved else _commit()
        if saved:
            self.learner.load_state_dict(team.own_part(saved)["learner"])
            torch.set_rng_state(team.own_part(saved)["torch_rng"])
        elif donor:
            donor.start(self.learner, self.task, self.identity["engine"])
        self.learner = team.enlist(self.learner, self.identity["engine"], make_learner)

    def progress(self, budget: Budget) -> float:
        """The share of the budget that is spent."""
        if not (self.learner.steps_per_update and budget.steps):
            return 1.0
        return max(self.steps / budget.steps, self.seconds / budget.seconds)

    def train(self, budget: Budget) -> Generator[dict[str, float]]:
        """Yields each update's figures. Closing it early loses nothing."""
        self.team.agree_on(vars(budget))
        with ExitStack() as stack:
            self.team.from_leader(lambda: stack.enter_context(self._own_folder()))
            curves = None
            if self.team.leads:
                curves = stack.enter_context(SummaryWriter(str(self.folder), purge_step=self.steps + 1))
                keep_copies(self._plugins, self.folder)
            if self.progress(budget) < 1:
                self._commit = _commit()
            self._save()
            saved_at = self.seconds
            while self.progress(budget) < 1:
                began = time.monotonic()
                figures = self.learner.update(self.progress(budget))
                figures, took = self.team.pool(figures, time.monotonic() - began)
                if not all(map(math.isfinite, figures.values())):
                    raise SkitterError(
                        f"learning diverged at step {self.steps}; the last checkpoint is sound"
                    )
                steps = self.learner.steps_per_update * self.team.size
                self.steps += steps
                self.seconds += took
                figures["speed/steps_per_second"] = steps / took
                if curves:
                    for name, value in figures.items():
                        curves.add_scalar(name, value, self.steps)
                if self.seconds - saved_at > _SECONDS_BETWEEN_CHECKPOINTS or self.progress(budget) >= 1:
                    self._save()
                    saved_at = self.seconds
                try:
                    yield figures
                except GeneratorExit:
                    self._save()
                    raise

    def export(self) -> list[Path]:
        """The main file comes first."""
        training = {"steps": self.steps, "commit": self._commit, "skitter": version("skitter")}
        return self.learner.export(self.folder, self.identity | training)

    def _load(self) -> dict[str, Any]:
        return load_checkpoint(self._checkpoint_path) if self._checkpoint_path.exists() else {}

    def _save(self) -> None:
        about = {
            "identity": self.identity,
            "commit": self._commit,
            "steps": self.steps,
            "seconds": self.seconds,
        }
        state = self.team.collect({"learner": self.learner.state_dict(), "torch_rng": torch.get_rng_state()})
        if self.team.leads:
            save_checkpoint(self._checkpoint_path, about | state)

    @contextmanager
    def _own_folder(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        handle = os.open(self.folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SkitterError(f"another run is training in {self.folder}; use another --out") from None
            yield
        finally:
            os.close(handle)


def _commit() -> str | None:
    """Of skitter's own checkout, if it is running from one."""
    root = Path(__file__).parents[1]
    if not (root / ".git").exists():
        return None
    described = subprocess.run(
        ["git", "describe", "--always", "--dirty"], cwd=root, capture_output=True, text=True
    )
    return described.stdout.strip() or None
