"""Offsets and scales, applied below the safety layer: limits, policies and recordings see true angles."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from hal.calibration import Calibration, CalibrationError, JointCalibration, command_to_measure
from hal.description import Robot
from hal.devices import Answer, Quantity, Query, Reading, Servos, ask

TRIM_ROUNDING = 0.1
"""Degrees; less than half a tick."""


class OutOfDate(CalibrationError):
    def __init__(self, joints: list[str], trouble: str) -> None:
        super().__init__(f"{joints[0]}'s servo {trouble}; run {command_to_measure(joints)}")
        self.joints = joints


class CalibratedServos:
    """`servos` already has the calibration's ids and signs."""

    def __init__(self, servos: Servos, joints: list[JointCalibration], reads_include_trim: bool) -> None:
        self._servos = servos
        self.quantities, self.possible_ids = servos.quantities, servos.possible_ids
        self.boots_holding, self.servos_measure_volts = servos.boots_holding, servos.servos_measure_volts
        self._scales = np.array([joint.scale for joint in joints])
        self.centre = servos.centre + np.radians([joint.offset_degrees or 0 for joint in joints])
        self.reach: float | np.ndarray = servos.reach * self._scales
        self._zeros = self.centre - self._scales * servos.centre
        # The servo adds its trim to each target itself. Only its readings may need it taken off.
        trims = np.radians([joint.sign * (joint.stored_trim_degrees or 0) for joint in joints])
        read_zeros = self._zeros - self._scales * trims * reads_include_trim
        self._read_maps = list(zip(read_zeros.tolist(), self._scales.tolist(), strict=True))

    def move(self, targets: np.ndarray, duration: float, joints: Sequence[int] | None = None) -> None:
        self._servos.move((targets - self._zeros) / self._scales, duration, joints)

    def release(self) -> None:
        self._servos.release()

    def read(self, queries: Iterable[Query], deadline: float) -> list[Reading]:
        readings = self._servos.read(queries, deadline)
        for index, (joint, quantity, value) in enumerate(readings):
            if quantity is Quantity.ANGLE and value is not None:
                zero, scale = self._read_maps[joint]
                readings[index] = Reading(joint, quantity, zero + scale * value)
        return readings

    def probe(self, servo: int) -> Answer:
        return self._servos.probe(servo)

    def lone_id(self) -> int | None:
        return self._servos.lone_id()

    def change_id(self, old: int, new: int) -> None:
        self._servos.change_id(old, new)


def calibrated(servos: Servos, robot: Robot, calibration: Calibration) -> Servos:
    """`servos` itself, if there is nothing to correct. A calibration that does not fit them is refused."""
    joints = [calibration.joints[name] for name in robot.joint_names]
    for trouble, has_it in (
        ("cannot reach its limits as calibrated", lambda i: not reaches_limits(servos, robot, i, joints[i])),
        (
            "has another stored trim than when it was calibrated",
            lambda i: _trim_changed(servos, i, joints[i]),
        ),
    ):
        if names := [name for index, name in enumerate(robot.joint_names) if has_it(index)]:
            raise OutOfDate(names, trouble)
    trimmed = calibration.reads_include_trim and any(joint.stored_trim_degrees for joint in joints)
    if trimmed or any(joint.offset_degrees or joint.scale != 1 for joint in joints):
        return CalibratedServos(servos, joints, calibration.reads_include_trim)
    return servos


def reaches_limits(servos: Servos, robot: Robot, index: int, joint: JointCalibration) -> bool:
    """Whether every target that the safety layer lets through is within the servo's travel."""
    centre = servos.centre[index] + math.radians(joint.offset_degrees or 0)
    farthest = max(robot.upper[index] - centre, centre - robot.lower[index])
    return bool(np.all(farthest <= servos.reach * joint.scale))


def _trim_changed(servos: Servos, index: int, joint: JointCalibration) -> bool:
    """As when the vendor's tool has since corrected the same error. One stray reply is not believed."""
    if joint.stored_trim_degrees is None or Quantity.TRIM not in servos.quantities:
        return False
    for _ in range(2):
        trim = ask(servos, [index], Quantity.TRIM, tries=2).get(index)
        if trim is None or abs(joint.sign * math.degrees(trim) - joint.stored_trim_degrees) < TRIM_ROUNDING:
            return False
    return True
