"""Fit skitter's shapes to a robot's own: a box for the trunk, and a capsule for each link."""

from itertools import product

import numpy as np

from hal import rotations
from tools.importing.request import Findings, Supplied, some
from tools.importing.shapes import Shape
from tools.importing.source import Body

# Shares of a leg's length.
_USUAL_RADIUS, _RADII = 0.035, (0.02, 0.09)
_TRUNK_MARGINS = np.array([0.1, 0.05, 0.15]), np.array([0.8, 0.4, 0.3])
_SHORTEST_SHIN = 0.3  # of the thigh
_ACROSS = np.array([(np.cos(angle), np.sin(angle)) for angle in np.linspace(0, np.pi, 12, endpoint=False)])


def trunk_box(shape: Shape, hips: np.ndarray, leg_length: float) -> tuple[np.ndarray, np.ndarray]:
    """Its centre and size. Masts and handles that stand far out from the hips are left out."""
    usual, most = (
        np.array([hips.min(axis=0) - margin * leg_length, hips.max(axis=0) + margin * leg_length])
        for margin in _TRUNK_MARGINS
    )
    points = np.vstack([shape.points.clip(*most), hips])
    if not shape.complete or np.ptp(points, axis=0).min() < 0.05 * leg_length:
        points = np.vstack([points, usual])
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    centre[1] = hips[:, 1].mean()
    return centre, 2 * np.abs(points - centre).max(axis=0)


def capsule_radius(points: np.ndarray, direction: np.ndarray, leg_length: float) -> float:
    """Half the least width of what lies along that direction."""
    if len(points) < 3:
        return _USUAL_RADIUS * leg_length
    widths = np.ptp(points @ rotations.frame_around(direction)[:, :2] @ _ACROSS.T, axis=0)
    return float(np.clip(widths.min() / 2, *np.multiply(_RADII, leg_length)))


def find_feet(
    legs: list[list[Body]], shins: list[Shape], supplied: Supplied, findings: Findings
) -> list[tuple[np.ndarray, float]] | None:
    """The centre and radius of each foot's ball."""
    if supplied.foot:
        first = _place(legs[0], np.array(supplied.foot))
        if np.linalg.norm(first - legs[0][2].position) / _thigh(legs[0]) > 10 or not any(supplied.foot):
            raise ValueError(f"--foot {','.join(map(str, supplied.foot))} is not near the knee; give metres")
        return [_ball_at(leg, _twin(leg, np.array(supplied.foot), _bearings(legs[0], first))) for leg in legs]
    feet = [_foot(leg, shin) for leg, shin in zip(legs, shins, strict=True)]
    if lost := [leg[2].parts[0] for leg, foot in zip(legs, feet, strict=True) if foot is None]:
        link = legs[0][2].parts[0]
        below = ",".join(f"{part:z.3g}" for part in (link.rotation.T @ (0, 0, -0.1)).round(3))
        findings.needs.append(
            f"Nothing shows where the feet are: {some(part.name for part in lost)} have no shape that can be "
            "read, and no foot link. Give --meshes FOLDER, or --foot X,Y,Z: the foot's place in the frame "
            f"of {link.name}. A foot 0.1 m straight below that knee, with all joints at zero, "
            f"is --foot {below}"
        )
        return None
    return [foot for foot in feet if foot]


def _foot(leg: list[Body], shin: Shape) -> tuple[np.ndarray, float] | None:
    knee, shortest = leg[2].position, _SHORTEST_SHIN * _thigh(leg)

    def far(point: np.ndarray) -> float:
        return float(np.linalg.norm(point - knee))

    marked = max((part.position for part in leg[2].parts), key=far)
    distances = np.linalg.norm(shin.points - knee, axis=1)
    length = distances.max(initial=0)
    if shin.balls:
        centre, radius = max(shin.balls, key=lambda ball: far(ball[0]) + ball[1])
        if far(centre) > shortest and far(centre) + radius > 0.9 * max(length, far(marked)):
            return centre, max(radius, _RADII[0] * (_thigh(leg) + far(centre)))
    if far(marked) > max(shortest, length if shin.complete else 0.7 * length):
        return _ball_at(leg, marked)
    if length > shortest and shin.complete:
        tip = shin.points[distances > 0.97 * length].mean(axis=0)
        radius = capsule_radius(shin.points[distances > 0.85 * length], tip - knee, _thigh(leg) + length)
        return tip - (tip - knee) * radius / far(tip), radius
    return None


def _thigh(leg: list[Body]) -> float:
    return float(np.linalg.norm(leg[2].position - leg[1].position))


def _ball_at(leg: list[Body], centre: np.ndarray) -> tuple[np.ndarray, float]:
    return centre, _USUAL_RADIUS * (_thigh(leg) + float(np.linalg.norm(centre - leg[2].position)))


def _place(leg: list[Body], in_link: np.ndarray) -> np.ndarray:
    return leg[2].position + leg[2].parts[0].rotation @ in_link


def _bearings(leg: list[Body], foot: np.ndarray) -> np.ndarray:
    """What a foot has in common with its mirror image."""
    return np.array([foot[2] - leg[0].position[2], *(np.linalg.norm(foot - b.position) for b in leg[:2])])


def _twin(leg: list[Body], in_link: np.ndarray, bearings: np.ndarray) -> np.ndarray:
    """The first leg's foot, on this leg. Its link's axes may point the other way."""
    places = (_place(leg, in_link * signs) for signs in product((1, -1), repeat=3))
    return min(places, key=lambda foot: np.abs(_bearings(leg, foot) - bearings).max().round(3))
