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
    timed_moves: bool = True
    """Whether a servo spreads a move over the time that it is given. If not, it heads straight there."""
    max_target_speed: PositiveFloat
    """rad/s. Divided by the rate, it is the most that a target may change in a tick."""
    physics_step: PositiveFloat
    payload: Span
    """kg, in a standard trial."""
    thigh_stretch: Span
    """How long the middle link of each leg may really be, as a share of the URDF's."""
    rise_delays: tuple[Share, Share, Share] = (0.0, 0.0, 0.0)
    """The share of a rise for which each joint of a leg waits. In sitting it finishes that much sooner."""
    linkage: Span | None = None
    """Set if each leg's third servo sits at the hip and drives the knee through a parallel linkage.

    That servo's angle is then the sum of the URDF's second and third, and this is its span.
    """
    servo: ServoFigures
    battery: Battery
    joints: dict[str, Wiring]
    poses: dict[str, tuple[float, float, float]]
    """The three angles of every leg."""


@dataclass(frozen=True, eq=False)
class Robot:
    """Joint vectors hold the servos' angles, in the URDF's order: leg by leg, from the hip outward."""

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
        return self._limits[:, 0].copy()

    @cached_property
    def upper(self) -> np.ndarray:
        return self._limits[:, 1].copy()

    @cached_property
    def _limits(self) -> np.ndarray:
        limits = np.array([(link.lower, link.upper) for link in self.links])
        if self.settings.linkage:
            limits[2::3] = self.settings.linkage
        return limits

    @cached_property
    def knee_limits(self) -> np.ndarray:
        """The lower and the upper limit of each leg's third joint, as the URDF measures it: (2, legs)."""
        return np.array([(leg[2].lower, leg[2].upper) for leg in self.legs]).T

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

    def link_angles(self, angles: np.ndarray) -> np.ndarray:
        """Each link's angle to its parent, as the URDF has them, from the servos'. Also for speeds."""
        if not self.settings.linkage:
            return angles
        relative = np.array(angles)
        relative[..., 2::3] -= relative[..., 1::3]
        return relative

    def confine(self, angles: np.ndarray) -> np.ndarray:
        """Bring angles within their limits. A linkage adds one: the knee's, between two servos."""
        angles = angles.clip(self.lower, self.upper)
        if self.settings.linkage:
            thighs, (folded, straight) = angles[..., 1::3], self.knee_limits
            angles[..., 2::3] = angles[..., 2::3].clip(thighs + folded, thighs + straight)
        return angles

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
    if settings.linkage and not all(
        np.allclose(shank.rotation @ shank.axis, thigh.axis) for _, thigh, shank in robot.legs
    ):
        raise SkitterError(f"{path}: linkage: each leg's second and third joints must have the same axis")
    for name in dict.fromkeys(["stand", "sit", *settings.poses]):
        if name not in settings.poses:
            raise SkitterError(f"{path}: poses: {name!r} is missing")
        if (robot.confine(robot.pose(name)) != robot.pose(name)).any():
            raise SkitterError(f"{path}: poses.{name}: outside the joint limits")
    return robot
