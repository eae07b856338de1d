"""Move a robot that is on a stand, under the controller's own safety layer and watchdog."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from controller.alarms import Action
from controller.config import Config
from controller.motions import RAMP_SPEED, REPEATS, Ramp, approach
from controller.release import FEEDBACK_TIME, go_limp
from controller.safety import SafetyLayer
from controller.senses import Senses
from controller.watchdog import Watchdog
from controller.wiring import connect
from hal import lx_protocol
from hal.calibration import Calibration, load_calibration
from hal.clock import Clock
from hal.description import Robot, load_robot
from hal.devices import DeviceError, Devices, Quantity, Query, Reading
from tools.doctor.examine import stage
from tools.doctor.port import who_holds_port
from tools.rig.owner import Owner, Stopped

STEADY_TIMEOUT = 6.0
"""A Mini Pupper takes four seconds to centre its legs at power-on."""
HOLDING_PATIENCE = 120.0
FAR_OUTSIDE = 0.5
"""rad past a limit. A limp joint that reads so is more likely miswired than bent."""
POLL_TIME = 0.001
REQUEST_TIME = 6 * lx_protocol.BYTE_TIME
PROXY_CYCLE = 0.024
"""How often a Mini Pupper's firmware reads each servo."""
PROXY_LAG = 0.0014
"""From a Mini Pupper's socket to a servo: the UART, and half of the firmware's 2 ms cycle."""


@dataclass
class Response:
    """One joint's answer to a quick move. Times are as near the servo as we know them."""

    start: float
    """The target that it was holding."""
    moves: list[tuple[float, float, float]] = field(default_factory=list)
    """Time, target and the ramp's duration."""
    readings: list[tuple[float, float]] = field(default_factory=list)
    """Time and angle."""


class Bench:
    """It writes to no servo before `ask_leave`. What would make the controller sit raises Stopped."""

    def __init__(self, robot: Robot, devices: Devices, clock: Clock, config: Config, owner: Owner) -> None:
        self.robot, self.devices, self.clock, self.config, self.owner = robot, devices, clock, config, owner
        rate_hz = min(robot.settings.rates_hz)
        self.period, self.max_step = 1 / rate_hz, robot.max_step(rate_hz)
        self.senses = Senses(devices)
        self.watchdog = Watchdog(robot, config.safety, devices.servos)
        self._safety = SafetyLayer(robot, devices.servos)
        self.may_move = False
        self._unwatched = np.zeros(len(robot.links))
        """NaN for a joint that is left limp, so that the watchdog does not take it for stalled."""

    @property
    def targets(self) -> np.ndarray:
        assert self._safety.targets is not None
        return self._safety.targets

    def ask_leave(self, warning: str) -> None:
        self.owner.say(
            f"{warning}\nFix the robot on a stand, with room for every leg to swing, and keep hands clear.\n"
            "Ctrl-C makes it go limp at once."
        )
        if self.owner.ask("Is it on a stand, and may it move? [yes/no]", lambda: None) not in ("y", "yes"):
            raise Stopped("the answer was not yes, so nothing was moved")
        self.may_move = True

    def ask(self, question: str) -> str:
        """Servos that are holding stay watched."""
        give_up_at = self.clock.now() + HOLDING_PATIENCE

        def watch() -> None:
            if self._safety.targets is not None:
                self.tick()
                if self.clock.now() > give_up_at:
                    raise Stopped(f"no answer for {HOLDING_PATIENCE:g} s while the servos were holding")

        return self.owner.ask(question, watch)

    def read(self, queries: Sequence[Query], deadline: float = math.inf) -> list[Reading]:
        """Send the move that is waiting, if any, and ask. The watchdog counts a port that fails."""
        try:
            return self._safety.exchange(queries, deadline)()
        except DeviceError as error:
            self.watchdog.servos.port_failed(str(error))
            return []

    def tick(self, wanted: np.ndarray | None = None, extra_time: float = 0.0) -> dict[int, float]:
        """One period of the robot's loop. Returns the angles that were read, by joint."""
        self.owner.check()
        now, senses, safety = self.clock.now(), self.senses, self._safety
        senses.take(sensed := senses.read(now, ()))
        # A robot on a stand cannot fall, and its IMU may be the very thing that is mounted wrongly.
        alarms = self.watchdog.check(sensed, np.zeros(3), safety.targets is None, 0, now, self.period)
        if alarms and alarms[0].action >= Action.SIT:
            raise Stopped(alarms[0].reason)
        if wanted is not None:
            safety.move(wanted, self.period + extra_time, self.max_step)
        if readings := self.read(self.watchdog.servos.queries(True), now + self.period):
            self.watchdog.take(
                readings, None if safety.targets is None else safety.targets + self._unwatched, now
            )
        self.clock.sleep(now + self.period - self.clock.now())
        return {
            j: value for j, quantity, value in readings if quantity is Quantity.ANGLE and value is not None
        }

    def measure(self) -> np.ndarray:
        """Every joint's angle, once all are at rest."""
        servos, give_up_at = self.watchdog.servos, self.clock.now() + STEADY_TIMEOUT
        for _ in range(math.ceil(0.2 / self.period)):
            self.tick()
        servos.forget_angles()
        while unsteady := servos.unsteady_joints():
            if self.clock.now() > give_up_at:
                raise Stopped(f"{unsteady[0]} gives no steady angle")
            self.tick()
        return servos.angles()

    def switch_on(self, joints: Sequence[int] | None = None) -> None:
        """Make these limp joints, or all, hold where they are. One outside its limits comes in slowly."""
        assert self.may_move
        measured = self.measure()
        self._unwatched[:] = np.nan
        self._unwatched[slice(None) if joints is None else list(joints)] = 0
        outside = np.abs(self.robot.confine(measured) - measured)
        worst = np.nanargmax(outside + self._unwatched)
        if outside[worst] > FAR_OUTSIDE:
            name, degrees = self.robot.joint_names[worst], math.degrees(measured[worst])
            raise Stopped(
                f"{name} reads {degrees:.0f} degrees, far outside its range; bend the leg to a standing "
                "pose by hand, or if it is in one, run skitter calibrate"
            )
        start, entry_time = self._safety.arm(measured, joints), outside[worst] / RAMP_SPEED
        for left in np.arange(entry_time, -REPEATS * self.period, -self.period):
            self.tick(start, max(left, 0.0))

    def ramp(self, goal: np.ndarray) -> list[int]:
        """Go there slowly. Returns the joints that met something, and gave way."""
        ramp = Ramp(self.robot, self.targets, self.robot.confine(goal))
        while not ramp.finished:
            for joint, angle in self.tick(ramp.step(self.period)).items():
                ramp.observe(joint, angle)
        return ramp.blocked

    def stand(self) -> None:
        if blocked := self.ramp(self.robot.pose("stand")):
            raise Stopped(f"{self.robot.joint_names[blocked[0]]} is blocked; are the legs free?")

    def respond(self, joint: int, goal: float, seconds: float, step: float) -> Response:
        """Send the one joint that is armed to `goal` by at most `step` a tick, and read only it."""
        clock, settings = self.clock, self.robot.settings
        wanted, response = self.targets.copy(), Response(float(self.targets[joint]))
        wanted[joint] = goal
        wanted = self.robot.confine(wanted)
        one_step = abs(wanted[joint] - response.start) <= step + 1e-9
        lag = settings.move_wire_time or PROXY_LAG
        began = due_at = heard_at = clock.now()
        while (now := clock.now()) < began + seconds:
            self.owner.check()
            if self.devices.key.pressed():
                raise Stopped("emergency stop: the key on the board is pressed")
            if self.targets[joint] != wanted[joint] and now > due_at - 2 * POLL_TIME:
                clock.sleep(due_at - now)
                duration = 0.0 if one_step or not settings.timed_moves else self.period
                sent = self._safety.move(approach(self.targets, wanted, step), duration, self.max_step)
                now, due_at = clock.now(), due_at + self.period
                heard_at = now + lag
                response.moves.append((heard_at - began, float(sent[joint]), duration))
            for _, _, angle in self.read([(joint, Quantity.ANGLE)]):
                if angle is not None:
                    read_at = max(now, heard_at) + REQUEST_TIME if settings.move_wire_time else now
                    response.readings.append((read_at - began, angle))
            clock.sleep(now + POLL_TIME - clock.now())
        if not settings.move_wire_time:
            response.readings = _refreshes(response.readings)
        for _ in range(REPEATS):
            self.tick(wanted)
        return response

    @contextmanager
    def only(self, joint: int) -> Iterator[None]:
        """Send moves to this joint alone, while the others go on holding."""
        self._safety.arm(self.targets, [joint])
        yield
        self._safety.arm(self.targets)

    def go_limp(self) -> None:
        go_limp(self._safety)

    def limp_doubts(self) -> list[str]:
        """The joints that do not confirm that they are limp. This writes nothing."""
        doubted = set(range(len(self.robot.links)))
        for _ in range(REPEATS):
            queries = [(joint, Quantity.HOLDING) for joint in sorted(doubted)]
            with suppress(DeviceError):
                doubted -= {joint for joint, _, on in self.devices.servos.read(queries, math.inf) if on == 0}
            if not doubted:
                break
            self.clock.sleep(FEEDBACK_TIME)
        return [self.robot.joint_names[joint] for joint in sorted(doubted)]

    @contextmanager
    def released_afterwards(self) -> Iterator[None]:
        """Limp at once, with no sitting down: the stand carries it, and its wiring may be wrong."""
        try:
            yield
        finally:
            if self.may_move:
                self.go_limp()
                if doubts := self.limp_doubts():
                    self.owner.say(f"{doubts[0]} does not confirm that it is limp; switch the robot off.")


def _refreshes(polls: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """A Mini Pupper answers from a cache, so only a change says when the servo was read."""
    readings = polls[:1]
    for (before, old), (after, new) in pairwise(polls):
        if new != old:
            time = (before + after) / 2
            # Leaving out the reading before, which changed nothing, would make every start look early.
            if time - readings[-1][0] > 1.2 * PROXY_CYCLE:
                readings.append((time - PROXY_CYCLE, old))
            readings.append((time, new))
    return readings + polls[-1:]


@contextmanager
def open_bench(config: Config, hal: str, owner: Owner) -> Iterator[Bench]:
    """An emulated robot is on a stand, and runs in virtual time."""
    robot, (clock, emulation) = load_robot(config.robot), stage(config, hal)
    if not emulation and (held := who_holds_port(config)):
        raise Stopped(f"{held.detail}; {held.fix}")
    calibration = Calibration.blank(robot) if emulation else load_calibration(config.calibration_file, robot)
    with closing(connect(robot, config, clock, emulation, calibration)) as devices:
        yield Bench(calibration.rewired(robot), devices, clock, config, owner)
