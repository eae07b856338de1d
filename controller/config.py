"""The config file of `skitter run`. Every key has a default, so an empty file is valid."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from controller.protocol import home_expanded, user_folder
from hal.boards import BOARDS, choose_board
from hal.description import robot_names
from hal.errors import SkitterError
from hal.files import is_present
from hal.settings import Number, Settings, load_toml, validate

SERVICE_CONFIG = Path("/etc/skitter/config.toml")
SERVICE_STATE = Path("/var/lib/skitter")


def _one_of(names: list[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in names:
            raise ValueError(f"{name!r} is unknown; choose from {', '.join(names)}")
        return name

    return AfterValidator(check)


def _not_blank(value: Any) -> Any:
    if isinstance(value, str) and not value.strip():
        raise ValueError("it is empty; leave the key out to get the default")
    return value


Place = Annotated[Path, BeforeValidator(_not_blank), AfterValidator(home_expanded)]
Axis = Literal["+x", "-x", "+y", "-y", "+z", "-z"]


class PortsConfig(Settings):
    serial: Place = Path("/dev/ttyAMA0")
    i2c: Place = Path("/dev/i2c-1")
    proxy: Place = Path("/tmp/esp32-proxy.socket")
    turnaround_ms: Number = Field(default=0.0, ge=-0.4, le=1)
    """Added to the wait between sending a request to a servo and listening for its reply."""


class ImuConfig(Settings):
    """Which of the chip's axes point forward and up, on a robot whose calibration does not say."""

    forward: Axis | None = None
    up: Axis = "+z"

    @model_validator(mode="after")
    def _axes_differ(self) -> ImuConfig:
        if self.forward and self.forward[1] == self.up[1]:
            raise ValueError(f"forward ({self.forward}) and up ({self.up}) must be different axes")
        if not self.forward and self.up != "+z":
            raise ValueError("give forward as well as up")
        return self

    def imu_to_body(self) -> np.ndarray | None:
        if self.forward is None:
            return None
        forward, up = (np.eye(3)["xyz".index(a[1])] * int(f"{a[0]}1") for a in (self.forward, self.up))
        return np.array([forward, np.cross(up, forward), up])


class SafetyConfig(Settings):
    """The bounds keep a slip of the unit, or of a finger, from switching a protection off."""

    tilt_degrees: Number = Field(default=50.0, ge=10, le=90)
    fall_degrees: Number = Field(default=60.0, ge=20, le=90)
    servo_hot_celsius: Number = Field(default=70.0, ge=45, le=80)
    stall_seconds: Number = Field(default=1.5, ge=0.5, le=5)
    sit_after_seconds: Number = Field(default=60.0, ge=1, le=3600)

    @model_validator(mode="after")
    def _tilt_comes_first(self) -> SafetyConfig:
        if self.tilt_degrees > self.fall_degrees:
            raise ValueError(f"tilt_degrees ({self.tilt_degrees:g}) must not exceed fall_degrees")
        return self


class RecorderConfig(Settings):
    folder: Place | None = None
    max_megabytes: Number = Field(default=200.0, gt=0)


class Config(Settings):
    robot: Annotated[str, _one_of(robot_names())] = "spiderpi"
    policy: Annotated[str, BeforeValidator(_not_blank)] | None = None
    """A shipped policy's name, or a file. None is the installed one, or the robot's default."""
    board: Annotated[str, _one_of(list(BOARDS))] | None = None
    """None is whichever is found on the ports, and in a simulation the robot's first."""
    socket: Place | None = None
    state_folder: Place | None = None
    """Holds the calibration and the installed policies."""
    ports: PortsConfig = PortsConfig()
    imu: ImuConfig = ImuConfig()
    safety: SafetyConfig = SafetyConfig()
    recorder: RecorderConfig = RecorderConfig()

    @model_validator(mode="after")
    def _board_fits(self) -> Config:
        try:
            choose_board(self.robot, self.board)
        except SkitterError as error:
            raise ValueError(error) from None
        return self

    @property
    def state(self) -> Path:
        """Once the service is installed, its owner's commands share its folder."""
        if named := self.state_folder or os.environ.get("STATE_DIRECTORY"):
            return Path(named)
        return SERVICE_STATE if SERVICE_STATE.is_dir() else user_folder()

    @property
    def calibration_file(self) -> Path:
        return self.state / "calibration.toml"


def load_config(path: Path) -> Config:
    """Relative paths start at the file's folder, since a service has no working directory of note."""
    config, here = load_toml(Config, path), path.parent
    folder = config.recorder.folder
    ports = {key: here / value for key, value in config.ports if isinstance(value, Path)}
    is_file = config.policy and Path(config.policy).suffix
    return config.model_copy(
        update={
            "policy": str(here / home_expanded(config.policy or "")) if is_file else config.policy,
            "socket": config.socket and here / config.socket,
            "state_folder": config.state_folder and here / config.state_folder,
            "ports": config.ports.model_copy(update=ports),
            "recorder": config.recorder.model_copy(update={"folder": folder and here / folder}),
        }
    )


def read_config(path: Path | None, **options: str | None) -> Config:
    """Options that were given win over the file. Without one, the service's is used if it fits them."""
    config = load_config(path) if path else Config()
    if not path and is_present(SERVICE_CONFIG):
        installed = load_config(SERVICE_CONFIG)
        config = installed if options.get("robot") in (None, installed.robot) else config
    given = {key: value for key, value in options.items() if value is not None}
    return validate(Config, config.model_dump() | given, "options")
