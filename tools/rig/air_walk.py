"""A policy run in the air by the real controller, which also times its loop and its emergency stop."""

import asyncio
import math

import numpy as np

from controller.loop import Controller
from controller.status import Refused, State, Status, Tick
from policies.policy import Policy
from tools.pages.svg_chart import Trace, chart
from tools.rig.bench import Bench
from tools.rig.outcome import Outcome
from tools.rig.owner import Stopped

WALK_SECONDS = 5.0
MAX_MISSED = 0.02
SLOWEST_STOP = 0.15


class AirWalk:
    """`check_policy` runs it. The other two checks judge the same run."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._ticks: list[Tick] = []
        self._status: Status | None = None
        self._refusal: str | None = None
        self._asked_at = self._sent_at = self._confirmed_at = math.inf
        self._doubts: list[str] = []

    def check_policy(self, bench: Bench, found: Outcome) -> None:
        bench.go_limp()
        bench.measure()
        controller = Controller(bench.robot, bench.devices, bench.clock, self._policy, bench.config)
        controller.observers.append(lambda tick: self._drive(bench, controller, tick))
        asyncio.run(controller.run())
        self._doubts, self._confirmed_at = bench.limp_doubts(), bench.clock.now()
        bench.owner.check()
        assert self._status
        if trouble := self._status.fault or self._status.last_stop or self._refusal:
            raise Stopped(f"{self._policy.name} did not finish its walk: {trouble}")
        if self._status.clamps:
            found.problems.append(f"the safety layer had to limit {self._status.clamps} ticks' targets")
        found.summary = (
            f"{self._policy.name} ran for {WALK_SECONDS:g} s at {self._policy.top_command.vx:.2f} m/s"
        )
        found.summary += "".join(f"; warning: {warning}" for warning in self._status.warnings)
        found.charts.append(self._first_leg(bench.robot.joint_names[:3]))

    def check_timing(self, bench: Bench, found: Outcome) -> None:
        times, late = np.array([(tick.time, 1000 * tick.lateness) for tick in self._ticks]).T
        due = round(np.ptp(times) * self._policy.rate_hz) + 1
        missed = max(due - len(times), 0)
        found.summary = (
            f"{missed} of {due} ticks skipped; late by {np.median(late):.1f} ms, at worst {late.max():.1f}"
        )
        if missed > MAX_MISSED * due:
            found.problems.append(f"{missed} of {due} ticks were skipped: is the computer busy or hot?")
        trace = Trace("", times - times[0], late)
        found.charts.append(chart("Lateness: ms against s", [trace], (0, WALK_SECONDS), [], least_range=1))

    def check_emergency_stop(self, bench: Bench, found: Outcome) -> None:
        sent, confirmed = (1000 * (at - self._asked_at) for at in (self._sent_at, self._confirmed_at))
        found.summary = f"in mid-walk, sent within {sent:.0f} ms"
        if sent > 1000 * SLOWEST_STOP:
            found.problems.append(f"it took {sent:.0f} ms to send, and may take {1000 * SLOWEST_STOP:g}")
        if self._doubts:
            found.problems.append(f"these do not confirm that they are limp: {', '.join(self._doubts)}")
        else:
            found.summary += f"; every servo had confirmed it by {confirmed:.0f} ms"

    def _drive(self, bench: Bench, controller: Controller, tick: Tick) -> None:
        if self._status:
            self._sent_at = min(self._sent_at, bench.clock.now())
            return
        if tick.state is State.WALKING:
            self._ticks.append(tick)
        status = controller.status()
        over = (
            status.fault
            or status.last_stop
            or (self._ticks and tick.time - self._ticks[0].time >= WALK_SECONDS)
        )
        try:
            bench.owner.check()
            if tick.state is State.LIMP:
                controller.stand()
            elif tick.state in (State.STANDING, State.WALKING) and not over:
                controller.drive(self._policy.top_command, self)
        except (Refused, Stopped) as refusal:
            self._refusal = str(refusal)
        if over or self._refusal:
            # Just after a tick's exchange is the worst moment to ask.
            self._status, self._asked_at = status, bench.clock.now()
            controller.estop("the rig's test")
            controller.shutdown()

    def _first_leg(self, joints: tuple[str, ...]) -> str:
        began, traces = self._ticks[0].time, []
        for index, joint in enumerate(joints):
            sent = [(tick.time, tick.written[index]) for tick in self._ticks if tick.written is not None]
            read = [
                (tick.time, value)
                for tick in self._ticks
                for name, quantity, value in tick.servo_readings
                if (name, quantity) == (joint, "angle")
            ]
            for label, points in ((joint, sent), ("", read)):
                times, angles = np.reshape(points, (-1, 2)).T
                traces.append(Trace(label, times - began, np.degrees(angles), index, dots=not label))
        return chart(
            "Targets, and as dots the readings: degrees against s",
            traces,
            (0, WALK_SECONDS),
            [],
            least_range=20,
        )
