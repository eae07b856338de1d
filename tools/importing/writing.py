"""The two files of a description, as text."""

import json
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from numpy.typing import ArrayLike

from hal.description import Robot
from hal.urdf import Inertia, Link

_URDF_NOTE = """ Written by skitter robot import. x forward, y left, z up, from the middle of the trunk.
       Joints keep their names, zeros and directions. Fixed parts are merged, and shapes are simplified. """


def urdf_text(robot: Robot) -> str:
    root = Element("robot", name=robot.name)
    root.append(ElementTree.Comment(_URDF_NOTE))
    _add_shape(_add_link(root, "trunk", robot.trunk.inertia), "box", np.zeros(3), size=robot.trunk.size)
    for leg in robot.legs:
        parent = "trunk"
        for link in leg:
            parent = _add_limb(root, parent, link, has_foot=link is leg[2])
    ElementTree.indent(root)
    return f'<?xml version="1.0"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _add_limb(root: Element, parent: str, link: Link, has_foot: bool) -> str:
    joint, name = SubElement(root, "joint", name=link.joint, type="revolute"), f"{link.joint}_link"
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=name)
    _add(joint, "origin", xyz=link.origin)
    _add(joint, "axis", xyz=link.axis)
    _add(
        joint, "limit", lower=link.lower, upper=link.upper, effort=link.stall_torque, velocity=link.top_speed
    )
    element, (x, y, z) = _add_link(root, name, link.inertia), link.end
    along = 0, np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
    _add_shape(element, "cylinder", link.end / 2, along, radius=link.radius, length=np.linalg.norm(link.end))
    if has_foot:
        _add_shape(element, "sphere", link.end, radius=link.radius)
    return name


def _add_link(root: Element, name: str, inertia: Inertia) -> Element:
    link = SubElement(root, "link", name=name)
    inertial = SubElement(link, "inertial")
    _add(inertial, "origin", xyz=inertia.centre)
    _add(inertial, "mass", value=inertia.mass)
    moments = {f"i{'xyz'[a]}{'xyz'[b]}": inertia.tensor[a, b] for a in range(3) for b in range(a, 3)}
    _add(inertial, "inertia", **moments)
    return link


def _add_shape(
    link: Element, kind: str, xyz: np.ndarray, rpy: ArrayLike = (0, 0, 0), **size: ArrayLike
) -> None:
    collision = SubElement(link, "collision")
    _add(collision, "origin", xyz=xyz, rpy=rpy)
    _add(SubElement(collision, "geometry"), kind, **size)


def _add(parent: Element, tag: str, **values: ArrayLike) -> None:
    texts = {key: " ".join(f"{n:z.6g}" for n in np.ravel(value).round(13)) for key, value in values.items()}
    SubElement(parent, tag, texts)


def toml_text(robot: Robot) -> str:
    settings = robot.settings

    def table(values: dict) -> str:
        return "\n".join(f"{key} = {_value(value)}" for key, value in values.items())

    def pose(name: str) -> str:
        rows = zip(robot.pose(name).reshape(-1, 3).tolist(), robot.legs, strict=True)
        lines = (f"    {angles},  # {json.dumps(leg[0].joint)}\n" for angles, leg in rows)
        return f"{name} = [\n{''.join(lines)}]"

    return f"""\
# Written by skitter robot import. SI units. Masses, lengths and limits are in {settings.urdf}.
# Everything here is an estimate: correct what you know. docs/own-robot.md explains each key.
{table(settings.model_dump(exclude={"servo", "battery", "joints", "poses"}, exclude_unset=True))}

# Training and evaluation draw each figure from its span.
[servo]
{table(settings.servo.model_dump())}

# Only the ratios matter: the URDF's torque and speed hold at the rated voltage.
[battery]
{table(settings.battery.model_dump())}

# Each leg's three angles, from the hip outward.
[poses]
{pose("stand")}
{pose("sit")}
"""


def _value(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(float(f"{value:.3g}") if isinstance(value, float) else value, ensure_ascii=False)
