"""Which of a robot's joints are its legs."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tools.importing.request import Findings, some
from tools.importing.source import Body, Part

_ALIKE = 0.15  # Two legs' lengths differ by at most this share.
_LONGEST_LINK = 2.0  # m


@dataclass(frozen=True, eq=False)
class Skeleton:
    trunk: list[Part]
    """What is fixed to the body that carries the legs."""
    extras: list[Part]
    """Heads, arms and the like. They count as weight on the trunk."""
    legs: list[list[Body]]

    @property
    def hips(self) -> np.ndarray:
        return np.array([leg[0].position for leg in self.legs])


def find_skeleton(root: Body, findings: Findings) -> Skeleton:
    """Legs are the largest set of limbs that have as many joints, and of which each has a twin."""
    limbs = _limbs(root)
    twinned = [limb for limb in limbs if any(_alike(limb, other) for other in limbs if other is not limb)]
    counts = Counter(len(limb) for limb in twinned)
    joints = max(counts, key=lambda joints: (counts[joints], joints), default=0)
    # A leg may have a sensor or a toe more than the others.
    legs = [limb for limb in twinned if len(limb) == joints or min(len(limb), joints) >= 3]
    if len(legs) > 4:
        usual = np.median([_length(leg) for leg in legs])
        legs = [leg for leg in legs if _length(leg) >= usual / 2]
    _refuse_other_kinds(legs)

    in_legs = {body for leg in legs for body in leg}
    for body in in_legs:
        body.parts.extend(part for side in _side_branches(body, in_legs) for part in side.parts)
    on_legs = {body for leg in legs for body in leg[0].family()}
    rest = [body for body in root.family() if body not in on_legs]
    carriers = [body for body in rest if in_legs.intersection(body.children)]
    if held := [body.name for body in root.family() if body not in in_legs and body is not root]:
        findings.notes.append(
            f"Not legs' joints, so held at zero: {some(held)}. --lock JOINT=ANGLE holds one elsewhere."
        )
    trunk = [part for body in carriers for part in body.parts]
    return Skeleton(trunk, [part for body in rest if body not in carriers for part in body.parts], legs)


def _limbs(body: Body) -> list[list[Body]]:
    """Chains of two joints or more. A body from which several hang is part of the trunk."""
    limbs = [limb for child in body.children for limb in _limbs(child)]
    if len(limbs) > 1 or not body.name:
        return limbs
    if limbs:
        return [[body, *limbs[0]]]
    return [[body, body.children[0]]] if body.children else []


def _side_branches(body: Body, in_legs: set[Body]) -> list[Body]:
    return [side for child in body.children if child not in in_legs for side in child.family()]


def _length(limb: list[Body]) -> float:
    """From its first joint to its third."""
    return float(sum(np.linalg.norm(b.position - a.position) for a, b in pairwise(limb[:3])))


def _alike(one: list[Body], other: list[Body]) -> bool:
    return len(one) == len(other) and abs(_length(one) - _length(other)) <= _ALIKE * _length(one)


def _refuse_other_kinds(legs: list[list[Body]]) -> None:
    if len(legs) < 4 or len(legs) % 2:
        found = f"{len(legs)} legs, at {some(leg[0].name for leg in legs)}" if legs else "no legs"
        raise ValueError(
            f"found {found}; skitter needs four, six or eight. --lock JOINT leaves out a limb that is no leg"
        )
    if short := [leg for leg in legs if len(leg) < 3]:
        raise ValueError(
            f"its legs have two joints ({some(body.name for body in short[0])}), "
            "and skitter's engines and gaits need three in each"
        )
    if spare := [body.name for leg in legs for body in leg[3:]]:
        raise ValueError(
            f"its legs have {max(map(len, legs))} joints, and skitter's engines and gaits need three; "
            f"hold the others still, as with --lock {' --lock '.join(spare)}"
        )
    for body in (body for leg in legs for body in leg):
        if body.joint.get("type") not in ("revolute", "continuous"):
            raise ValueError(f"{body.name} is {body.joint.get('type')}, and skitter's legs have only hinges")
        if body.joint.find("mimic") is not None:
            raise ValueError(f"{body.name} mimics another joint, and skitter needs a servo for each")
    if (longest := max(map(_length, legs))) > _LONGEST_LINK:
        raise ValueError(f"its knees are {longest:g} m from its hips; a URDF's lengths must be in metres")
    if min(np.linalg.norm(knee.position - thigh.position) for _, thigh, knee in legs) < 1e-3:
        raise ValueError("its legs' second and third joints are in one place, so they have no knees")
