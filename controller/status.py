"""What the controller tells those around it: its status, a record of each tick, and refusals."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

import numpy as np

from hal.errors import SkitterError
from policies.metadata import Command, CommandLimits
from policies.policy import Policy


class State(StrEnum):
    LIMP = "limp"
    RISING = "rising"
    STANDING = "standing"
    WALKING = "walking"
    SITTING = "sitting"
    FAULT = "fault"


class Refused(SkitterError):
    """The controller declined a request, and nothing changed."""


@dataclass(frozen=True, slots=True)
class Status:
    state: State
    robot: str
    policy: str
    rate_hz: float
    command_limits: CommandLimits
    command: Command
    attitude: tuple[float, float, float]
    battery_volts: float | None
    hottest_joint: str | None
    hottest_celsius: float | None
    fault: str | None
    """Why the fault is latched, until it is reset."""
    last_stop: str | None
    """Why the robot last stopped walking."""
    warnings: tuple[str, ...]
    ticks: int
    missed_ticks: int
    lateness: float
    """Seconds by which the last tick started late."""
    clamps: int
    """Ticks on which the safety layer had to limit a target."""
    dry_run: bool


@dataclass(frozen=True, slots=True)
class Inference:
    """One call of a policy: enough to repeat it."""

    policy: Policy
    sensors: dict[str, np.ndarray]
    state: np.ndarray
    targets: np.ndarray


@dataclass(frozen=True, slots=True)
class Tick:
    """Nothing in it is changed afterwards, so an observer may keep it or hand it to a thread."""

    time: float
    state: State
    command: Command
    attitude: np.ndarray
    gyro: np.ndarray
    accel: np.ndarray
    inference: Inference | None
    written: np.ndarray | None
    """The targets that went to the servos, after blending and clamping."""
    servo_readings: tuple[tuple[str, str, float], ...]
    """Joint name, quantity (such as `angle` or `volts`) and value, for each read that came back."""
    battery_volts: float | None
    lateness: float
    events: tuple[str, ...]
    """State changes, stops, faults and warnings since the tick before, in plain words."""


class Observer(Protocol):
    def __call__(self, tick: Tick, /) -> None:
        """Called on the loop at the end of every tick, in every state. It must not block."""
