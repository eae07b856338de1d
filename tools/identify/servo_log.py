"""What a servo was told and what it did: skitter's own bench log, or a pendulum log of Rhoban's BAM."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat

from hal.documents import parse_json, read_limited
from hal.errors import SkitterError
from hal.settings import Settings, validate
from sim_training.physics.engine import GRAVITY

WINDOW, LEAD_IN = 1.0, 0.3
"""Seconds. A long log is fitted in windows, side by side, each of which starts a little early."""
MAX_SECONDS = 120

Angle = Annotated[float, Field(ge=-20, le=20)]
Time = Annotated[float, Field(ge=0, le=5)]


class Trial(Settings):
    """One joint, from rest. docs/identify.md explains each field."""

    joint: str
    inertia: NonNegativeFloat
    gravity: tuple[float, float]
    target: Angle
    angle: Angle
    moves: list[tuple[Time, Angle, Time]] = Field(min_length=1)
    readings: list[tuple[Time, Angle]] = Field(min_length=1)


class ServoLog(Settings):
    format: Literal[1] = 1
    robot: str | None = None
    """None for a servo that is in none of our robots."""
    volts: PositiveFloat | None = None
    source: str = ""
    trials: list[Trial] = Field(min_length=1)


class _Entry(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    timestamp: float
    goal_position: Angle
    position: Angle
    torque_enable: bool = True


class _PendulumLog(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    mass: NonNegativeFloat
    length: NonNegativeFloat
    motor: str = "a servo"
    entries: list[_Entry] = Field(min_length=2)


def read_log(path: Path) -> ServoLog:
    try:
        data = parse_json(read_limited(path, "JSON"), path)
    except ValueError as error:
        raise SkitterError(
            f"{path}: not a servo log, which is JSON ({error}); see docs/identify.md"
        ) from None
    if isinstance(data, dict) and "entries" in data:
        return _from_pendulum(validate(_PendulumLog, data, path), path)
    return validate(ServoLog, data, path)


def _from_pendulum(log: _PendulumLog, path: Path) -> ServoLog:
    if not all(entry.torque_enable for entry in log.entries):
        raise SkitterError(f"{path}: the servo is switched off for part of it; only driven motion is fitted")
    times, goals, angles = np.array([(e.timestamp, e.goal_position, e.position) for e in log.entries]).T
    if (np.diff(times) <= 0).any() or np.ptp(times) > MAX_SECONDS:
        raise SkitterError(f"{path}: timestamps must rise, in seconds, and span at most {MAX_SECONDS}")
    trials = []
    for start, end in pairwise(np.arange(times[0], times[-1] + 2 * WINDOW, WINDOW)):
        played = np.flatnonzero((times >= start - LEAD_IN) & (times < end))
        if scored := [index for index in played if times[index] >= start]:
            first = played[0]
            trials.append(
                Trial(
                    joint=log.motor,
                    inertia=log.mass * log.length**2,
                    gravity=(-log.mass * GRAVITY * log.length, 0),
                    target=goals[first],
                    angle=angles[first],
                    moves=[(times[index] - times[first], goals[index], 0) for index in played],
                    readings=[(times[index] - times[first], angles[index]) for index in scored],
                )
            )
    return ServoLog(source=f"{log.motor} with a {log.mass:g} kg pendulum", trials=trials)
