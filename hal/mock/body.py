"""What the emulated devices need of a simulated robot."""

from typing import Protocol, runtime_checkable

import numpy as np


class SimulatedBody(Protocol):
    """One robot in a world. Joints are indexed in the description's order; all units are SI.

    The body models what happens inside and beyond a servo: its own delay, the ramp, trim error and
    the mechanics. The wire's delay is the emulated bus's to add.
    """

    step_time: float
    """Seconds that each `step` advances."""

    def step(self) -> None: ...

    def move(self, joint: int, angle: float, duration: float, delay: float) -> None:
        """The servo hears a move `delay` seconds after the end of the last step. That switches it on."""

    def release(self, joint: int) -> None:
        """The servo goes limp, and forgets any move that it has not started."""

    def set_supply(self, volts: float) -> None: ...

    def joint_angles(self) -> np.ndarray:
        """As the servos' own sensors read them."""

    def joint_loads(self) -> np.ndarray:
        """The torque that heats each servo in the last step, as a signed share of its stall torque."""

    def inertial(self) -> tuple[np.ndarray, np.ndarray]:
        """The true angular velocity and specific force over the last step, in the body frame."""

    def heights(self) -> np.ndarray:
        """The policy input of that name."""


@runtime_checkable
class HandledBody(SimulatedBody, Protocol):
    """One that the owner's hand can move."""

    def place(self, joint: int, angle: float) -> None:
        """Turn a limp joint."""

    def turn(self, rate: tuple[float, float, float], seconds: float) -> None:
        """Turn the trunk at this angular velocity, in its own frame, for that long and one more step."""
