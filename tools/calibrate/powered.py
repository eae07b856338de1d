"""The steps that switch servos on. However one ends, the servos are left limp."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from controller.release import FEEDBACK_TIME, glide, go_limp
from controller.safety import SafetyLayer
from hal.clock import Clock
from hal.description import Robot
from hal.devices import Quantity, Servos, ask
from hal.errors import SkitterError
from tools.calibrate.joints import all_angles

NUDGE = math.radians(6)
FOLLOWS_WITHIN = math.radians(3.5)
SETTLE_TIME = 0.2
LOOK_TIME = 4.0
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


@contextmanager
def _then_limp(robot: Robot, servos: Servos) -> Iterator[SafetyLayer]:
    safety = SafetyLayer(robot, servos)
    try:
        yield safety
        go_limp(safety)  # Not in a `finally`, where an interruption would leave it half done.
    except BaseException:
        go_limp(safety)
        raise


def reads_include_trim(robot: Robot, servos: Servos, clock: Clock) -> bool:
    """Send the most trimmed of the uncalibrated `servos` to its own reading. If it sets off, they do."""
    if Quantity.TRIM not in servos.quantities:
        return False
    trims = ask(servos, range(len(robot.joint_names)), Quantity.TRIM)
    angles = all_angles(robot, servos)
    in_reach = np.abs(angles - servos.centre) < servos.reach
    slot = max(trims, key=lambda slot: abs(trims[slot]) * in_reach[slot], default=None)
    if slot is None or abs(trim := trims[slot]) * in_reach[slot] < SMALLEST_TRIM:
        return False
    seconds, telling = abs(trim) / CREEP_SPEED, min(abs(trim) / 2, CREEP_LIMIT)
    with _then_limp(robot, servos):
        # Not through the safety layer, whose limits would move a joint that has no zero yet.
        for _ in range(2):
            servos.move(angles, seconds, [slot])
        end = clock.now() + seconds + SETTLE_TIME
        while clock.now() < end:
            clock.sleep(0.02)
            angle = ask(servos, [slot], Quantity.ANGLE).get(slot, angles[slot])
            if (angle - angles[slot]) * math.copysign(1, trim) > telling:
                return True
    return False


def nudge(robot: Robot, servos: Servos, clock: Clock, name: str) -> None:
    """Move one joint of the calibrated `servos` a few degrees, toward the middle of its range."""
    joint, angles = robot.joint_names.index(name), all_angles(robot, servos)
    goal = robot.confine(angles)
    goal[joint] += math.copysign(NUDGE, (robot.lower[joint] + robot.upper[joint]) / 2 - goal[joint])
    with _then_limp(robot, servos) as safety:
        _reach(robot, servos, safety, clock, angles, [joint], robot.confine(goal))


def show_stand(robot: Robot, servos: Servos, clock: Clock) -> None:
    """Hold the standing pose in the air, for long enough to look at it."""
    everyone = list(range(len(robot.joint_names)))
    with _then_limp(robot, servos) as safety:
        _reach(robot, servos, safety, clock, all_angles(robot, servos), everyone, robot.pose("stand"))
        clock.sleep(LOOK_TIME)


def _reach(
    robot: Robot,
    servos: Servos,
    safety: SafetyLayer,
    clock: Clock,
    start: np.ndarray,
    joints: list[int],
    goal: np.ndarray,
) -> None:
    glide(robot, safety, clock, start, joints, goal)
    clock.sleep(SETTLE_TIME)
    errors = all_angles(robot, servos) - goal
    if abs(errors[worst := max(joints, key=lambda joint: abs(errors[joint]))]) > FOLLOWS_WITHIN:
        raise JointFailed(robot.joint_names[worst], errors[worst])
