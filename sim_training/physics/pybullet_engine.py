"""PyBullet, one world for each robot.

It has no rotor inertia, and explicit torques on light links blow up. So servos are its position motors,
with the stall torque, top speed and response time that our servo's figures imply.
"""

import numpy as np

from hal import rotations
from hal.description import Robot
from sim_training.physics import joists, rough
from sim_training.physics import pybullet_bodies as bodies
from sim_training.physics.engine import GRAVITY
from sim_training.physics.mirrored import MirroredEngine
from sim_training.physics.quiet_pybullet import pybullet
from sim_training.physics.table import Table

_STEP_TIME = 0.005  # Its contacts and motors are constraints, so a light robot needs no smaller step.
_JOIST_BOXES = 5
_JOIST_HALF_LENGTH = 1.0
_JOIST_STRIDE = 0.5
_REST_TIME, _REST_TRAVEL, _REST_TURN = 0.8, 0.005, 0.1  # s, m, rad


class _Rest:
    """The solver keeps a light, limp robot trembling for ever. Once it has stayed put, it is left alone."""

    def __init__(self) -> None:
        self.forces: np.ndarray | float = 0.0
        self._asleep, self._waited = False, 0.0
        self._pose: np.ndarray | float = np.inf

    def is_asleep(self, table: Table, index: int, step_time: float) -> bool:
        self._waited += step_time
        if table.powered[index].any():
            self._asleep, self._waited, self._pose = False, 0.0, np.inf
        elif self._waited > _REST_TIME:
            turns = np.r_[table.orientation[index], table.angle[index]]
            pose = np.r_[table.position[index] / _REST_TRAVEL, turns / _REST_TURN]
            self._asleep, self._waited, self._pose = bool(np.abs(pose - self._pose).max() < 1), 0.0, pose
        return self._asleep


class PybulletEngine(MirroredEngine):
    def __init__(self, robot: Robot, count: int, step_time: float | None = None) -> None:
        super().__init__(robot, count, step_time or _STEP_TIME)
        self._worlds = [pybullet.connect(pybullet.DIRECT) for _ in range(count)]
        parts = bodies.parts_of(robot)
        self._joints = [index for index, link in enumerate(parts) if link.inertia is not bodies.IDLER]
        self._idlers = [index for index, link in enumerate(parts) if link.inertia is bodies.IDLER]
        self._link_of_part = {-1: 0} | {part: link for link, part in enumerate(self._joints, start=1)}
        self._joist_centres = np.full((count, _JOIST_BOXES, 3), np.nan)
        self._speed_shares: list[float | None] = [None] * count
        self._rests = [_Rest() for _ in range(count)]
        # Bodies are numbered as they are made: the floor, the joists, the robot.
        self._body = 1 + _JOIST_BOXES
        self._trunk_axes = robot.trunk.inertia.principal()[1]

    def close(self) -> None:
        while self._worlds:
            pybullet.disconnect(self._worlds.pop())

    def rebuild(self, ids: np.ndarray) -> None:
        table = self.table
        for index in ids:
            world = {"physicsClientId": self._worlds[index]}
            pybullet.resetSimulation(**world)
            pybullet.setGravity(0, 0, -GRAVITY, **world)
            pybullet.setTimeStep(self.step_time, **world)
            half_size = table.joist_width[index] / 2, _JOIST_HALF_LENGTH, table.joist_height[index] / 2
            box = pybullet.createCollisionShape(
                pybullet.GEOM_BOX, halfExtents=np.maximum(half_size, 1e-3), **world
            )
            for shape in [pybullet.createCollisionShape(pybullet.GEOM_PLANE, **world)] + [box] * _JOIST_BOXES:
                ground = pybullet.createMultiBody(0, shape, **world)
                # PyBullet multiplies the two frictions of a contact; the robot's is 1.
                pybullet.changeDynamics(ground, -1, lateralFriction=table.friction[index], **world)
            studded = table.roughness[index] and not table.joist_height[index]
            trunk = (bodies.studded_box if studded else bodies.plain_box)(self.robot.trunk.size, world)
            bodies.add_robot(self._varied_robot(index), trunk, world)
            if table.roughness[index]:
                for heights in rough.meshes(table.rough_seed[index], table.roughness[index]):
                    ground = bodies.add_height_field(heights, world)
                    pybullet.changeDynamics(ground, -1, lateralFriction=table.friction[index], **world)
            self._joist_centres[index] = self._joists_moved_at[index] = np.nan
            self._speed_shares[index] = None
        self.place(ids)

    def place(self, ids: np.ndarray) -> None:
        table = self.table
        for index in ids:
            world = {"physicsClientId": self._worlds[index]}
            self._rests[index] = _Rest()
            rotation = rotations.from_quaternion(table.orientation[index])
            spin, lever = rotation @ table.spin[index], rotation @ self._centre_of_mass(index)
            pybullet.resetBasePositionAndOrientation(
                self._body, table.position[index] + lever, bodies.xyzw(rotation @ self._trunk_axes), **world
            )
            pybullet.resetBaseVelocity(
                self._body, table.velocity[index] + np.cross(spin, lever), spin, **world
            )
            states = np.column_stack([table.angle[index], table.speed[index]])
            for joint, state in zip(self._joints + self._idlers, [*states, *-states[1::3]], strict=False):
                pybullet.resetJointState(self._body, joint, *state, **world)

    def _centre_of_mass(self, index: int) -> np.ndarray:
        """PyBullet's base frame is the trunk's principal frame, there."""
        return self.robot.trunk.inertia.centre + self.table.mass_shift[index]

    def _move_joists(self) -> None:
        centres = joists.boxes_near_robots(self.table, _JOIST_BOXES, _JOIST_STRIDE)
        for index, box in np.argwhere((centres != self._joist_centres).any(axis=2)):
            turned = pybullet.getQuaternionFromEuler(
                (0, 0, np.arctan2(*self.table.joist_normal[index, ::-1]))
            )
            pybullet.resetBasePositionAndOrientation(
                1 + box, centres[index, box], turned, physicsClientId=self._worlds[index]
            )
        self._joist_centres = centres

    def _advance(self, error: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        table, limits, back_emf = self.table, self._drive_limit(), self._back_emf()
        targets = table.angle + error
        # A limp servo only drags.
        forces = np.where(table.powered, limits, table.dry_friction[:, None])
        gains = np.minimum(self.step_time * table.gain[:, None] / back_emf, 1.0) * table.powered
        torque, on_links = np.empty_like(targets), np.zeros((self.count, 1 + len(self._joints), 3))
        for index, client in enumerate(self._worlds):
            rest = self._rests[index]
            if rest.is_asleep(table, index, self.step_time):
                table.velocity[index] = table.spin[index] = table.speed[index] = torque[index] = 0
                on_links[index] = rest.forces
                continue
            rest.forces = on_links[index]
            self._limit_speeds(index)
            pybullet.setJointMotorControlArray(
                self._body,
                self._joints,
                pybullet.POSITION_CONTROL,
                targetPositions=targets[index].tolist(),
                forces=forces[index].tolist(),
                positionGains=gains[index].tolist(),
                physicsClientId=client,
            )
            pybullet.stepSimulation(physicsClientId=client)
            states = pybullet.getJointStates(self._body, self._joints, physicsClientId=client)
            table.angle[index], table.speed[index], _, torque[index] = zip(*states, strict=True)
            self._read_trunk(index)
            if points := pybullet.getContactPoints(bodyA=self._body, physicsClientId=client):
                # Each point has a normal force and two of friction, each with its direction.
                sizes = np.array([(point[9], point[10], point[12]) for point in points])
                directions = np.array([(point[7], point[11], point[13]) for point in points])
                links = [self._link_of_part[point[3]] for point in points]
                np.add.at(on_links[index], links, np.einsum("pd,pdk->pk", sizes, directions))
        return (torque, *self._sort_forces(on_links))

    def _limit_speeds(self, index: int) -> None:
        """The call that takes all joints at once has no speed limit, but keeps the last one given."""
        share = round(float(self.table.speed_share[index] * self.table.supply[index]), 2)
        if share != self._speed_shares[index]:
            self._speed_shares[index] = share
            for joint, speed in zip(self._joints, self._rated_speed * share, strict=True):
                pybullet.setJointMotorControl2(
                    self._body,
                    joint,
                    pybullet.POSITION_CONTROL,
                    maxVelocity=speed,
                    physicsClientId=self._worlds[index],
                )

    def _read_trunk(self, index: int) -> None:
        table, client = self.table, self._worlds[index]
        position, turned = pybullet.getBasePositionAndOrientation(self._body, physicsClientId=client)
        velocity, spin = pybullet.getBaseVelocity(self._body, physicsClientId=client)
        rotation = np.array(pybullet.getMatrixFromQuaternion(turned)).reshape(3, 3) @ self._trunk_axes.T
        (x, y, z), centre = spin @ rotation, self._centre_of_mass(index)
        table.position[index] = position - rotation @ centre
        table.orientation[index] = rotations.to_quaternion(rotation)
        table.velocity[index] = velocity - rotation @ (
            np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) @ centre
        )
        table.spin[index] = x, y, z
