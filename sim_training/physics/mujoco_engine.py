"""MuJoCo, with its default solver, on all cores."""

import mujoco
import numpy as np
from mujoco.batch import Batch

from hal import rotations
from hal.description import Robot
from hal.urdf import Inertia
from sim_training.physics import joists, rough, servo
from sim_training.physics.engine import GRAVITY, STOP_MARGIN
from sim_training.physics.mirrored import MirroredEngine

# A few short boxes that follow the robot keep MuJoCo's collision search small.
_JOIST_BOXES = 5
_JOIST_HALF_LENGTH = 0.6
_JOIST_STRIDE = 0.25
_ROBOT = {"contype": 1, "conaffinity": 0}
_GROUND = {"contype": 0, "conaffinity": 1}
_FORCE, _NET = 1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 3  # A contact sensor's data and reduction.


class MujocoEngine(MirroredEngine):
    def __init__(self, robot: Robot, count: int, step_time: float | None = None) -> None:
        super().__init__(robot, count, step_time)
        self._make_batch(has_rough=False)

    def _make_batch(self, has_rough: bool) -> None:
        """A batch's models must all have the same parts."""
        self._has_rough = has_rough
        self._models = [self._compile(0)] * self.count
        self._batch = Batch(self._models[0], self.count, nthread=1 if self.count == 1 else 0)
        self._qpos, self._qvel, self._ctrl, self._joist_centres, self._forces = (
            self._batch.bind(name) for name in ("qpos", "qvel", "ctrl", "mocap_pos", "sensordata")
        )

    def rebuild(self, ids: np.ndarray) -> None:
        if self.table.roughness.any() and not self._has_rough:
            self._make_batch(has_rough=True)
            ids = np.arange(self.count)
        for index in ids:
            self._models[index] = self._compile(index)
        self._batch.set_models(self._models)
        self._joists_moved_at[ids] = np.nan
        self._batch.reset(ids, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        self.place(ids)

    def place(self, ids: np.ndarray) -> None:
        table = self.table
        angle, speed = map(self.robot.link_angles, (table.angle[ids], table.speed[ids]))
        self._qpos[ids] = np.hstack([table.position[ids], table.orientation[ids], angle])
        self._qvel[ids] = np.hstack([table.velocity[ids], table.spin[ids], speed])

    def _move_joists(self) -> None:
        self._joist_centres[:] = joists.boxes_near_robots(self.table, _JOIST_BOXES, _JOIST_STRIDE)

    def _advance(self, error: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        table, limit = self.table, self._drive_limit()
        self._ctrl[:] = drive = servo.clip(table.gain[:, None] * error, -limit, limit)
        torque = drive - self._back_emf() * table.speed
        self._step_batch()
        qpos, qvel = self._qpos, self._qvel
        table.position[:], table.orientation[:], table.angle[:] = qpos[:, :3], qpos[:, 3:7], qpos[:, 7:]
        table.velocity[:], table.spin[:], table.speed[:] = qvel[:, :3], qvel[:, 3:6], qvel[:, 6:]
        if self.robot.settings.linkage:
            for values in (table.angle, table.speed):
                values[:, 2::3] += values[:, 1::3]
        return (torque, *self._sort_forces(self._forces.reshape(self.count, -1, 3)))

    def _step_batch(self) -> None:
        """MuJoCo crashes on looking up a height field at no place, so diverged robots step at the origin."""
        if not (self._has_rough and (lost := self.diverged()).any()):
            self._batch.step()
            return
        self._qpos[lost] = self._models[0].qpos0
        self._batch.step()
        self._qpos[lost] = np.nan

    def _compile(self, index: int) -> mujoco.MjModel:
        table, spec = self.table, mujoco.MjSpec()
        spec.compiler.degree = False
        spec.option.timestep = self.step_time
        spec.option.gravity = (0, 0, -GRAVITY)
        # A diverged robot must be seen to be so, not quietly put back at the start.
        spec.option.disableflags = mujoco.mjtDisableBit.mjDSBL_AUTORESET
        spec.default.geom.friction[0] = table.friction[index]
        spec.default.joint.armature = table.rotor_inertia[index]
        spec.default.joint.frictionloss = table.dry_friction[index]

        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), **_GROUND)
        half_size = np.maximum(
            [table.joist_width[index] / 2, _JOIST_HALF_LENGTH, table.joist_height[index] / 2], 1e-4
        )
        turned = rotations.turn((0, 0, 1), np.arctan2(*table.joist_normal[index, ::-1]))
        for _ in range(_JOIST_BOXES):
            joist = spec.worldbody.add_body(mocap=True, quat=turned)
            joist.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=half_size, **_GROUND)
        if self._has_rough:
            _add_rough(spec, table.rough_seed[index], table.roughness[index])
        _add_robot(spec, self._varied_robot(index), self._back_emf(index))
        return spec.compile()


def _add_rough(spec: mujoco.MjSpec, seed: float, roughness: float) -> None:
    half_side = rough.CELL * (rough.VERTICES - 1) / 2
    for name, heights in zip("ab", rough.meshes(seed, roughness), strict=True):
        if not roughness:
            heights = heights - 1  # Out of the way, under the floor.
        size, shape = (half_side, half_side, max(np.ptp(heights), 1e-6), 0.1), rough.VERTICES
        spec.add_hfield(name=name, size=size, nrow=shape, ncol=shape, userdata=heights.ravel())
        place = 0, 0, heights.min()
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname=name, pos=place, **_GROUND)


def _add_robot(spec: mujoco.MjSpec, robot: Robot, back_emf: np.ndarray) -> None:
    trunk = _add_body(spec, spec.worldbody, "trunk", robot.trunk.inertia)
    trunk.add_freejoint()
    trunk.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=robot.trunk.size / 2, **_ROBOT)
    body = trunk
    for index, link in enumerate(robot.links):
        body = _add_body(spec, body if index % 3 else trunk, link.joint, link.inertia)
        body.pos, body.quat = link.origin, rotations.to_quaternion(link.rotation)
        stops = link.lower - STOP_MARGIN, link.upper + STOP_MARGIN
        joint = body.add_joint(name=link.joint, axis=link.axis, range=stops, damping=back_emf[index])
        capsule = {"size": (link.radius, 0, 0), "fromto": (0, 0, 0, *link.end)}
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, **capsule, **_ROBOT)
        if robot.settings.linkage and index % 3 == 2:
            _add_linkage(spec, robot.links[index - 1].joint, joint)
        else:
            spec.add_actuator(target=link.joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)


def _add_linkage(spec: mujoco.MjSpec, thigh: str, knee: mujoco.MjsJoint) -> None:
    """The knee's servo moves onto a tendon, whose length is the sum of the two angles."""
    tendon = spec.add_tendon(name=knee.name)
    for name in (thigh, knee.name):
        tendon.wrap_joint(name, 1.0)
    for figure in ("armature", "damping", "frictionloss"):
        setattr(tendon, figure, getattr(knee, figure))
        setattr(knee, figure, 0 * getattr(knee, figure))
    spec.add_actuator(target=knee.name, trntype=mujoco.mjtTrn.mjTRN_TENDON)
    # Euler's method damps only joints implicitly.
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST


def _add_body(spec: mujoco.MjSpec, parent: mujoco.MjsBody, name: str, inertia: Inertia) -> mujoco.MjsBody:
    """Also adds a sensor of the net contact force on it."""
    moments, axes = inertia.principal()
    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_CONTACT,
        reftype=mujoco.mjtObj.mjOBJ_BODY,
        refname=name,
        intprm=(_FORCE, _NET, 1),
    )
    return parent.add_body(
        name=name,
        explicitinertial=True,
        mass=inertia.mass,
        ipos=inertia.centre,
        iquat=rotations.to_quaternion(axes),
        inertia=moments,
    )
