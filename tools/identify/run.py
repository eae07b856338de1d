"""The bench run. It swings each leg's last joint, which carries least and so shows the servo best."""

import numpy as np

from hal.description import Robot
from hal.kinematics import leg_points
from sim_training.physics.engine import GRAVITY
from tools.identify.servo_log import ServoLog, Trial
from tools.rig.bench import Bench
from tools.rig.owner import Stopped

WARNING = "The run brings the legs to the standing pose, then flicks each leg's last joint at full speed."
SWING = 1.2
"""rad, or as much of it as the joint has."""
SETTLE_TIME = 0.25
SLOWEST_SHARE = 0.4
"""Of the rated speed: a trial lasts long enough for such a servo to arrive."""
MINI_PUPPER_ROUNDS = 3
"""Its angles are read only every 24 ms, at another moment of the move each time."""


def record(bench: Bench, legs: int | None = None) -> ServoLog:
    """Of the first `legs`, or of all."""
    robot, trials, volts = bench.robot, [], []
    bench.measure()  # A servo that does not answer shows before the question.
    bench.ask_leave(WARNING)
    bench.switch_on()
    bench.stand()
    for joint in range(2, len(robot.links), 3)[:legs]:
        name, home = robot.joint_names[joint], float(bench.targets[joint])
        bench.owner.say(f"Moving {name}.")
        moving = np.arange(len(robot.links)) == joint
        ends = (robot.confine(np.where(moving, end, bench.targets))[joint] for end in (-np.inf, np.inf))
        room = max((end - home for end in ends), key=abs)
        swing, full = min(SWING, 0.9 * abs(room)), bench.max_step
        # Size and step: a small and a large jump, a sweep at walking speed, and one at full speed.
        moves = [(0.3 * full, full), (full, full), (swing / 2, 0.25 * full), (swing, full)]
        with bench.only(joint):
            for size, step in moves * (1 if robot.settings.timed_moves else MINI_PUPPER_ROUNDS):
                speed = min(SLOWEST_SHARE * robot.links[joint].top_speed, step / bench.period)
                for goal in (home + np.sign(room) * size, home):
                    trials.append(_trial(bench, joint, goal, SETTLE_TIME + size / speed, step))
        volts.append(bench.watchdog.battery.volts)
    if not (kept := [trial for trial in trials if trial]) or not any(volts):
        raise Stopped("no servo followed its moves; run skitter rig test")
    emulated = "an emulated " if bench.devices.simulation else "a "
    return ServoLog(
        robot=robot.name,
        volts=round(float(np.median([value for value in volts if value])), 2),
        source=f"{emulated}{robot.name} with the {bench.devices.board} board",
        trials=kept,
    )


def _trial(bench: Bench, joint: int, goal: float, seconds: float, step: float) -> Trial | None:
    """None if the joint did not get going: its one packet was probably lost."""
    response = bench.respond(joint, goal, seconds, step)
    moves, readings = np.array(response.moves), np.reshape(response.readings, (-1, 2))
    if not len(readings) or np.ptp(readings[:, 1]) < abs(goal - response.start) / 4:
        for _ in range(round(seconds / bench.period)):
            bench.tick()
        return None
    for timed in (readings, moves):
        timed[:, 0] = np.maximum(timed[:, 0] - response.moves[0][0], 0)
    inertia, gravity = _load(bench.robot, joint)
    return Trial(
        joint=bench.robot.joint_names[joint],
        inertia=inertia,
        gravity=gravity,
        target=round(response.start, 5),
        angle=round(readings[0, 1], 5),
        moves=moves.round(5).tolist(),
        readings=readings.round(5).tolist(),
    )


def _load(robot: Robot, joint: int) -> tuple[float, tuple[float, float]]:
    """The last link's inertia about its joint, and its weight's torque per sine and cosine of the angle."""
    link, poses = robot.links[joint], np.tile(robot.pose("stand"), (2, 1))
    own, lever = link.inertia, np.linalg.norm(np.cross(link.axis, link.inertia.centre))
    poses[:, joint] = 0, np.pi / 2
    knee, foot = leg_points(robot, poses)[:, joint // 3, 2:, 2].T
    cosine, sine = own.mass * GRAVITY * (foot - knee) * lever / np.linalg.norm(link.end)
    return float(link.axis @ own.tensor @ link.axis + own.mass * lever**2), (float(cosine), float(-sine))
