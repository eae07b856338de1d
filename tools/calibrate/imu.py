"""The IMU's mounting from two tilts, and the gyro's bias from the rests before and after them."""

import math

import numpy as np

from controller.estimator import is_at_rest
from hal.calibration import ImuCalibration, Vector
from hal.clock import Clock
from hal.devices import Imu
from tools.calibrate.joints import Unclear, patiently
from tools.calibrate.owner import Lean, Owner, Request
from tools.doctor.imu import listen

REST_SECONDS, TILT_SECONDS = 1.5, 0.5
LIFT = math.radians(30)
MIN_LIFT, MAX_LIFT = 12, 70
TILTS_AGREE = 30
"""Degrees by which the two tilts may differ on where forward is."""
LEVELS_AGREE = 4
BIASES_AGREE = math.radians(0.5)
SNAP_UP, SNAP_FORWARD = 8, 12
"""Degrees. Nearer than this to one of the chip's axes, the rest is the chip's bias or the hand's error."""


def measure_imu(imu: Imu, clock: Clock, owner: Owner) -> ImuCalibration:
    def rest(text: str) -> np.ndarray:
        owner.do(Request(text, lean=(0, 0, 0)))
        if not is_at_rest(samples := listen(imu, clock, REST_SECONDS).samples):
            raise Unclear("the robot moved while the gyro's bias was measured; let go of it")
        return samples.mean(axis=0)

    def lift(side: str, lean: Lean, up: np.ndarray) -> np.ndarray:
        """A lifted side comes to point upward, so that is the way in which gravity's reading moves."""
        owner.do(Request(f"Lift {side} by about 30 degrees, and hold it there for a moment.", lean=lean))
        tilted = _unit(listen(imu, clock, TILT_SECONDS).samples[:, 3:].mean(axis=0))
        if not MIN_LIFT <= (degrees := _degrees_between(tilted, up)) <= MAX_LIFT:
            raise Unclear(f"the robot was tilted by {degrees:.0f} degrees, not about 30")
        return _square_to(tilted, up)

    def measure() -> ImuCalibration:
        before = rest("Set the robot's body level, and let go.")
        up = _unit(before[3:])
        forward = lift("its front (the camera's end)", (0, -LIFT, 0), up)
        left = lift("its own left side, in place of the front,", (LIFT, 0, 0), up)
        if _degrees_between(forward, np.cross(left, up)) > TILTS_AGREE:
            raise Unclear("the two tilts disagree; left is the robot's own, as it faces away from you")
        after = rest("Set it level again, and let go.")
        if np.abs(after - before)[:3].max() > BIASES_AGREE:
            raise Unclear("the gyro's bias differs between the two rests, so the robot moved")
        if _degrees_between(_unit(after[3:]), up) > LEVELS_AGREE:
            raise Unclear("the robot does not lie as it did at first; set it level both times")
        mean = (before + after) / 2
        forward, up = forward + np.cross(left, up), _snapped(_unit(mean[3:]), SNAP_UP)
        forward = _square_to(_snapped(_square_to(forward, up), SNAP_FORWARD), up)
        bias = _rounded(np.degrees(mean[:3]), 2)
        return ImuCalibration(forward=_rounded(forward), up=_rounded(up), gyro_bias_degrees=bias)

    return patiently(measure, owner)


def describe_imu(imu: ImuCalibration, assumed: np.ndarray | None) -> str:
    def axis(vector: Vector) -> str:
        index = int(np.abs(vector).argmax())
        return f"{'-+'[vector[index] > 0]}{'xyz'[index]}" if abs(vector[index]) == 1 else str(list(vector))

    text = f"its {axis(imu.forward)} points forward and its {axis(imu.up)} up"
    if assumed is not None:
        cosine = (np.trace(imu.imu_to_body() @ assumed.T) - 1) / 2
        if (degrees := math.degrees(math.acos(np.clip(cosine, -1, 1)))) > SNAP_UP:
            text += f": it is rotated by {degrees:.0f} degrees from what was assumed"
    return text


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def _square_to(vector: np.ndarray, axis: np.ndarray) -> np.ndarray:
    return _unit(vector - (vector @ axis) * axis)


def _degrees_between(first: np.ndarray, second: np.ndarray) -> float:
    return math.degrees(math.atan2(np.linalg.norm(np.cross(first, second)), first @ second))


def _snapped(direction: np.ndarray, within: float) -> np.ndarray:
    axis = np.sign(direction) * (np.arange(3) == np.abs(direction).argmax())
    return axis if _degrees_between(direction, axis) < within else direction


def _rounded(vector: np.ndarray, digits: int = 4) -> Vector:
    x, y, z = (vector.round(digits) + 0.0).tolist()
    return x, y, z
