"""Whoever handles the robot: a person at a terminal, or a stand-in that poses an emulated one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hal.clock import Clock
from hal.mock import Emulation
from tools.rig.owner import Terminal

Lean = tuple[float, float, float]
"""A rotation vector from level."""
TURN_SECONDS = 0.5


@dataclass(frozen=True)
class Request:
    """The fields beside `text` say the same in numbers."""

    text: str
    joint: int | None = None
    angle: float = 0.0
    lean: Lean | None = None


class Owner(Protocol):
    def say(self, text: str) -> None: ...

    def do(self, request: Request) -> None:
        """Return once it is done."""

    def agrees(self, question: str) -> bool: ...


class Person(Terminal):
    def do(self, request: Request) -> None:
        self.ask(f"{request.text} [Enter]")

    def agrees(self, question: str) -> bool:
        while (answer := self.ask(f"{question} [y/n]")) not in ("y", "yes", "n", "no"):
            pass
        return answer.startswith("y")


class StandIn:
    """It does as it is asked, and agrees to everything. `slip` is the most by which its poses miss, rad."""

    def __init__(
        self, emulation: Emulation, clock: Clock, say: Callable[[str], None], slip: float = 0.0, seed: int = 0
    ) -> None:
        self._emulation, self._clock, self._say, self._slip = emulation, clock, say, slip
        self._random = np.random.default_rng(seed)
        self._lean: Lean = (0, 0, 0)

    def say(self, text: str) -> None:
        self._say(text)

    def do(self, request: Request) -> None:
        self.say(f"{request.text} [Enter]")
        hand = self._emulation.hand
        if request.joint is not None:
            hand.pose(self._emulation.joint_angles())  # So that the others do not swing.
            hand.place(request.joint, request.angle + self._random.uniform(-1, 1) * self._slip)
        if request.lean is not None:
            x, y, z = self._lean
            for turn in ((-x, -y, -z), request.lean):
                if math.hypot(*turn):
                    hand.tilt(turn, TURN_SECONDS)
                    self._clock.sleep(TURN_SECONDS + 0.1)
            self._lean = request.lean

    def agrees(self, question: str) -> bool:
        self.say(f"{question} [y/n] y")
        return True
