"""What the user tells an import, and what it tells them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hal.errors import SkitterError

_NAMES_SHOWN = 4


@dataclass(frozen=True)
class Supplied:
    """What a URDF lacks or has wrong. `skitter robot import --help` explains each."""

    torque: tuple[float, ...] | None = None
    speed: tuple[float, ...] | None = None
    mass: float | None = None
    foot: tuple[float, ...] | None = None
    meshes: Path | None = None
    locks: dict[str, float] = field(default_factory=dict)
    forward: str = "+x"
    up: str = "+z"

    def to_body(self) -> np.ndarray:
        """The rotation from the root link's axes to forward, left and up."""
        if self.forward[1] == self.up[1]:
            raise SkitterError(f"--forward ({self.forward}) and --up ({self.up}) must be different axes")
        forward, up = (np.eye(3)["xyz".index(a[1])] * int(f"{a[0]}1") for a in (self.forward, self.up))
        return np.array([forward, np.cross(up, forward), up])


@dataclass
class Findings:
    notes: list[str] = field(default_factory=list)
    """What was repaired or estimated."""
    needs: list[str] = field(default_factory=list)
    """What cannot be guessed. Each says how to supply it."""


def some(names: Iterable[str]) -> str:
    """The first few, and how many more there are."""
    unique = list(dict.fromkeys(names))
    more = len(unique) - _NAMES_SHOWN
    return ", ".join(unique[:_NAMES_SHOWN]) + f" and {more} more" * (more > 0)
