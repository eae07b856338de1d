"""A training run's checkpoint file."""

import os
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch

from hal.errors import SkitterError

FORMAT = 1


def save_checkpoint(path: Path, contents: dict[str, Any]) -> None:
    """A crash or a power cut leaves either the old checkpoint or the new one."""
    draft = path.with_name(f"{path.name}.new")
    with draft.open("wb") as file:
        torch.save({"format": FORMAT, **contents}, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def load_checkpoint(path: Path) -> dict[str, Any]:
    try:
        contents = torch.load(path, weights_only=True)
        found = contents["format"]
    except Exception as error:  # torch.load's errors share no narrower base class.
        raise SkitterError(
            f"{path}: damaged or not a checkpoint ({type(error).__name__}); use another --out"
        ) from None
    if found != FORMAT:
        raise SkitterError(f"{path}: checkpoint format {found!r}; this skitter reads format {FORMAT}")
    return contents


def upgraded(settings: dict[str, Any]) -> dict[str, Any]:
    """Saved settings in today's names and units."""
    settings = deepcopy(settings)
    env, pace = settings.get("env") or {}, settings.get("gait", {}).get("pace")
    curriculum, rewards = env.get("curriculum"), env.get("rewards", {})
    # A curriculum with no `sizes` has its thresholds in m/s.
    if curriculum and "sizes" not in curriculum and pace:
        curriculum |= {name: round(curriculum[name] / pace, 2) for name in ("promote_at", "demote_at")}
    if "braked_load" in rewards:
        rewards["needless_load"] = rewards.get("needless_load", 0) + rewards.pop("braked_load")
    return settings


def differences(saved: Any, wanted: Any, key: str = "") -> Iterator[str]:
    """Each setting that is not what it was, as `key was X, not Y`."""
    if isinstance(saved, dict) and isinstance(wanted, dict):
        for name in saved | wanted:
            yield from differences(saved.get(name), wanted.get(name), f"{key}.{name}".lstrip("."))
    elif saved != wanted:
        yield f"{key} was {saved!r}, not {wanted!r}"
