"""Read any URDF into rigid bodies, all in one frame and with every joint at angle zero."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from hal import rotations
from hal.documents import parse_xml, read_limited
from hal.errors import SkitterError
from hal.urdf import Inertia, child, frame, numbers, read_inertia
from tools.importing.request import Supplied, some

_XACRO = "is a xacro that has not been expanded; run xacro FILE > robot.urdf, and import that"


@dataclass(frozen=True, eq=False)
class Part:
    """A link of the file."""

    element: Element
    position: np.ndarray
    rotation: np.ndarray

    @property
    def name(self) -> str:
        return self.element.get("name", "")

    def inertia(self) -> Inertia | None:
        if self.element.find("inertial/mass") is None:
            return None
        if self.element.find("inertial/inertia") is None:
            mass = float(numbers(self.element, "inertial/mass", "value", 1)[0])
            own = Inertia(mass, frame(child(self.element, "inertial"))[0], np.zeros((3, 3)))
        else:
            own = read_inertia(self.element)
        turn = self.rotation
        return Inertia(own.mass, self.position + turn @ own.centre, turn @ own.tensor @ turn.T)


@dataclass(frozen=True, eq=False)
class Body:
    """Links that are fixed together, and the joint that moves them. The root has an empty one."""

    joint: Element
    axis: np.ndarray
    parts: list[Part] = field(default_factory=list)
    children: list[Body] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.joint.get("name", "")

    @property
    def position(self) -> np.ndarray:
        return self.parts[0].position

    def limit(self, name: str) -> float:
        """Zero if the file gives none."""
        given = self.joint.find(f"limit[@{name}]") is not None
        return float(numbers(self.joint, "limit", name, 1)[0]) if given else 0.0

    def family(self) -> Iterator[Body]:
        """Itself and all that it carries."""
        yield self
        for body in self.children:
            yield from body.family()


def read_source(path: Path, supplied: Supplied) -> tuple[str, Body]:
    """The robot's name, and its root. Like all of this package, it raises ValueError for a faulty file."""
    content = read_limited(path, "URDF")
    try:
        robot = parse_xml(content, path)
    except ValueError:
        if b"<xacro:" in content:
            raise SkitterError(f"{path} {_XACRO}") from None
        raise
    if _is_xacro(robot):
        raise SkitterError(f"{path} {_XACRO}")
    for element in robot.iter():
        element.tag = element.tag.rpartition("}")[2]  # ROS ignores namespaces.
    if robot.tag != "robot" or robot.find("link") is None:
        raise ValueError(f"not a URDF: it has no <robot> with links, but <{robot.tag}>")
    return robot.get("name") or path.stem, _assemble(robot, supplied)


def _is_xacro(robot: Element) -> bool:
    tags = ("xacro}" in element.tag for element in robot.iter())
    expressions = ("${" in text for part in robot.iterfind("joint/*") for text in part.attrib.values())
    return any(tags) or any(expressions)


def _assemble(robot: Element, supplied: Supplied) -> Body:
    links, joints = {link.get("name"): link for link in robot.findall("link")}, robot.findall("joint")
    names = [joint.get("name", "") for joint in joints]
    parents, moved = ([child(joint, end).get("link", "") for joint in joints] for end in ("parent", "child"))
    for trouble, culprits in (
        ("joints name links that it does not have", [name for name in parents + moved if name not in links]),
        ("joints share a name", [name for name in names if names.count(name) > 1]),
        ("links hang from two joints, in a closed loop", [name for name in moved if moved.count(name) > 1]),
        ("--lock names joints that it does not have", [name for name in supplied.locks if name not in names]),
    ):
        if culprits:
            raise ValueError(f"{trouble}: {some(culprits)}")
    roots = {name for name in parents if name not in moved}
    if len(roots) != 1:
        raise ValueError(f"its joints must join its links into one tree, but it has {len(roots)} roots")

    def add(body: Body, part: Part) -> None:
        body.parts.append(part)
        for joint, name, parent, link in zip(joints, names, parents, moved, strict=True):
            if parent != part.name:
                continue
            offset, turn = frame(joint)
            position, rotation = part.position + part.rotation @ offset, part.rotation @ turn
            if joint.get("type") in ("fixed", "floating", "planar"):
                add(body, Part(links[link], position, rotation))
            elif name not in supplied.locks:
                body.children.append(Body(joint, rotation @ _axis(joint)))
                add(body.children[-1], Part(links[link], position, rotation))
            elif joint.get("type") == "prismatic":
                add(
                    body,
                    Part(links[link], position + rotation @ _axis(joint) * supplied.locks[name], rotation),
                )
            else:
                held = rotations.from_quaternion(rotations.turn(_axis(joint), supplied.locks[name]))
                add(body, Part(links[link], position, rotation @ held))

    root = Body(Element("joint"), np.zeros(3))
    add(root, Part(links[roots.pop()], np.zeros(3), supplied.to_body()))
    return root


def _axis(joint: Element) -> np.ndarray:
    axis = np.eye(3)[0] if joint.find("axis") is None else numbers(joint, "axis", "xyz", 3)
    if not axis.any():
        raise ValueError(f"joint {joint.get('name')!r} has an axis of zero length")
    return axis / np.linalg.norm(axis)
