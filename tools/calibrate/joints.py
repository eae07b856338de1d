"""Which servo turns a limp joint, which way, from what zero and how far, from two poses set by hand."""

import math
from collections.abc import Callable

import numpy as np

from hal.calibrated_servos import reaches_limits
from hal.calibration import MAX_OFFSET_DEGREES, MAX_SCALE, MIN_SCALE, JointCalibration
from hal.clock import Clock
from hal.description import Robot
from hal.devices import Quantity, Servos, ask
from hal.errors import SkitterError
from tools.calibrate.owner import Owner, Request
from tools.calibrate.poses import poses_of

TRIES = 3
HAND_ERROR = math.radians(3)
"""By which a pose set by eye may miss. A scale is corrected only when two such errors cannot explain it."""
SMALLEST_OFFSET = 1.5
"""Degrees. Below this the maker's zero is likelier to be right than the eye."""
STEADY = math.radians(1.5)
FRESH_TIME = 0.06


class Unclear(SkitterError):
    """A measurement that may succeed if the owner tries again."""


def patiently[Result](measure: Callable[[], Result], owner: Owner) -> Result:
    for _ in range(TRIES - 1):
        try:
            return measure()
        except Unclear as trouble:
            owner.say(f"  Once more: {trouble}")
    return measure()


def trim_shift(joint: JointCalibration) -> float:
    """The degrees by which its servo's stored trim turns a joint."""
    return joint.sign * joint.scale * (joint.stored_trim_degrees or 0)


def shifted(joint: JointCalibration, degrees: float) -> JointCalibration:
    offset = round((joint.offset_degrees or 0) + degrees, 1)
    return joint.model_copy(update={"offset_degrees": offset if abs(offset) >= SMALLEST_OFFSET else 0.0})


class JointGauge:
    """`servos` are uncalibrated. A turn is a servo's angle from its centre, in its own direction."""

    def __init__(self, robot: Robot, servos: Servos, clock: Clock, owner: Owner) -> None:
        self._robot, self._servos, self._clock, self._owner = robot, servos, clock, owner

    def measure(self, name: str, reads_include_trim: bool) -> JointCalibration:
        return patiently(lambda: self._measure(name, reads_include_trim), self._owner)

    def fits(self, name: str, joint: JointCalibration) -> bool:
        index, offset = self._robot.joint_names.index(name), abs(joint.offset_degrees or 0)
        return offset <= MAX_OFFSET_DEGREES and reaches_limits(self._servos, self._robot, index, joint)

    def _measure(self, name: str, reads_include_trim: bool) -> JointCalibration:
        robot, poses = self._robot, poses_of(name)
        angles, exact = np.array([pose.angle for pose in poses]), np.array([pose.exact for pose in poses])
        slot, turns = self._pose_twice(name)
        slope = float(np.diff(angles)[0] / np.diff(turns)[0])
        odd_scale = exact.all() and abs(abs(np.diff(turns)[0]) - abs(np.diff(angles)[0])) > 2 * HAND_ERROR
        if odd_scale or slope * robot.settings.joints[name].sign < 0:
            self._owner.say(f"  {name} turns {'an odd distance' if odd_scale else 'backwards'}. To be sure:")
            second_slot, second_turns = self._pose_twice(name)
            if second_slot != slot or np.abs(second_turns - turns)[exact].max() > 2 * HAND_ERROR:
                raise Unclear(f"two measurements of {name} disagree")
            turns = (turns + second_turns) / 2
            if np.diff(turns)[0] * np.diff(second_turns)[0] <= 0:
                raise Unclear(f"two measurements of {name} disagree")
        scale = round(float(abs(np.diff(angles)[0] / np.diff(turns)[0])), 3) if odd_scale else 1.0
        if not MIN_SCALE <= scale <= MAX_SCALE:
            raise Unclear(f"{name} seems to turn {scale:.1f} times as far as its servo; is its horn loose?")
        joint = JointCalibration(
            servo=robot.servo_ids[slot],
            sign=1 if slope > 0 else -1,
            scale=scale,
            stored_trim_degrees=self._stored_trim(slot),
        )
        centre = self._servos.centre[robot.joint_names.index(name)]
        offset = math.degrees((angles - centre - joint.sign * scale * turns)[exact].mean())
        trimmed = shifted(joint, offset + trim_shift(joint))
        joint = trimmed if reads_include_trim else shifted(joint, offset)
        # Whether readings include the trim may only come out in the powered check.
        if not self.fits(name, joint) and not (
            abs(offset) <= MAX_OFFSET_DEGREES and self.fits(name, trimmed)
        ):
            raise Unclear(misfit(name, joint))
        return joint

    def _pose_twice(self, name: str) -> tuple[int, np.ndarray]:
        """The index of the servo that moved, and its turn in each pose."""
        index, (first, second) = self._robot.joint_names.index(name), poses_of(name)
        self._owner.do(Request(f"{name}: turn it until {first.words}.", index, first.angle))
        before = self._turns()
        self._owner.do(
            Request(f"{name}: now turn only that joint, until {second.words}.", index, second.angle)
        )
        after = self._turns()
        travel = np.abs(after - before)
        *_, runner_up, slot = travel.argsort().tolist()
        if travel[slot] < abs(second.angle - first.angle) / MAX_SCALE:
            raise Unclear(f"no servo turned far enough with {name}; is its horn loose?")
        if travel[runner_up] > travel[slot] / 2:
            ids = self._robot.servo_ids
            raise Unclear(f"servos {ids[slot]} and {ids[runner_up]} both turned; hold the other joints still")
        return slot, np.array([before[slot], after[slot]])

    def _turns(self) -> np.ndarray:
        """Read twice, so that neither a moving hand nor one bad reply gets through."""
        robot, readings = self._robot, []
        for _ in range(2):
            self._clock.sleep(FRESH_TIME)
            readings.append(all_angles(robot, self._servos))
        if (change := np.abs(readings[1] - readings[0])).max() > STEADY:
            raise Unclear(f"servo {robot.servo_ids[change.argmax()]} was still moving")
        return robot.signs * (np.mean(readings, axis=0) - self._servos.centre)

    def _stored_trim(self, slot: int) -> float | None:
        if Quantity.TRIM not in self._servos.quantities:
            return None
        if not (trim := ask(self._servos, [slot], Quantity.TRIM)):
            raise Unclear(f"servo {self._robot.servo_ids[slot]} does not give its trim")
        return round(math.degrees(self._robot.signs[slot] * trim[slot]), 2) + 0.0


def all_angles(robot: Robot, servos: Servos) -> np.ndarray:
    angles = ask(servos, range(len(robot.joint_names)), Quantity.ANGLE)
    for joint, name in enumerate(robot.joint_names):
        if joint not in angles:
            raise SkitterError(f"{name}'s servo does not answer; run skitter doctor")
    return np.array([angles[joint] for joint in sorted(angles)])


def misfit(name: str, joint: JointCalibration) -> str:
    return (
        f"{name} is {abs(joint.offset_degrees or 0):.0f} degrees off zero, at scale {joint.scale:g}, "
        "so its servo cannot cover the joint's range; refit its horn nearer to zero"
    )


def describe(robot: Robot, name: str, joint: JointCalibration) -> str:
    """How it differs from the description, in words."""
    usual, notes = robot.settings.joints[name], []
    if joint.servo != usual.servo:
        other = robot.joint_names[robot.servo_ids.index(joint.servo)]
        notes.append(f"swapped: it has {other}'s servo (id {joint.servo})")
    if joint.sign != usual.sign:
        notes.append("reversed")
    if joint.offset_degrees:
        notes.append(f"zero off by {joint.offset_degrees:+.1f} degrees")
    if joint.scale != 1:
        notes.append(f"turns {joint.scale:g} times as far as it should")
    return ", ".join(notes) or "as designed"
