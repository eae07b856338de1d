"""What a training run needs of a learning algorithm."""

from pathlib import Path
from typing import Any, Protocol

POLICY_FILE = "policy.onnx"


class Learner(Protocol):
    """One that can use a GPU and several processes also has a true attribute `scales`."""

    steps_per_update: int
    """Control steps, over all robots."""

    def update(self, progress: float) -> dict[str, float]:
        """Learn a little, `progress` of the way through the budget. Returns figures for the curves."""

    def export(self, folder: Path, training: dict[str, Any]) -> list[Path]:
        """Write what it has learned, and return the files, the main one first."""

    def state_dict(self) -> dict[str, Any]:
        """All that it takes to carry on exactly, the environment included."""

    def load_state_dict(self, saved: dict[str, Any]) -> None: ...
