"""From a published URDF to a robot."""

import re
from dataclasses import replace
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hal import kinematics
from hal.description import Battery, Robot, RobotSettings, robot_names
from hal.errors import SkitterError
from hal.urdf import Inertia, Link, Trunk
from tools.importing import masses, motors, outlines, poses
from tools.importing.request import Findings, Supplied, some
from tools.importing.shapes import Shapes
from tools.importing.skeleton import Skeleton, find_skeleton
from tools.importing.source import Body, read_source

_SHORTEST_LINK = 0.002  # m. A capsule needs a length.
_FREE_SWING = np.array([0.8, 1.3, 1.3])  # rad either way from standing, for joints that have no limits


def import_robot(path: Path, supplied: Supplied, findings: Findings) -> Robot | None:
    """None if `findings` has needs."""
    try:
        name, root = read_source(path, supplied)
        skeleton = find_skeleton(root, findings)
        _check_axes(skeleton, supplied, findings)
        robot = _build(path, skeleton, supplied, findings)
        return _with_settings(robot, name, findings) if robot and not findings.needs else None
    except ValueError as error:
        raise SkitterError(f"{path}: {error}") from None


def _check_axes(skeleton: Skeleton, supplied: Supplied, findings: Findings) -> None:
    """Hips lie in a level plane, and a quadruped's are further apart along it than across."""
    spread, to_file = np.ptp(skeleton.hips, axis=0), supplied.to_body().T

    def named(axis: np.ndarray) -> str:
        direction = to_file @ axis
        return f"{'+' if direction.sum() > 0 else '-'}{'xyz'[np.abs(direction).argmax()]}"

    longest, flattest = np.eye(3)[[spread.argmax(), spread.argmin()]]
    if not flattest[2]:
        hanging = sum(leg[2].position - leg[0].position for leg in skeleton.legs) @ flattest
        findings.needs.append(
            f"Its hips are not level with {supplied.up} up. Give the root link's axes, which seem to be "
            f"--up {named(-flattest if hanging > 0 else flattest)} --forward {named(longest)}"
        )
    elif spread[1] > 1.3 * spread[0]:
        findings.notes.append(
            f"It is wider than it is long. If its front is not toward {supplied.forward}, give "
            f"--forward {named(longest)} or {named(-longest)}."
        )


def _build(path: Path, skeleton: Skeleton, supplied: Supplied, findings: Findings) -> Robot | None:
    """Its trunk and legs. What is still needed is stood in for, so that one run finds all of it."""
    legs, hips = skeleton.legs, skeleton.hips
    bodies = [body for leg in legs for body in leg]
    to_knee = max(float(np.linalg.norm(leg[2].position - leg[0].position)) for leg in legs)
    shapes = Shapes(path, supplied.meshes, largest=10 * (np.ptp(hips, axis=0).max() + to_knee))
    hull, skins = shapes.of(skeleton.trunk), [shapes.of(body.parts) for body in bodies]
    shapes.report(findings)
    feet = outlines.find_feet(legs, skins[2::3], supplied, findings)
    feet = feet or [(leg[2].position - (0, 0, to_knee), 0.01) for leg in legs]

    chains = [[*_joint_places(leg), foot] for leg, (foot, _) in zip(legs, feet, strict=True)]
    spans = [span for chain in chains for span in pairwise(chain)]
    length = sum(float(np.linalg.norm(end - start)) for start, end in spans) / len(legs)
    radii = [outlines.capsule_radius(s.points, b - a, length) for s, (a, b) in zip(skins, spans, strict=True)]
    radii[2::3] = [radius for _, radius in feet]
    # Hips' housings may all but meet, and their capsules' round ends must not.
    apart = min(np.linalg.norm(a - b) for a, b in combinations(hips, 2))
    radii[::3] = np.clip(radii[::3], 1e-3, max(0.4 * apart, 1e-3)).tolist()
    centre, size = outlines.trunk_box(hull, hips, length)

    solids = [masses.box(skeleton.trunk + skeleton.extras, centre, size)]
    solids += [masses.rod(body.parts, *span, r) for body, span, r in zip(bodies, spans, radii, strict=True)]
    inertias = masses.weigh(solids, max(length, size.max()), supplied.mass, findings)
    mass = sum(inertia.mass for inertia in inertias) if inertias else np.nan
    torques, speeds = motors.torques_and_speeds(bodies, mass, length, supplied, findings)
    if not inertias:
        return None

    def seen_from(origin: np.ndarray, inertia: Inertia) -> Inertia:
        return replace(inertia, centre=inertia.centre - origin)

    links = [
        Link(
            body.name,
            start - (spans[index - 1][0] if index % 3 else centre),
            np.eye(3),
            body.axis,
            *motors.angle_limits(body),
            stall_torque=float(torques[index]),
            top_speed=float(speeds[index]),
            inertia=seen_from(start, inertias[index + 1]),
            end=end - start,
            radius=radii[index],
        )
        for index, (body, (start, end)) in enumerate(zip(bodies, spans, strict=True))
    ]
    return Robot(
        RobotSettings.model_construct(), Trunk(seen_from(centre, inertias[0]), size), _in_threes(links)
    )


def _joint_places(leg: list[Body]) -> list[np.ndarray]:
    """A joint is the same anywhere along its axis, so a hip that is on the next joint can move off it."""
    hip, thigh, knee = (body.position for body in leg)
    if np.linalg.norm(thigh - hip) < _SHORTEST_LINK:
        hip = hip - leg[0].axis * np.copysign(2 * _SHORTEST_LINK, leg[0].axis @ hip)
    return [hip, thigh, knee]


def _in_threes(links: list[Link]) -> tuple[tuple[Link, Link, Link], ...]:
    return tuple(zip(links[::3], links[1::3], links[2::3], strict=True))


def _with_settings(robot: Robot, name: str, findings: Findings) -> Robot:
    stand = poses.stand_pose(robot)
    if free := [link.joint for link in robot.links if link.upper == motors.UNLIMITED]:
        findings.notes.append(
            f"Joints with no real angle limits: {some(free)}. They get about a quarter turn either way from "
            "standing; put the true ones in the URDF."
        )
        swings = np.resize(_FREE_SWING, len(stand))
        links = [
            replace(link, lower=angle - swing, upper=angle + swing) if link.joint in free else link
            for link, angle, swing in zip(robot.links, stand, swings, strict=True)
        ]
        robot = replace(robot, legs=_in_threes(links))
    if kinematics.leg_clearance(robot, stand) <= 0:
        findings.notes.append("Its legs touch as it stands; correct poses.stand in robot.toml.")

    def rounded(pose: np.ndarray) -> Any:
        return (pose.clip(robot.lower + 1e-3, robot.upper - 1e-3).round(3) + 0.0).reshape(-1, 3).tolist()

    name = re.sub(r"[^\w-]+", "_", name).strip("_-") or "robot"
    settings = RobotSettings(
        name=f"my-{name}" if name in robot_names() else name,
        urdf="robot.urdf",
        rates_hz=(50,),
        move_wire_time=0.0,
        timed_moves=False,
        max_target_speed=1.5 * max(link.top_speed for link in robot.links),
        physics_step=motors.PHYSICS_STEP,
        payload=(0.0, 0.1 * robot.mass),
        thigh_stretch=(1.0, 1.0),
        servo=motors.servo_figures(robot, stand),
        battery=Battery(full=12.6, rated=12.0, low=10.8, empty=10.2),
        poses={"stand": rounded(stand), "sit": rounded(poses.sit_pose(robot, stand))},
    )
    return replace(robot, settings=settings)
