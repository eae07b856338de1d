"""The calibration file: how one robot differs from its description. docs/calibration.md has the format."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from hal.description import Robot, Wiring
from hal.errors import SkitterError
from hal.files import is_present, write_atomically
from hal.settings import Number, Settings, load_toml

FORMAT = 1
MAX_OFFSET_DEGREES = 35
MIN_SCALE, MAX_SCALE = 0.4, 2.5

Vector = tuple[Number, Number, Number]


class CalibrationError(SkitterError):
    pass


class JointCalibration(Settings):
    """angle = the description's angle at the centre tick + offset + sign * scale * the servo's turn."""

    servo: int = Field(strict=True)
    sign: Literal[1, -1]
    offset_degrees: Number | None = Field(default=None, ge=-MAX_OFFSET_DEGREES, le=MAX_OFFSET_DEGREES)
    """None until it is measured."""
    scale: Number = Field(default=1.0, ge=MIN_SCALE, le=MAX_SCALE)
    stored_trim_degrees: Number | None = Field(default=None, ge=-31, le=31)
    """What the servo itself added to each target when it was measured, in its own direction."""


class ImuCalibration(Settings):
    """In the chip's axes."""

    forward: Vector
    up: Vector
    gyro_bias_degrees: Vector

    @model_validator(mode="after")
    def _axes_are_square(self) -> ImuCalibration:
        axes = np.array([self.forward, self.up])
        if not np.allclose(axes @ axes.T, np.eye(2), atol=0.01):
            raise ValueError("forward and up must be unit vectors at right angles")
        return self

    def imu_to_body(self) -> np.ndarray:
        return np.array([self.forward, np.cross(self.up, self.forward), self.up])


class Calibration(Settings):
    format: Literal[1]
    robot: str
    reads_include_trim: bool = Field(default=False, strict=True)
    joints: dict[str, JointCalibration]
    """All of them. They are written last, so that a file that was cut short is noticed."""
    imu: ImuCalibration | None = None

    @model_validator(mode="before")
    @classmethod
    def _format_is_known(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("format", FORMAT) != FORMAT:
            raise ValueError(f"calibration format {data['format']!r}; this skitter reads format {FORMAT}")
        return data

    @classmethod
    def blank(cls, robot: Robot) -> Calibration:
        """That of a robot that is exactly as described."""
        joints = {name: JointCalibration(**dict(robot.settings.joints[name])) for name in robot.joint_names}
        return cls(format=1, robot=robot.name, joints=joints)

    def with_joints(self, joints: dict[str, JointCalibration]) -> Calibration:
        return self.model_copy(update={"joints": self.joints | joints})

    def unmeasured(self) -> list[str]:
        return [name for name, joint in self.joints.items() if joint.offset_degrees is None]

    def rewired(self, robot: Robot) -> Robot:
        """The description, with the servo ids and directions that this robot really has."""
        wiring = {name: Wiring(servo=joint.servo, sign=joint.sign) for name, joint in self.joints.items()}
        return replace(robot, settings=robot.settings.model_copy(update={"joints": wiring}))

    def text(self) -> str:
        lines = ["# Written by skitter calibrate; docs/calibration.md explains each key."]
        lines += _assignments(self.model_dump(exclude={"joints", "imu"}))
        if self.imu:
            lines += ["", "[imu]", *_assignments(self.imu.model_dump())]
        lines += ["", "[joints]"]
        for name, joint in self.joints.items():
            lines.append(f"{name} = {{ {', '.join(_assignments(joint.model_dump(exclude_none=True)))} }}")
        return "\n".join([*lines, ""])


def _assignments(values: dict[str, Any]) -> list[str]:
    return [f"{key} = {json.dumps(value)}" for key, value in values.items()]


def load_calibration(path: Path, robot: Robot) -> Calibration:
    """A blank one if there is no such file."""
    try:
        if not is_present(path):
            return Calibration.blank(robot)
        calibration = load_toml(Calibration, path)
    except OSError as error:
        raise _refusal(f"{path}: {error.strerror}") from None
    except SkitterError as error:
        raise _refusal(str(error)) from None
    if calibration.robot != robot.name:
        raise _refusal(f"{path}: made for the robot {calibration.robot!r}, not for {robot.name}")
    if odd := set(calibration.joints) ^ set(robot.joint_names):
        trouble = "is missing" if min(odd) in robot.joint_names else f"is no joint of the {robot.name}"
        raise _refusal(f"{path}: joints: {min(odd)!r} {trouble}")
    ids = [joint.servo for joint in calibration.joints.values()]
    for name, joint in calibration.joints.items():
        if joint.servo not in robot.servo_ids or ids.count(joint.servo) > 1:
            raise _refusal(f"{path}: {name}: servo {joint.servo} is another joint's too, or no joint's")
    return calibration


def save_calibration(calibration: Calibration, path: Path) -> None:
    write_atomically(path, calibration.text().encode())


def command_to_measure(names: list[str]) -> str:
    return " ".join(["skitter calibrate", *(f"--joint {name}" for name in names)])


def _refusal(cause: str) -> CalibrationError:
    return CalibrationError(f"{cause}; correct that file, or replace it with skitter calibrate")
