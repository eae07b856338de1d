"""Each joint's direction, zero, range and step response."""

import math
import re

import numpy as np

from hal.description import Robot
from hal.kinematics import leg_points
from tools.pages.svg_chart import Trace, chart
from tools.rig.bench import Bench
from tools.rig.outcome import Outcome

NUDGE = 0.25
NUDGE_SPEED = 0.4
RANGE_SHARE = 0.9
"""Of the way from the standing pose to each limit."""
TOLERANCE = 0.1
"""rad from its target, for a joint at rest that carries only its leg."""
STEP_SECONDS = 0.35
SLOWEST_HALF_STEP = 0.15
SLOWER_THAN_PEERS = 1.5
STEP_TIMING = 0.012
"""How well the moment of half a step is known: half the time between a Mini Pupper's readings."""
_WAYS = (("forward", "backward"), ("to the robot's left", "to the robot's right"), ("up", "down"))


def check_directions(bench: Bench, found: Outcome) -> None:
    """A servo reads back its own count, so only an eye can tell which joint turned, and which way."""
    found.header = "Joint", "Should have moved", "Seen"
    bench.owner.say("Each joint now moves a little, alone, and back. Left and right are the robot's own.")
    for joint, name in enumerate(bench.robot.joint_names):
        answer = "a"
        while answer in ("a", "again"):
            bench.owner.say(f"Watch {name}.")
            way, followed = _nudge(bench, joint)
            question = f"Did {name} first move its foot {way}? [y]es, [n]o, [o]ther joint, [a]gain:"
            answer = "?" if followed else "stuck"
            while followed and answer not in ("y", "yes", "n", "no", "o", "other", "a", "again"):
                answer = bench.ask(question)
        seen, problem = {
            "y": ("yes", ""),
            "n": ("the other way", f"{name} turns the wrong way: run skitter calibrate"),
            "o": ("another joint", f"{name}'s id moves another joint: two servos are swapped"),
            "s": ("it did not follow", f"{name} does not follow a small move: it is blocked or reversed"),
        }[answer[0]]
        found.rows.append((name, f"its foot {way}", seen))
        found.problems += [problem] if problem else []
    found.summary = (
        f"{len(found.rows) - len(found.problems)} of {len(found.rows)} joints were seen to be right"
    )


def foot_direction(robot: Robot, angles: np.ndarray, joint: int, change: float) -> str:
    """In words, with a second direction if that is nearly as plain."""
    poses = np.array([angles, angles + change * (np.arange(len(angles)) == joint)])
    before, after = leg_points(robot, poses)[:, joint // 3, 3]
    shift = after - before
    plain = [axis for axis in np.argsort(-np.abs(shift)) if abs(shift[axis]) > 0.6 * np.abs(shift).max()]
    return " and ".join(_WAYS[axis][int(shift[axis] < 0)] for axis in plain[:2])


def _nudge(bench: Bench, joint: int) -> tuple[str, bool]:
    """Towards the side with more room. Returns the way that the foot should go, and whether the joint did."""
    robot = bench.robot
    bench.switch_on([joint])
    start = bench.targets.copy()
    unit = np.arange(len(start)) == joint
    rooms = [robot.confine(start + far * unit)[joint] - start[joint] for far in (-math.pi, math.pi)]
    change = math.copysign(NUDGE, sum(rooms))
    shares = np.linspace(0, 1, round(NUDGE / NUDGE_SPEED / bench.period))
    for share in shares:
        bench.tick(start + share * change * unit)
    followed = abs(bench.measure()[joint] - bench.targets[joint]) < TOLERANCE
    for share in shares[::-1]:
        bench.tick(start + share * change * unit)
    bench.go_limp()
    return foot_direction(robot, start, joint, change), followed


def check_poses(bench: Bench, found: Outcome) -> None:
    """A horn or trim that is off shows in any pose, and a wrong scale in one of two."""
    robot = bench.robot
    stand, named = robot.pose("stand"), dict[str, None]()
    second = (stand + robot.pose("sit")) / 2
    second[::3] = 0.6 * np.minimum(robot.upper, -robot.lower)[::3].min()
    if robot.settings.linkage:  # Its abduction is measured the same way on both sides.
        second[::3] *= np.sign([leg[0].origin[1] for leg in robot.legs])
    bench.switch_on()
    for pose in (stand, second):
        bench.ramp(pose)
        question = (
            "Every leg should now be bent alike. Type each joint that differs from the others, or none:"
        )
        while True:
            names = re.findall(r"[^\s,]+", bench.ask(question))
            if names in (["none"], ["no"], ["n"]):
                break
            if names and set(names) <= set(robot.joint_names):
                named |= dict.fromkeys(names)
                break
            bench.owner.say(f"The joints are {', '.join(robot.joint_names)}.")
        found.problems[:] = [f"{name} is off its zero or its scale: run skitter calibrate" for name in named]
        if named:
            break
    bench.go_limp()
    found.summary = "the legs were seen to differ" if named else "the legs were seen to be alike in two poses"


def check_ranges(bench: Bench, found: Outcome) -> None:
    robot = bench.robot
    stand, depths = robot.pose("stand"), np.arange(len(robot.links)) % 3
    asked, reached = np.zeros((2, 2, len(stand)))
    bench.switch_on()
    for depth in range(3):
        for end, limit in enumerate((robot.lower, robot.upper)):
            moving = depths == depth
            far = np.where(moving, limit, stand)
            goal = stand + RANGE_SHARE * (robot.confine(far) - stand)
            bench.ramp(goal)
            asked[end, moving], reached[end, moving] = goal[moving], bench.measure()[moving]
            for joint in np.flatnonzero(moving & (np.abs(asked[end] - reached[end]) > TOLERANCE)).tolist():
                got, wanted = np.degrees([reached[end, joint], asked[end, joint]])
                found.problems.append(
                    f"{robot.joint_names[joint]} stops at {got:.0f} degrees on its way to {wanted:.0f}: "
                    "something is in the way, or its zero is off"
                )
        bench.ramp(stand)
    found.header = "Joint", "Asked, °", "Reached, °"
    for joint, name in enumerate(robot.joint_names):
        spans = ("{:.0f} to {:.0f}".format(*np.degrees(ends[:, joint])) for ends in (asked, reached))
        found.rows.append((name, *spans))
    found.summary = (
        f"the worst joint ends {np.degrees(np.abs(asked - reached)).max():.1f} degrees from its target"
    )


def check_steps(bench: Bench, found: Outcome) -> None:
    robot, step = bench.robot, bench.max_step
    bench.stand()
    found.header = "Joint", "Half way after, ms", "Overshoot, °", "Error at the end, °"
    halves, traces = np.zeros(len(robot.links)), []
    for joint, name in enumerate(robot.joint_names):
        home, figures = bench.targets[joint], []
        with bench.only(joint):
            for goal in (home + step, home):
                response = bench.respond(joint, goal, STEP_SECONDS, step)
                times, angles = np.reshape(response.readings or [(0, response.start)], (-1, 2)).T
                done = (angles - response.start) / (goal - response.start)
                figures.append(
                    (_half_time(times, done), max(done.max() - 1, 0) * step, abs(done[-1] - 1) * step)
                )
        leg = name.rpartition("_")[0].replace("_", " ")
        traces.append(Trace(leg, 1000 * times, math.degrees(step) * done, joint // 3))
        # The better of two: a lost packet or a late host spoils one step, and a bad servo both.
        halves[joint], overshoot, error = np.min(figures, axis=0)
        found.rows.append(
            (name, f"{1000 * halves[joint]:.0f}", *(f"{x:.1f}" for x in np.degrees([overshoot, error])))
        )
        if error > TOLERANCE:
            found.problems.append(f"{name} is still {math.degrees(error):.0f} degrees off after a step")
    for joint, name in enumerate(robot.joint_names):
        usual = np.median(halves[joint % 3 :: 3])
        if halves[joint] > min(SLOWER_THAN_PEERS * usual + STEP_TIMING, SLOWEST_HALF_STEP):
            found.problems.append(
                f"{name} is slow: half a step takes {1000 * halves[joint]:.0f} ms, "
                f"and {1000 * usual:.0f} on a typical leg"
            )
    for depth, name in enumerate(robot.joint_names[:3]):
        title = f"Each {name.rpartition('_')[2]}: degrees against ms"
        found.charts.append(
            chart(title, traces[depth::3], (0, 1000 * STEP_SECONDS), [], least_range=1, max_gap=math.inf)
        )
    quickest, slowest = 1000 * halves.min(), 1000 * halves.max()
    found.summary = (
        f"half a step of {math.degrees(step):.0f} degrees takes {quickest:.0f} to {slowest:.0f} ms"
    )


def _half_time(times: np.ndarray, done: np.ndarray) -> float:
    if not len(past := np.flatnonzero(done >= 0.5)):
        return STEP_SECONDS
    around = slice(max(past[0] - 1, 0), past[0] + 1)
    return float(np.interp(0.5, done[around], times[around]))
