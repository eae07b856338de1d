"""The safety layer: the only holder of the handle that writes to servos."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from controller.motions import approach
from hal.description import Robot
from hal.devices import Query, Reading, Servos

ROUNDING = 1e-4
"""rad. A policy that applies the limits itself, in float32, may pass them by this much."""


class SafetyLayer:
    """Targets pass only between `arm` and `release`, and only within the angle and step limits.

    Calls on the loop decide what is written; the function that `exchange` returns writes it.
    """

    def __init__(self, robot: Robot, servos: Servos, dry_run: bool = False) -> None:
        self._robot, self._servos, self._dry_run = robot, servos, dry_run
        self.targets: np.ndarray | None = None
        """The last that passed. None while limp."""
        self.clamps = 0
        self._joints: Sequence[int] | None = None
        self._move: tuple[np.ndarray, float] | None = None
        self._released = False

    def arm(self, measured: np.ndarray, joints: Sequence[int] | None = None) -> np.ndarray:
        """Allow moves of these joints, or of all. They start from the nearest pose within limits."""
        self.targets = self._robot.confine(measured)
        self._joints, self._released = joints, False
        return self.targets

    def move(self, wanted: np.ndarray, duration: float, max_step: float) -> np.ndarray:
        """Queue a move, and return its targets after clamping."""
        if self.targets is None:
            raise RuntimeError("a move while limp would switch the servos on")
        if not math.isfinite(sum(wanted.tolist())):  # Quicker than numpy, for so few.
            raise ValueError("a joint target is not a number")
        # The last targets were within the limits, so confining these cannot lengthen a step.
        self.targets = self._robot.confine(approach(self.targets, wanted, max_step))
        self.clamps += max(np.abs(self.targets - wanted).tolist()) > ROUNDING
        self._move = self.targets, duration
        return self.targets

    def release(self) -> None:
        """Go limp, and say so again in every exchange: packets get lost, and a servo that cools resumes."""
        self.targets, self._move, self._released = None, None, True

    def exchange(self, queries: Sequence[Query], deadline: float) -> Callable[[], list[Reading]]:
        """This tick's use of the bus. It holds no reference to what a later request may change."""
        move, self._move = self._move, None
        write: Callable[[], None] | None = None
        if not self._dry_run and move:
            write = partial(self._servos.move, *move, self._joints)
        elif not self._dry_run and self._released:
            write = self._servos.release

        def run() -> list[Reading]:
            if write:
                write()
            return self._servos.read(queries, deadline)

        return run
