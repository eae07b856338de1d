"""A robot, described once: geometry and limits in a URDF, everything else in the TOML beside it."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat

from hal.documents import read_urdf_text
from hal.errors import SkitterError
from hal.settings import Settings, load_toml
from hal.urdf import Inertia, Leg, Link, Trunk, combined, parse_urdf

ROBOTS_FOLDER = Path(__file__).parent / "robots"


def _rising(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError("give the lower end first")
    return span


def _one_word(name: str) -> str:
    if name[:1] in ("", "-") or not f"_{name}".replace("-", "_").isidentifier():
        raise ValueError(f"{name!r} must be one word, of letters, digits, - and _")
    return name


Span = Annotated[tuple[float, float], AfterValidator(_rising)]
Share = Annotated[float, Field(ge=0, lt=1)]
Triple = tuple[float, float, float]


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


class Payload(Settings):
    """A load that is fixed to the trunk."""

    mass: NonNegativeFloat = 0.0
    position: Triple = (0.0, 0.0, 0.0)
    """Forward, leftward and upward of the middle of the trunk's box."""


class RobotSettings(Settings):
    name: Annotated[str, AfterValidator(_one_word)]
    urdf: str
    default_policy: str = ""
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
    joints: dict[str, Wiring] = Field(default_factory=dict)
    """If it is left out, the servos are numbered from 1 in the URDF's order."""
    poses: dict[str, Triple | tuple[Triple, ...]]
    """The three angles of every leg, or three for each."""


class Description(Settings):
    """Both files of a user's own robot. Its policies and checkpoints carry them, so they need no others."""

    settings: RobotSettings
    urdf: str


@dataclass(frozen=True, eq=False)
class Robot:
    """Joint vectors hold the servos' angles, in the URDF's order: leg by leg, from the hip outward."""

    settings: RobotSettings
    trunk: Trunk
    legs: tuple[Leg, ...]
    description: Description | None = None
    """None for a robot that skitter ships."""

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
        return np.broadcast_to(self.settings.poses[name], (len(self.legs), 3)).flatten()

    def carrying(self, payload: Payload) -> Robot:
        if not payload.mass:
            return self
        if np.linalg.norm(payload.position) > 2 * self.trunk.size.max():
            raise SkitterError(f"a payload at {payload.position} is far from {self.name}; give it in metres")
        load = Inertia(payload.mass, np.array(payload.position), np.zeros((3, 3)))
        return replace(self, trunk=replace(self.trunk, inertia=combined([self.trunk.inertia, load])))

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


def load_robot(source: str) -> Robot:
    """A shipped robot by its name, or the user's own by its folder or its robot.toml."""
    if source in robot_names():
        return _shipped_robot(source)
    path = Path(source, "robot.toml") if Path(source).is_dir() else Path(source)
    if path.suffix.lower() in (".urdf", ".xacro"):
        raise SkitterError(f"{source} has to be imported first, with skitter robot import")
    if not path.is_file():
        raise SkitterError(
            f"unknown robot {source!r}; choose from {', '.join(robot_names())}, "
            "or give a folder that skitter robot import wrote"
        )
    robot = read_robot(path)
    if robot.description is None:
        raise SkitterError(f"{path}: name: {robot.name!r} is a shipped robot's; give yours another")
    return robot


@cache
def _shipped_robot(name: str) -> Robot:
    return read_robot(ROBOTS_FOLDER / name / "robot.toml")


def read_robot(path: Path) -> Robot:
    settings = load_toml(RobotSettings, path)
    text = read_urdf_text(path.parent / settings.urdf)
    return build_robot(Description(settings=settings, urdf=text), path)


def build_robot(description: Description, path: Path) -> Robot:
    """`path` is the file that held the settings."""
    settings = description.settings
    trunk, legs = parse_urdf(description.urdf, path.parent / settings.urdf)
    if not settings.joints:
        names = (link.joint for leg in legs for link in leg)
        numbered = {name: Wiring(servo=number, sign=1) for number, name in enumerate(names, start=1)}
        settings = settings.model_copy(update={"joints": numbered})
    robot = Robot(settings, trunk, legs, None if settings.name in robot_names() else description)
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
        if np.shape(settings.poses[name])[:-1] not in ((), (len(legs),)):
            raise SkitterError(
                f"{path}: poses.{name}: give three angles, or three for each of {len(legs)} legs"
            )
        if (robot.confine(robot.pose(name)) != robot.pose(name)).any():
            raise SkitterError(f"{path}: poses.{name}: outside the joint limits")
    return robot
