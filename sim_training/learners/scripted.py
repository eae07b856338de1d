"""The learner of a gait that has nothing to learn."""

from pathlib import Path
from typing import Any

from torch import nn

from sim_training.export import export_policy
from sim_training.gaits.gait import Gait
from sim_training.learners.learner import POLICY_FILE
from sim_training.networks import Network


class Scripted:
    steps_per_update = 0

    def __init__(self, gait: Gait) -> None:
        self._gait = gait

    def update(self, progress: float) -> dict[str, float]:
        return {}

    def export(self, folder: Path, training: dict[str, Any]) -> list[Path]:
        return [export_policy(self._gait, Network(nn.Identity()), folder / POLICY_FILE, training)]

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """It has no state."""
