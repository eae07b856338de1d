"""The steps that switch servos on. However one ends, the servos are left limp."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from controller.release import FEEDBACK_TIME, glide, go_limp
from controller.safety import SafetyLayer
from hal.clock import Clock
from hal.description import Robot
from hal.devices import Devices, Quantity, Servos, ask
from hal.errors import SkitterError
from tools.calibrate.joints import all_angles

NUDGE = math.radians(6)
FOLLOWS_WITHIN = math.radians(3.5)
SETTLE_TIME = 0.2
LOOK_TIME = 4.0
POLL_TIME = 0.02
CREEP_SPEED = math.radians(8)
CREEP_LIMIT = math.radians(2.5)
SMALLEST_TRIM = math.radians(1.4)
"""A servo settles within three ticks, so half of a smaller trim could not be told from that."""


class JointFailed(SkitterError):
    def __init__(self, name: str, error: float) -> None:
        super().__init__(
            f"{name} stopped {math.degrees(abs(error)):.0f} degrees from its target; see that it turns freely"
        )
        self.name = name


def make_limp(robot: Robot, servos: Servos, clock: Clock) -> None:
    go_limp(SafetyLayer(robot, servos))
    clock.sleep(2 * FEEDBACK_TIME)
    if any(ask(servos, range(len(robot.joint_names)), Quantity.HOLDING).values()):
        raise SkitterError("a servo is still holding, so do not force it; run skitter doctor")


def _heed_key(devices: Devices) -> None:
    if devices.key.pressed():
        raise SkitterError("emergency stop: the key on the board is pressed; run the same command again")


def _wait(devices: Devices, clock: Clock, seconds: float) -> None:
    for _ in range(round(seconds / POLL_TIME)):
        _heed_key(devices)
        clock.sleep(POLL_TIME)


@contextmanager
def _then_limp(robot: Robot, devices: Devices) -> Iterator[SafetyLayer]:
    safety = SafetyLayer(robot, devices.servos)
    try:
        _heed_key(devices)
        yield safety
        go_limp(safety)  # Not in a `finally`, where an interruption would leave it half done.
    except BaseException:
        go_limp(safety)
        raise


def reads_include_trim(robot: Robot, devices: Devices, clock: Clock) -> bool:
    """Send the most trimmed of the uncalibrated servos to its own reading. If it sets off, they do."""
    servos = devices.servos
    if Quantity.TRIM not in servos.quantities:
        return False
    trims = ask(servos, range(len(robot.joint_names)), Quantity.TRIM)
    angles = all_angles(robot, servos)
    in_reach = np.abs(angles - servos.centre) < servos.reach
    slot = max(trims, key=lambda slot: abs(trims[slot]) * in_reach[slot], default=None)
    if slot is None or abs(trim := trims[slot]) * in_reach[slot] < SMALLEST_TRIM:
        return False
    seconds, telling = abs(trim) / CREEP_SPEED, min(abs(trim) / 2, CREEP_LIMIT)
    with _then_limp(robot, devices):
        # Not through the safety layer, whose limits would move a joint that has no zero yet.
        for _ in range(2):
            servos.move(angles, seconds, [slot])
        end = clock.now() + seconds + SETTLE_TIME
        while clock.now() < end:
            _wait(devices, clock, POLL_TIME)
            angle = ask(servos, [slot], Quantity.ANGLE).get(slot, angles[slot])
            if (angle - angles[slot]) * math.copysign(1, trim) > telling:
                return True
    return False


def nudge(robot: Robot, devices: Devices, clock: Clock, name: str) -> None:
    """Move one joint of the calibrated servos a few degrees, toward the middle of its range."""
    joint, angles = robot.joint_names.index(name), all_angles(robot, devices.servos)
    goal = robot.confine(angles)
    goal[joint] += math.copysign(NUDGE, (robot.lower[joint] + robot.upper[joint]) / 2 - goal[joint])
    with _then_limp(robot, devices) as safety:
        _reach(robot, devices, safety, clock, angles, [joint], robot.confine(goal))


def show_stand(robot: Robot, devices: Devices, clock: Clock) -> None:
    """Hold the standing pose in the air, for long enough to look at it."""
    everyone, angles = list(range(len(robot.joint_names))), all_angles(robot, devices.servos)
    with _then_limp(robot, devices) as safety:
        _reach(robot, devices, safety, clock, angles, everyone, robot.pose("stand"))
        _wait(devices, clock, LOOK_TIME)


def _reach(
    robot: Robot,
    devices: Devices,
    safety: SafetyLayer,
    clock: Clock,
    start: np.ndarray,
    joints: list[int],
    goal: np.ndarray,
) -> None:
    glide(robot, safety, clock, start, joints, goal, partial(_heed_key, devices))
    _wait(devices, clock, SETTLE_TIME)
    errors = all_angles(robot, devices.servos) - goal
    if abs(errors[worst := max(joints, key=lambda joint: abs(errors[joint]))]) > FOLLOWS_WITHIN:
        raise JointFailed(robot.joint_names[worst], errors[worst])
