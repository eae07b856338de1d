"""The checks that move no servo: the bus, and the IMU."""

import math

import numpy as np

from controller.estimator import MAX_GYRO_BIAS, REST_ACCEL_SPREAD, REST_GYRO_SPREAD
from controller.release import FEEDBACK_TIME
from hal.devices import Answer, DeviceError, Quantity
from hal.lx_servos import EXCHANGE_TIME
from tools.doctor.imu import GRAVITY, listen
from tools.rig.bench import Bench
from tools.rig.outcome import Outcome

READS = 40
MAX_JOINT_LOSS, MAX_BUS_LOSS = 0.25, 0.05
IMU_SECONDS = 2.0
LEVEL_DEGREES = 15
MIN_LIFT = math.radians(10)
MAX_LIFT_ERROR = math.radians(30)


def check_bus(bench: Bench, found: Outcome) -> None:
    robot, servos, clock = bench.robot, bench.devices.servos, bench.clock
    found.header = "Joint", "Id", "Lost", "Median read, ms", "Slowest, ms", "Angle, °"
    answered, losses = False, []
    clock.sleep(FEEDBACK_TIME)
    for joint, (name, servo) in enumerate(zip(robot.joint_names, robot.servo_ids, strict=True)):
        times, angles, lost = [], [], 0
        for _ in range(READS):
            bench.owner.check()
            began = clock.now()
            for _, _, angle in servos.read([(joint, Quantity.ANGLE)], math.inf):
                lost += angle is None
                if angle is not None:
                    times.append(1000 * (clock.now() - began))
                    angles.append(math.degrees(angle))
        figures = [f"{value:z.1f}" for value in (np.median(times), max(times), angles[-1])] if times else []
        found.rows.append((name, servo, f"{lost} of {READS}", *figures))
        if any(servos.probe(servo) is Answer.GARBLED for _ in range(lost)) and lost > MAX_JOINT_LOSS * READS:
            found.problems.append(f"{name} (id {servo}) answers garbled: two servos may share its id")
        elif not times:
            found.problems.append(
                f"{name} (id {servo}) does not answer: it is unplugged, has another id, or shares its id"
            )
        elif lost > MAX_JOINT_LOSS * READS:
            found.problems.append(f"{name} lost {lost} of {READS} replies: check its cable")
        else:
            losses.append(lost / READS)
        answered |= bool(times)
    if not answered:
        found.problems[:] = ["no servo answers; check the power switch, the cable, and 'board' in the config"]
        return
    loss = sum(losses) / max(len(losses), 1)
    found.summary = (
        f"{len(losses)} of {len(robot.links)} servos answer well, and lose {loss:.1%} of their replies"
    )
    if loss > MAX_BUS_LOSS:
        found.problems.append(f"the bus loses {loss:.0%} of its replies: check the cables")


def check_latency(bench: Bench, found: Outcome) -> None:
    """Apart from the bus's check, as a slow bus is no reason to keep the legs still."""
    times = []
    for joint in 3 * [*range(len(bench.robot.links))]:
        began = bench.clock.now()
        bench.devices.servos.read([(joint, Quantity.ANGLE)], math.inf)
        times.append(1000 * (bench.clock.now() - began))
    found.summary = f"a read takes {np.median(times):.1f} ms, at worst {max(times):.1f}"
    if np.median(times) > 1000 * EXCHANGE_TIME:
        found.problems.append(f"reads take over {1000 * EXCHANGE_TIME:g} ms each: is the computer busy?")


def check_imu_at_rest(bench: Bench, found: Outcome) -> None:
    samples = _listen(bench, IMU_SECONDS)
    mean, noise = samples.mean(axis=0), samples.std(axis=0)
    gravity = float(np.linalg.norm(mean[3:]))
    tilt = math.degrees(math.acos(mean[5] / gravity))
    found.header = "Axis", "Gyro bias, °/s", "Gyro noise, °/s", "Specific force, m/s²", "Its noise, m/s²"
    columns = np.degrees(mean[:3]), np.degrees(noise[:3]), mean[3:], noise[3:]
    found.rows = [
        (axis, *(f"{column[index]:z.2f}" for column in columns)) for index, axis in enumerate("xyz")
    ]
    found.summary = (
        f"noise {math.degrees(noise[:3].max()):.2f} deg/s and {noise[3:].max():.3f} m/s2; "
        f"{tilt:.0f} degrees from level"
    )
    if noise[:3].max() > REST_GYRO_SPREAD or noise[3:].max() > REST_ACCEL_SPREAD:
        found.problems.append("the IMU is too noisy for the robot to rise: is the stand still?")
    if np.abs(mean[:3]).max() > MAX_GYRO_BIAS:
        found.problems.append(f"the gyro reads {np.degrees(np.abs(mean[:3])).max():.0f} deg/s at rest")
    if abs(gravity / GRAVITY - 1) > 0.15:
        found.problems.append(f"the IMU gives gravity as {gravity:.1f} m/s2")
    if bench.devices.imu_to_body is None:
        found.problems.append("the IMU's mounting is unknown: run skitter calibrate")
    elif tilt > LEVEL_DEGREES:
        found.problems.append(
            f"the IMU reads a tilt of {tilt:.0f} degrees: level the stand, or run skitter calibrate"
        )


def check_imu_heading(bench: Bench, found: Outcome) -> None:
    """Gravity alone cannot show a chip that is turned about the vertical."""
    level = _listen(bench, 0.5)[:, 3:].mean(axis=0)
    for _ in range(3):
        bench.ask("The legs are limp. Lift the robot's front by about 30 degrees, hold it, and press Enter.")
        forward, left, _ = (_listen(bench, 0.5)[:, 3:].mean(axis=0) - level) / GRAVITY
        if math.hypot(forward, left) > math.sin(MIN_LIFT):
            error = math.degrees(math.atan2(left, forward))
            found.summary = f"lifting the front reads as a lift {abs(error):.0f} degrees from the front"
            if abs(error) > math.degrees(MAX_LIFT_ERROR):
                found.problems.append(f"the IMU is turned by {abs(error):.0f} degrees: run skitter calibrate")
            return
        bench.owner.say("The IMU felt no tilt.")
    found.problems.append("the IMU felt no tilt when the front was lifted")


def _listen(bench: Bench, seconds: float) -> np.ndarray:
    """Samples in the body's axes."""
    samples = listen(bench.devices.imu, bench.clock, seconds, bench.period).samples
    bench.owner.check()
    if not samples[:, 3:].any():
        raise DeviceError("the IMU reads only zeros")
    mounting = bench.devices.imu_to_body
    return samples if mounting is None else (samples.reshape(-1, 3) @ mounting.T).reshape(-1, 6)
