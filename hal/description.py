"""A robot, described once: geometry and limits in a URDF, everything else in the TOML beside it."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, PositiveFloat

from hal.errors import SkitterError
from hal.settings import Settings, load_toml
from hal.urdf import Leg, Link, Trunk, read_urdf

ROBOTS_FOLDER = Path(__file__).parent / "robots"


def _rising(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError("give the lower end first")
    return span


Span = Annotated[tuple[float, float], AfterValidator(_rising)]
Share = Annotated[float, Field(ge=0, lt=1)]


class ServoFigures(Settings):
    """What the servo's true figures may be. Training and evaluation draw from these spans."""

    torque_share: Span
    """Of the URDF's effort, at the rated voltage."""
    speed_share: Span
    """Of the URDF's velocity, at the rated voltage."""
    gain: Span
    """N m per rad of error."""
    rotor_inertia: Span
    """kg m2, at the horn."""
    dry_friction: Span
    """N m."""
    backlash: Span
    """Half the dead band, rad."""
    delay: Span
    """Seconds from hearing a move to starting it."""
    ramp_from_measured: Span
    """A new ramp starts at the old set point (0) or at the measured angle (1)."""
    trim: Span
    """Error of the joint's zero, rad."""


class Battery(Settings):
    """Pack voltages at rest."""

    full: PositiveFloat
    rated: PositiveFloat
    low: PositiveFloat
    empty: PositiveFloat


class Wiring(Settings):
    servo: int
    sign: Literal[1, -1]
    """Whether the servo's count rises or falls as the joint's angle rises."""


class RobotSettings(Settings):
    name: str
    urdf: str
    default_policy: str
    rates_hz: tuple[PositiveFloat, ...]
    """The policy rates that its bus can serve."""
    move_wire_time: float
    """Seconds of bus that each servo's move takes. Moves go out in the order of servo ids."""
    max_target_speed: PositiveFloat
    """rad/s. Divided by the rate, it is the most that a target may change in a tick."""
    physics_step: PositiveFloat
    payload: Span
    """kg, in a standard trial."""
    thigh_stretch: Span
    """How long the middle link of each leg may really be, as a share of the URDF's."""
    rise_delays: tuple[Share, Share, Share] = (0.0, 0.0, 0.0)
    """The share of a rise for which each joint of a leg waits. In sitting it finishes that much sooner."""
    servo: ServoFigures
    battery: Battery
    joints: dict[str, Wiring]
    poses: dict[str, tuple[float, float, float]]
    """The three angles of every leg."""


@dataclass(frozen=True, eq=False)
class Robot:
    """Joint vectors are in the URDF's order: leg by leg, from the hip outward."""

    settings: RobotSettings
    trunk: Trunk
    legs: tuple[Leg, ...]

    @property
    def name(self) -> str:
        return self.settings.name

    @cached_property
    def links(self) -> tuple[Link, ...]:
        return tuple(link for leg in self.legs for link in leg)

    @cached_property
    def joint_names(self) -> tuple[str, ...]:
        return tuple(link.joint for link in self.links)

    @cached_property
    def lower(self) -> np.ndarray:
        return np.array([link.lower for link in self.links])

    @cached_property
    def upper(self) -> np.ndarray:
        return np.array([link.upper for link in self.links])

    @cached_property
    def servo_ids(self) -> tuple[int, ...]:
        return tuple(self.settings.joints[name].servo for name in self.joint_names)

    @cached_property
    def signs(self) -> np.ndarray:
        return np.array([self.settings.joints[name].sign for name in self.joint_names])

    @cached_property
    def mass(self) -> float:
        return self.trunk.inertia.mass + sum(link.inertia.mass for link in self.links)

    def pose(self, name: str) -> np.ndarray:
        return np.tile(self.settings.poses[name], len(self.legs))

    def max_step(self, rate_hz: float) -> float:
        """The most that a joint's target may change in one tick, rad."""
        return self.settings.max_target_speed / rate_hz


def robot_names() -> list[str]:
    return sorted(path.parent.name for path in ROBOTS_FOLDER.glob("*/robot.toml"))


@cache
def load_robot(name: str) -> Robot:
    if name not in robot_names():
        raise SkitterError(f"unknown robot {name!r}; choose from {', '.join(robot_names())}")
    return read_robot(ROBOTS_FOLDER / name / "robot.toml")


def read_robot(path: Path) -> Robot:
    settings = load_toml(RobotSettings, path)
    robot = Robot(settings, *read_urdf(path.parent / settings.urdf))
    if odd := set(robot.joint_names) ^ set(settings.joints):
        raise SkitterError(f"{path}: joints: {min(odd)!r} must be both here and in {settings.urdf}")
    if len(set(robot.servo_ids)) < len(robot.servo_ids):
        raise SkitterError(f"{path}: joints: two joints share a servo id")
    for name in dict.fromkeys(["stand", "sit", *settings.poses]):
        if name not in settings.poses:
            raise SkitterError(f"{path}: poses: {name!r} is missing")
        if (robot.pose(name) < robot.lower).any() or (robot.pose(name) > robot.upper).any():
            raise SkitterError(f"{path}: poses.{name}: outside the joint limits")
    return robot
