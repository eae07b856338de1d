"""The result of `skitter identify`: spans that replace the robot's own in training and evaluation."""

import sys
from pathlib import Path
from typing import Literal

from pydantic import field_validator

from hal.description import ServoFigures, Span, load_robot
from hal.errors import SkitterError
from hal.settings import Settings, load_toml
from policies.policy import Policy
from tools.identify.demand import demand_warnings

# Far wider than any servo: they catch a slip of the unit.
BOUNDS = {
    "delay": (0, 0.25),
    "speed_share": (0.02, 12),
    "torque_share": (0.02, 12),
    "gain": (0.01, 1000),
    "rotor_inertia": (1e-6, 1),
    "dry_friction": (0, 2),
    "backlash": (0, 0.2),
    "ramp_from_measured": (0, 1),
    "trim": (-0.3, 0.3),
}


class ServoFile(Settings):
    format: Literal[1]
    robot: str
    servo: dict[str, Span]
    """Some of `ServoFigures`."""

    @field_validator("format", mode="before")
    @classmethod
    def _known_format(cls, number: object) -> object:
        if isinstance(number, int) and number > 1:
            raise ValueError(f"this skitter reads format 1, not {number!r}; upgrade it")
        return number

    @field_validator("servo")
    @classmethod
    def _within_bounds(cls, spans: dict[str, Span]) -> dict[str, Span]:
        for name, (low, high) in spans.items():
            if name not in BOUNDS:
                raise ValueError(f"unknown key {name!r}; use {', '.join(BOUNDS)}")
            if low < BOUNDS[name][0] or high > BOUNDS[name][1]:
                raise ValueError("{} must lie from {:g} to {:g}, in SI units".format(name, *BOUNDS[name]))
        return spans


def read_servo_file(path: Path, robot: str) -> ServoFile:
    found = load_toml(ServoFile, path)
    if found.robot != robot:
        raise SkitterError(f"{path}: robot: the file is for {found.robot!r}, not for {robot!r}")
    return found


def owners_servos(path: Path | None, policy: Policy) -> ServoFigures | None:
    """What a trial of this policy draws from. It warns if the policy asks too much of them."""
    if path is None:
        return None
    servos = policy.robot.settings.servo.model_copy(update=read_servo_file(path, policy.robot.name).servo)
    for warning in demand_warnings(policy, servos):
        print(warning, file=sys.stderr)
    return servos


def as_assignments(path: Path, task_name: str, chosen: str | None = None) -> list[str]:
    """As settings of the task, they are kept in its checkpoint and its policy's metadata like any other."""
    from sim_training.tasks.catalogue import find_task

    task = find_task(task_name)
    if not (robot := task.robot_name) or not hasattr(task, "env"):
        raise SkitterError(f"{task_name} is not trained on a simulated robot, so it takes no --servos")
    spans = read_servo_file(path, load_robot(chosen or robot).name).servo
    return [f"env.world.servo.{name}={list(span)}" for name, span in spans.items()]
