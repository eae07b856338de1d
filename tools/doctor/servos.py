"""Checks of the servos, their bus and the battery. They send read requests only."""

import math
import statistics
from collections.abc import Iterator

import numpy as np

from controller.battery import no_pack_volts
from controller.config import SafetyConfig
from controller.servo_monitor import BUS_MARGIN, WARM_MARGIN
from hal.clock import Clock
from hal.description import Robot
from hal.devices import Answer, Quantity, Servos, ask
from tools.doctor.findings import Finding, Verdict, fail, ok, warn

PROBES = 12
"""Enough that a bus which loses half of its reads is not taken for a missing servo."""
READS = 20
NOISY, TOO_NOISY = 0.1, 0.3
"""Shares of one servo's reads that are lost. The controller rides out one in twenty."""
READS_PER_TICK = 3


def census(robot: Robot, servos: Servos) -> list[Finding]:
    """A failure for each joint that does not have an id to itself."""
    answers = {name: best_answer(servos, robot.settings.joints[name].servo) for name in robot.joint_names}
    silent = [name for name, answer in answers.items() if answer is Answer.SILENT]
    garbled = [name for name, answer in answers.items() if answer is Answer.GARBLED]
    if not silent and not garbled:
        return []
    strays = stray_ids(robot, servos)
    if len(silent) == len(answers) and not strays:
        return [fail("servos", "no servo answers", "switch the battery on, and check the servos' cable")]
    findings = []
    for name in garbled:
        detail = f"two servos answer to id {robot.settings.joints[name].servo} at once"
        other = f"the other is probably {' or '.join(silent)}" if silent else "one of them is a spare"
        findings.append(fail(name, f"{detail}; {other}", _new_id(servos, silent[0] if silent else "JOINT")))
    for name in silent:
        detail, fix = f"id {robot.settings.joints[name].servo} does not answer", "check its cable"
        if strays:
            detail += f", but id {' and '.join(map(str, strays))} does, which is no joint's"
            fix = _new_id(servos, name)
        elif garbled:
            fix = _new_id(servos, name)
        elif 1 < len(silent) <= 3:
            # A microcontroller drops the garbled reply of a doubled id, so both joints fall silent.
            detail += f"; it may share an id with {' or '.join(other for other in silent if other != name)}"
            fix += f". If this servo is a new one, {_new_id(servos, name)}"
        findings.append(fail(name, detail, fix))
    return findings


def best_answer(servos: Servos, servo: int) -> Answer:
    garbled = 0
    for _ in range(PROBES):
        if (answer := servos.probe(servo)) is Answer.CLEAR:
            return answer
        garbled += answer is Answer.GARBLED
    return Answer.GARBLED if garbled > PROBES / 2 else Answer.SILENT


def stray_ids(robot: Robot, servos: Servos) -> list[int]:
    others = [servo for servo in servos.possible_ids if servo not in robot.servo_ids]
    return [servo for servo in others if Answer.CLEAR in (servos.probe(servo), servos.probe(servo))]


def _new_id(servos: Servos, name: str) -> str:
    if servos.boots_holding:
        return "set its id with the vendor's tools"
    return f"give it its id with skitter calibrate --new-servo {name}"


def check_servos(robot: Robot, servos: Servos, limits: SafetyConfig) -> Iterator[Finding]:
    troubles = {finding.check: finding for finding in census(robot, servos)}
    if "servos" in troubles:
        yield troubles["servos"]
        return
    for joint, name in enumerate(robot.joint_names):
        yield troubles.get(name) or _check_servo(robot, servos, joint, limits)


def _check_servo(robot: Robot, servos: Servos, joint: int, limits: SafetyConfig) -> Finding:
    name, servo = robot.joint_names[joint], robot.servo_ids[joint]
    readings = servos.read([(joint, Quantity.ANGLE)] * READS, math.inf)
    angles = [value for _, _, value in readings if value is not None]
    values = {"id": servo, "error_rate": 1 - len(angles) / READS}
    parts = [f"id {servo:2}"]
    if angles:
        values["angle"] = statistics.median(angles)
        parts.append(f"{math.degrees(values['angle']):z6.1f} deg")
    own = servos.quantities - (set() if servos.servos_measure_volts else {Quantity.VOLTS})
    for quantity, form in ((Quantity.VOLTS, "{:.1f} V"), (Quantity.CELSIUS, "{:.0f} C")):
        if quantity in own and (answer := ask(servos, [joint], quantity)):
            values[quantity.value] = answer[joint]
            parts.append(form.format(answer[joint]))
    detail = ", ".join([*parts, f"{values['error_rate']:.0%} of reads lost"])
    if (excess := values.get("celsius", -math.inf) - limits.servo_hot_celsius) >= -WARM_MARGIN:
        verdict, fix = excess >= 0, "let it cool, and see that the leg turns freely"
    elif values["error_rate"] > NOISY:
        fix = "reseat its cable. If all servos lose reads on a Pi 4 board, vary ports.turnaround_ms"
        verdict = values["error_rate"] > TOO_NOISY
    else:
        return ok(name, detail, **values)
    return Finding(name, Verdict.FAIL if verdict else Verdict.WARN, detail, fix, values)


def check_bus_time(
    robot: Robot, servos: Servos, clock: Clock, imu_time: float, rate_hz: float
) -> Iterator[Finding]:
    """`imu_time` is what reading a tick's samples took. No move may be sent, so theirs is worked out."""
    times = []
    for joint in list(range(len(robot.joint_names))) * 2:
        began = clock.now()
        if ask(servos, [joint], Quantity.ANGLE, tries=1):
            times.append(clock.now() - began)
    if not times:
        return
    read, moves = statistics.median(times), robot.settings.move_wire_time * len(robot.joint_names)
    needed, period = imu_time + moves + READS_PER_TICK * read + BUS_MARGIN, 1 / rate_hz
    detail = (
        f"a tick needs {1000 * needed:.1f} of {1000 * period:.0f} ms: IMU {1000 * imu_time:.1f}, "
        f"moves {1000 * moves:.1f}, {READS_PER_TICK} reads of {1000 * read:.1f}, margin {1000 * BUS_MARGIN:g}"
    )
    values = {"needed": needed, "period": period, "read": read, "imu": imu_time}
    if needed <= period:
        yield ok("bus time", detail, **values)
        return
    fix = "stop other programs that load the CPU; on a USB adapter, set its latency_timer to 1"
    if imu_time > period / 5:
        fix = "add dtparam=i2c_arm_baudrate=400000 to config.txt, and reboot"
    # With room for one read a tick, the controller keeps time but watches the servos more slowly.
    yield (fail if needed - (READS_PER_TICK - 1) * read > period else warn)("bus time", detail, fix, **values)


def check_battery(robot: Robot, servos: Servos) -> Iterator[Finding]:
    if not (readings := ask(servos, range(len(robot.joint_names)), Quantity.VOLTS, tries=1)):
        return
    volts, pack = float(np.median(list(readings.values()))), robot.settings.battery
    if volts < no_pack_volts(pack):
        yield fail("battery", f"the servos get only {volts:.1f} V", "switch the battery on", volts=volts)
    elif volts < pack.low:
        yield fail("battery", f"{volts:.1f} V; it rises only above {pack.low:g} V", "charge it", volts=volts)
    else:
        yield ok("battery", f"{volts:.1f} V (full is {pack.full:g}, low is {pack.low:g})", volts=volts)
