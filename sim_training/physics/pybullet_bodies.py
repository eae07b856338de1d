"""The robot and the rough ground, as PyBullet's bodies. A `world` is the keyword that names a client.

A knee linkage is a small extra link at the knee, geared to turn back as far as the thigh turns. The shank's
motor then works against the hip, as the real one does. No joint is left that could hold the knee's own stop.
"""

from dataclasses import replace

import numpy as np

from hal import rotations
from hal.description import Robot
from hal.urdf import Inertia, Link
from sim_training.physics import rough
from sim_training.physics.engine import STOP_MARGIN
from sim_training.physics.quiet_pybullet import pybullet

FIELD_SKIN = 0.006
"""m. A foot can pierce a height field's bare triangles and be trapped, so they lie this deep in a skin."""
# The extra link needs inertia for the solver to pass torque through it.
IDLER = Inertia(1e-4, np.zeros(3), 2e-5 * np.eye(3))
# Rigid motors and contacts leave the solver a residue. Unless feet are anchored, it adds up to a creep.
_GRIP = {"lateralFriction": 1, "frictionAnchor": 1}
_SOLVER_PASSES, _LINKAGE_SOLVER_PASSES = 100, 400
"""With fewer, a standing robot's joints wander, and a linkage's trot comes out up to a fifth short."""
_ROTOR_SHARE = 0.05
"""Of the least rotor inertia, added to a shank's own. Under a lighter shank, cone friction never settles."""


def xyzw(rotation: np.ndarray) -> np.ndarray:
    return rotations.to_quaternion(rotation)[[1, 2, 3, 0]]


def _principal_frame(inertia: Inertia) -> np.ndarray:
    return xyzw(inertia.principal()[1])


def add_height_field(heights: np.ndarray, world: dict[str, int]) -> int:
    shape = pybullet.createCollisionShape(
        pybullet.GEOM_HEIGHTFIELD,
        meshScale=(rough.CELL, rough.CELL, 1),
        heightfieldData=heights.ravel().tolist(),
        numHeightfieldRows=heights.shape[1],
        numHeightfieldColumns=heights.shape[0],
        **world,
    )
    # PyBullet centres a field on its middle height.
    middle = (heights.min() + heights.max()) / 2
    body = pybullet.createMultiBody(0, shape, basePosition=(0, 0, middle - FIELD_SKIN), **world)
    pybullet.changeDynamics(body, -1, collisionMargin=FIELD_SKIN, **world)
    return int(body)


def _heavier(link: Link, tensor: np.ndarray) -> Link:
    return replace(link, inertia=replace(link.inertia, tensor=link.inertia.tensor + tensor))


def parts_of(robot: Robot) -> list[Link]:
    """The links as PyBullet gets them."""
    if not robot.settings.linkage:
        rotor = _ROTOR_SHARE * robot.settings.servo.rotor_inertia[0] * np.eye(3)
        return [part for hip, thigh, shank in robot.legs for part in (hip, thigh, _heavier(shank, rotor))]
    lower, upper = robot.settings.linkage
    parts: list[Link] = []
    for hip, thigh, shank in robot.legs:
        idler = replace(shank, inertia=IDLER, lower=-np.pi, upper=np.pi)
        parts += (
            hip,
            thigh,
            idler,
            replace(shank, origin=np.zeros(3), rotation=np.eye(3), lower=lower, upper=upper),
        )
    return parts


def _gear_to_thigh(body: int, idler: int, world: dict[str, int]) -> None:
    pybullet.setJointMotorControl2(body, idler, pybullet.VELOCITY_CONTROL, force=0, **world)
    gear = pybullet.createConstraint(
        body, idler - 1, body, idler, pybullet.JOINT_GEAR, (0, 1, 0), (0, 0, 0), (0, 0, 0), **world
    )
    # PyBullet takes a fifth of this erp. At its defaults the gear gives way under the robot's weight.
    pybullet.changeConstraint(gear, gearRatio=1, erp=3, maxForce=100, **world)


def plain_box(size: np.ndarray, world: dict[str, int]) -> int:
    return int(pybullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=size / 2, **world))


def studded_box(size: np.ndarray, world: dict[str, int]) -> int:
    """Balls just inside a box's belly and top corners. A box itself never comes to rest on a height field."""
    radius = 0.15 * size.min()
    belly, top = np.mgrid[-1:1:5j, -1:1:2j, -1:0], np.mgrid[-1:1:2j, -1:1:2j, 1:2]
    centres = np.hstack([belly.reshape(3, -1), top.reshape(3, -1)]).T * (size / 2 - radius)
    shapes, radii = [pybullet.GEOM_SPHERE] * len(centres), [radius] * len(centres)
    return int(
        pybullet.createCollisionShapeArray(shapes, radii, collisionFramePositions=centres.tolist(), **world)
    )


def add_robot(robot: Robot, trunk_shape: int, world: dict[str, int]) -> None:
    links = parts_of(robot)
    per_leg = len(links) // len(robot.legs)
    passes = _LINKAGE_SOLVER_PASSES if robot.settings.linkage else _SOLVER_PASSES
    pybullet.setPhysicsEngineParameter(numSolverIterations=passes, **world)
    capsules = [
        -1
        if link.inertia is IDLER
        else pybullet.createCollisionShape(
            pybullet.GEOM_CAPSULE,
            radius=link.radius,
            height=np.linalg.norm(link.end),
            collisionFramePosition=link.end / 2,
            collisionFrameOrientation=xyzw(rotations.frame_around(link.end)),
            **world,
        )
        for link in links
    ]
    body = pybullet.createMultiBody(
        baseMass=robot.trunk.inertia.mass,
        baseCollisionShapeIndex=trunk_shape,
        baseInertialFramePosition=robot.trunk.inertia.centre,
        baseInertialFrameOrientation=_principal_frame(robot.trunk.inertia),
        linkMasses=[link.inertia.mass for link in links],
        linkCollisionShapeIndices=capsules,
        linkVisualShapeIndices=[-1] * len(links),
        linkPositions=[link.origin for link in links],
        linkOrientations=[xyzw(link.rotation) for link in links],
        linkInertialFramePositions=[link.inertia.centre for link in links],
        linkInertialFrameOrientations=[_principal_frame(link.inertia) for link in links],
        linkParentIndices=[index if index % per_leg else 0 for index in range(len(links))],
        linkJointTypes=[pybullet.JOINT_REVOLUTE] * len(links),
        linkJointAxis=[link.axis for link in links],
        **world,
    )
    for index, inertia in enumerate([robot.trunk.inertia, *(link.inertia for link in links)], start=-1):
        moments = inertia.principal()[0].tolist()
        pybullet.changeDynamics(body, index, localInertiaDiagonal=moments, **_GRIP, **world)
    # A call that sets damping acts on the base, whichever link it names, so it has to stand alone.
    pybullet.changeDynamics(body, -1, linearDamping=0, angularDamping=0, **world)
    for index, link in enumerate(links):
        stops = {"jointLowerLimit": link.lower - STOP_MARGIN, "jointUpperLimit": link.upper + STOP_MARGIN}
        pybullet.changeDynamics(body, index, **stops, **world)
        if link.inertia is IDLER:
            _gear_to_thigh(body, index, world)
