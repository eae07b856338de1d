"""The simulated body on the emulated devices' time line."""

from collections.abc import Callable

import numpy as np

from hal.mock.body import SimulatedBody


class World:
    """The body is stepped only when a device needs it to be up to date, and never past that moment."""

    def __init__(self, body: SimulatedBody, start: float) -> None:
        self.body = body
        self.time = start
        """The end of the last step."""
        self.after_step: list[Callable[[], None]] = []
        self._angles: np.ndarray | None = None

    def advance(self, until: float) -> None:
        while self.time + self.body.step_time <= until:
            self.body.step()
            self.time += self.body.step_time
            self._angles = None
            for callback in self.after_step:
                callback()

    def joint_angle(self, joint: int) -> float:
        if self._angles is None:
            self._angles = self.body.joint_angles()
        return float(self._angles[joint])
