"""Check each link's inertia, and add up those that move as one."""

from dataclasses import dataclass, replace

import numpy as np

from hal.urdf import Inertia, combined
from tools.importing.request import Findings, some
from tools.importing.source import Part

_LEGS_SHARE = 0.45  # of the mass, where the file gives none
_LIGHTEST_LINK = 0.001  # of the mass
_DUMMY_MASS = 1e-4  # kg. Such a link only marks a place.
_ROUNDING = 0.01


@dataclass(frozen=True, eq=False)
class Solid:
    """Parts that move as one, and the shape that was fitted to them."""

    parts: list[Part]
    centre: np.ndarray
    spread: np.ndarray
    """The inertia tensor that the shape has, for each kg."""


def box(parts: list[Part], centre: np.ndarray, size: np.ndarray) -> Solid:
    return Solid(parts, centre, np.diag(size @ size - size * size) / 12)


def rod(parts: list[Part], start: np.ndarray, end: np.ndarray, radius: float) -> Solid:
    along = end - start
    spread = (along @ along * np.eye(3) - np.outer(along, along)) / 12 + 0.4 * radius**2 * np.eye(3)
    return Solid(parts, (start + end) / 2, spread)


def weigh(solids: list[Solid], size: float, mass: float | None, findings: Findings) -> list[Inertia] | None:
    """The trunk comes first. No part's mass can lie further than `size` from its centre."""
    faults: dict[str, list[str]] = {}
    found = [_sound_inertia(solid, size, faults) for solid in solids]
    for fault, names in faults.items():
        findings.notes.append(
            f"Impossible inertias ({fault}): {some(names)}. They keep their masses, and get the inertia of "
            "their shapes; for better, correct <inertial> in the URDF."
        )
    if not (found[0] or mass):
        findings.needs.append("Its trunk has no mass. Weigh the whole robot, and give --mass KG")
        return None

    total = mass or sum(inertia.mass for inertia in found if inertia)
    guess = total * (_LIGHTEST_LINK if any(found[1:]) else _LEGS_SHARE / len(found[1:]))
    if bare := [
        solid.parts[0].name for solid, inertia in zip(solids[1:], found[1:], strict=True) if not inertia
    ]:
        findings.notes.append(f"Links with no mass: {some(bare)}. Each is given {guess:.2g} kg.")
    trunk, *links = (
        inertia or Inertia(guess, solid.centre, guess * solid.spread)
        for solid, inertia in zip(solids, found, strict=True)
    )
    if mass:
        left = mass - sum(link.mass for link in links)
        if left < 0.1 * mass:
            raise ValueError(
                f"its legs alone weigh {mass - left:.3g} kg, which is too much for --mass {mass:g}"
            )
        trunk = Inertia(left, trunk.centre, trunk.tensor * left / trunk.mass)
    return [trunk, *links]


def _sound_inertia(solid: Solid, size: float, faults: dict[str, list[str]]) -> Inertia | None:
    given = {part.name: inertia for part in solid.parts if (inertia := part.inertia()) and inertia.mass}
    total, sound = sum(inertia.mass for inertia in given.values()), []
    for name, inertia in given.items():
        if inertia.mass < 0:
            raise ValueError(f"link {name!r} has a negative mass")
        if fault := _fault(inertia, size, inertia.mass / total):
            if inertia.mass > _DUMMY_MASS:
                faults.setdefault(fault, []).append(name)
            # Whoever made up the tensor seldom moved the centre of mass off the joint.
            unplaced = np.allclose(inertia.centre, solid.parts[0].position)
            centre = solid.centre if unplaced else inertia.centre
            inertia = Inertia(inertia.mass, centre, inertia.mass * solid.spread)
        sound.append(inertia)
    if not sound:
        return None
    whole = combined(sound)
    # Engines refuse a tensor that rounding has left just outside the triangle inequality.
    least, middle, most = whole.principal()[0]
    return replace(whole, tensor=whole.tensor + max(1.001 * most - least - middle, 0) * np.eye(3))


def _fault(inertia: Inertia, size: float, share: float) -> str | None:
    least, middle, most = inertia.principal()[0]
    if most > inertia.mass * size**2:
        return "too large for a part of that mass and size"
    if least < -_ROUNDING * most:
        return "a negative moment"
    if most > (1 + _ROUNDING) * (least + middle):
        return "one moment exceeds the sum of the other two"
    # A small part may well be a point.
    return "next to zero" if share > 0.4 and most < inertia.mass * (0.003 * size) ** 2 else None
