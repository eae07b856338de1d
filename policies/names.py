"""What policies are called, and where the shipped ones are. Clients import this without onnxruntime."""

from pathlib import Path

SHIPPED_FOLDER = Path(__file__).parent
TRAINED_NAME = "policy"
"""What every training run calls its file, so it tells none from another."""


def policy_name(path: Path) -> str:
    """Its file's, or for a training run's policy.onnx, its folder's."""
    folder = path.parent.resolve().name
    return folder if path.stem == TRAINED_NAME and folder and folder.isprintable() else path.stem


def shipped_policies(robot_name: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((SHIPPED_FOLDER / robot_name).glob("*.onnx"))}
