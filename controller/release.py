"""Put down a robot whose controller is gone. Servos hold their last goal for as long as they have power."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from controller.motions import REPEATS, Ramp, approach
from controller.safety import SafetyLayer
from hal.clock import Clock
from hal.description import Robot
from hal.devices import DeviceError, Devices, Quantity, Query, Reading, ask

FEEDBACK_TIME = 0.05
"""Twice the age that a Mini Pupper's readings can have."""


def release(robot: Robot, devices: Devices, clock: Clock) -> str:
    """Lower the servos that report that they are holding, and make them limp. Says what it did."""
    safety = SafetyLayer(robot, devices.servos)
    torque = ask(devices.servos, range(len(robot.joint_names)), Quantity.HOLDING)
    if not torque:
        safety.exchange([(0, Quantity.HOLDING)], math.inf)()  # If the port is at fault, this says how.
        return "no servo answers; nothing was moved"
    holding = [joint for joint, on in torque.items() if on]
    if not holding:
        if devices.servos.boots_holding:  # A servo with no load may yet be switched on.
            go_limp(safety)
        return "no servo is holding; nothing was moved"
    if angles := ask(devices.servos, holding, Quantity.ANGLE):
        measured = np.array([angles.get(joint, angle) for joint, angle in enumerate(robot.pose("sit"))])
        glide(robot, safety, clock, measured, list(angles))
    go_limp(safety)
    clock.sleep(FEEDBACK_TIME)
    if not (torque := ask(devices.servos, holding, Quantity.HOLDING)):
        raise DeviceError(
            "the servos stopped answering while the robot was lowered; they may still be holding"
        )
    if stubborn := [joint for joint, on in torque.items() if on]:
        return f"lowered the robot, but {robot.joint_names[stubborn[0]]} is still holding"
    return f"lowered the robot and released {len(holding)} servos"


def _exchange(safety: SafetyLayer, queries: list[Query], deadline: float = math.inf) -> list[Reading]:
    """One failed exchange must not leave the robot half-way down and holding."""
    with suppress(DeviceError):
        return safety.exchange(queries, deadline)()
    return []


def go_limp(safety: SafetyLayer) -> None:
    safety.release()
    for _ in range(REPEATS):
        _exchange(safety, [])


def glide(
    robot: Robot,
    safety: SafetyLayer,
    clock: Clock,
    measured: np.ndarray,
    joints: list[int],
    goal: np.ndarray | None = None,
    each_tick: Callable[[], None] = lambda: None,
) -> None:
    """Ramp these joints to `goal`, or to the `sit` pose. Any other gets no move, which would switch it on."""
    rate_hz = min(robot.settings.rates_hz)
    period, max_step = 1 / rate_hz, robot.max_step(rate_hz)
    targets = safety.arm(measured, tuple(joints))
    ramp = Ramp(robot, targets, goal, measured)
    while not ramp.finished:
        each_tick()
        deadline = clock.now() + period
        targets = safety.move(
            approach(targets, ramp.step(period), max_step), period + ramp.entry_time, max_step
        )
        readings = _exchange(safety, [(joint, Quantity.ANGLE) for joint in joints], deadline)
        for joint, _, angle in readings:
            if angle is not None:
                ramp.observe(joint, angle)
        joints = joints[len(readings) :] + joints[: len(readings)]
        clock.sleep(deadline - clock.now())
