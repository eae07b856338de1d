"""The owner's hand, for tests of what asks them to pose or tilt the robot."""

from collections.abc import Callable

import numpy as np

from hal.errors import SkitterError
from hal.mock.body import HandledBody
from hal.mock.chain import ServoChain
from hal.mock.world import World


class Hand:
    """It acts on the true robot, whatever the servos and the IMU make of that."""

    def __init__(self, world: World, servos: ServoChain, sync: Callable[[], None]) -> None:
        self._world, self._servos, self._sync = world, servos, sync

    def place(self, joint: int, angle: float) -> None:
        """Turn a limp joint to this angle, and keep it there until its servo is next driven."""
        body = self._body()
        if self._servos.holding[joint]:
            raise SkitterError(f"joint {joint} is holding; forcing it would strip its gears")
        body.place(joint, angle)

    def pose(self, angles: np.ndarray) -> None:
        for joint, angle in enumerate(angles.tolist()):
            self.place(joint, angle)

    def tilt(self, about: tuple[float, float, float], seconds: float = 1.0) -> None:
        """Start to turn the trunk by this rotation vector, in its own frame. Lifting the front is -y."""
        x, y, z = (angle / seconds for angle in about)
        body = self._body()
        body.turn((x, y, z), seconds - body.step_time)

    def _body(self) -> HandledBody:
        self._sync()
        if not isinstance(body := self._world.body, HandledBody):
            raise SkitterError("only a robot on a stand, or one without physics, can be moved by hand")
        return body
