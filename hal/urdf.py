"""Read a trunk with three-joint legs from a URDF. It needs no simulator, so it also runs on the robot."""

from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from hal import rotations
from hal.documents import parse_xml
from hal.errors import SkitterError


@dataclass(frozen=True, eq=False)
class Inertia:
    mass: float
    centre: np.ndarray
    tensor: np.ndarray
    """About the centre of mass, in the link's axes."""

    def principal(self) -> tuple[np.ndarray, np.ndarray]:
        """The principal moments, rising, and the rotation whose columns are their axes."""
        moments, axes = np.linalg.eigh(self.tensor)
        return moments, axes * np.sign(np.linalg.det(axes))


def combined(parts: Sequence[Inertia]) -> Inertia:
    """Of parts that are fixed together, and are given in one frame."""
    mass = sum(part.mass for part in parts)
    centre = np.average([part.centre for part in parts], axis=0, weights=[part.mass for part in parts])
    tensor = np.zeros((3, 3))
    for part in parts:
        lever = part.centre - centre
        tensor += part.tensor + part.mass * (lever @ lever * np.eye(3) - np.outer(lever, lever))
    return Inertia(mass, centre, tensor)


@dataclass(frozen=True, eq=False)
class Trunk:
    inertia: Inertia
    size: np.ndarray
    """The edges of its box, which is centred on the body frame."""


@dataclass(frozen=True, eq=False)
class Link:
    """A revolute joint and the capsule that it moves."""

    joint: str
    origin: np.ndarray
    rotation: np.ndarray
    """With `origin`, the joint's frame in its parent's, at angle zero."""
    axis: np.ndarray
    lower: float
    upper: float
    stall_torque: float
    top_speed: float
    inertia: Inertia
    end: np.ndarray
    """The capsule runs from the joint to here: the next joint, or the centre of the foot."""
    radius: float


Leg = tuple[Link, Link, Link]


def parse_urdf(text: str, source: object) -> tuple[Trunk, tuple[Leg, ...]]:
    """`source` says where the text came from."""
    try:
        return _read_robot(parse_xml(text, source))
    except ValueError as error:
        raise SkitterError(f"{source}: {error}") from None


def _read_robot(robot: Element) -> tuple[Trunk, tuple[Leg, ...]]:
    links = {link.get("name"): link for link in robot.findall("link")}
    joints = robot.findall("joint")

    def moved_by(joint: Element) -> Element:
        name = child(joint, "child").get("link")
        if name not in links:
            raise ValueError(f"joint {joint.get('name')!r} moves {name!r}, which is not a link")
        return links[name]

    def joints_on(link: Element) -> list[Element]:
        return [joint for joint in joints if child(joint, "parent").get("link") == link.get("name")]

    def read_leg(hip: Element) -> Leg:
        chain = [hip]
        while len(chain) <= 3 and (following := joints_on(moved_by(chain[-1]))):
            chain += following
        if [joint.get("type") for joint in chain] != ["revolute"] * 3:
            raise ValueError(f"the leg at {hip.get('name')!r} is not a chain of three revolute joints")
        ends = [*chain[1:], child(moved_by(chain[2]), "collision/geometry/sphere/../..")]
        first, second, third = (_read_link(j, moved_by(j), end) for j, end in zip(chain, ends, strict=True))
        return first, second, third

    roots = [link for link in links.values() if link not in map(moved_by, joints)]
    if len(roots) != 1:
        raise ValueError(f"expected one root link, found {len(roots)}")
    trunk = Trunk(read_inertia(roots[0]), numbers(roots[0], "collision/geometry/box", "size", 3))
    return trunk, tuple(read_leg(hip) for hip in joints_on(roots[0]))


def _read_link(joint: Element, link: Element, end: Element) -> Link:
    axis = numbers(joint, "axis", "xyz", 3)
    limits = (_number(joint, "limit", name) for name in ("lower", "upper", "effort", "velocity"))
    lower, upper, effort, velocity = limits
    return Link(
        joint.get("name", ""),
        *frame(joint),
        axis=axis / np.linalg.norm(axis),
        lower=lower,
        upper=upper,
        stall_torque=effort,
        top_speed=velocity,
        inertia=read_inertia(link),
        end=frame(end)[0],
        radius=_number(link, "collision/geometry/cylinder", "radius"),
    )


def read_inertia(link: Element) -> Inertia:
    centre, axes = frame(child(link, "inertial"))
    names = [["ixx", "ixy", "ixz"], ["ixy", "iyy", "iyz"], ["ixz", "iyz", "izz"]]
    tensor = np.array([[_number(link, "inertial/inertia", name) for name in row] for row in names])
    return Inertia(_number(link, "inertial/mass", "value"), centre, axes @ tensor @ axes.T)


def frame(element: Element) -> tuple[np.ndarray, np.ndarray]:
    xyz, rpy = (
        np.zeros(3) if element.find(f"origin[@{name}]") is None else numbers(element, "origin", name, 3)
        for name in ("xyz", "rpy")
    )
    return xyz, rotations.from_euler(*rpy)


def child(element: Element, path: str) -> Element:
    found = element.find(path)
    if found is None:
        raise ValueError(f"{element.tag} {element.get('name')!r} has no {path.rstrip('./')}")
    return found


def numbers(element: Element, path: str, attribute: str, count: int) -> np.ndarray:
    words = child(element, path).get(attribute, "").split()
    try:
        values = np.array(words, float)
    except ValueError:
        values = np.empty(0)
    if len(values) != count or not np.isfinite(values).all():
        raise ValueError(f"{element.tag} {element.get('name')!r}: {path} {attribute} needs {count} number(s)")
    return values


def _number(element: Element, path: str, attribute: str) -> float:
    return float(numbers(element, path, attribute, 1)[0])
