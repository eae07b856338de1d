"""Listening to the IMU, and judging what it gives on a robot that lies level."""

import math
import statistics
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from controller.estimator import is_at_rest
from hal.clock import Clock
from hal.devices import DeviceError, Devices, Imu
from tools.doctor.findings import Finding, fail, failure, ok, warn

GRAVITY = 9.81
WARM_UP = 0.6
"""Seconds in which the chip is set up, and samples that have waited in a buffer are thrown away."""
LEVEL_DEGREES = 25
MEASURE = "skitter calibrate --imu"


class Heard(NamedTuple):
    samples: np.ndarray
    read_time: float
    errors: int


def listen(imu: Imu, clock: Clock, seconds: float, period: float = 0.02) -> Heard:
    """Raises DeviceError unless at least half of the samples come."""
    batches, times, errors = [np.empty((0, 6))], [], []
    start = clock.now() + WARM_UP
    while (began := clock.now()) < start + seconds:
        try:
            samples = imu.read()
            if began >= start:
                batches.append(samples)
                times.append(clock.now() - began)
        except DeviceError as error:
            errors += [error] * (began >= start)
        clock.sleep(began + period - clock.now())
    if len(samples := np.vstack(batches)) < imu.rate_hz * seconds / 2:
        raise errors[-1] if errors else DeviceError("the IMU gives too few samples")
    return Heard(samples, statistics.median(times), len(errors))


def hear_imu(devices: Devices, clock: Clock, period: float) -> Heard | Finding:
    try:
        return listen(devices.imu, clock, 1.0, period)
    except DeviceError as error:
        return failure("imu", error, "switch the robot off, reseat its board and its IMU, and switch it on")


def check_imu(heard: Heard, imu_to_body: np.ndarray | None) -> Iterator[Finding]:
    gyro, accel = np.split(heard.samples.mean(axis=0), 2)
    values = {"gravity": float(np.linalg.norm(accel)), "gyro_bias": float(np.abs(gyro).max())}
    detail = f"gravity {values['gravity']:.2f} m/s2, gyro bias {math.degrees(values['gyro_bias']):.1f} deg/s"
    if not is_at_rest(heard.samples):
        yield warn("imu", f"{detail}, but not at rest", "put the robot down, and run this again", **values)
    elif abs(values["gravity"] / GRAVITY - 1) > 0.2:
        yield fail("imu", detail, "switch the robot off and on. If it stays, replace the IMU", **values)
    elif heard.errors:
        yield warn("imu", f"{detail}; {heard.errors} reads failed in 1 s", "reseat its wires", **values)
    else:
        yield ok("imu", detail, **values)
    if imu_to_body is None:
        yield warn("imu mounting", "unknown, so the robot will stand but not walk", MEASURE)
        return
    x, y, z = imu_to_body @ accel
    tilt = math.atan2(math.hypot(x, y), z)
    detail = f"it puts the body {math.degrees(tilt):.0f} deg from level"
    if math.degrees(tilt) > LEVEL_DEGREES:
        yield fail("imu mounting", detail, f"if the robot is level, the IMU is turned: {MEASURE}", tilt=tilt)
    else:
        yield ok("imu mounting", detail, tilt=tilt)
