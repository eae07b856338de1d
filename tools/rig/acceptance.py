"""`skitter rig test`: the order of the checks, when to stop, and the report."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from hal.errors import SkitterError
from policies.policy import Policy
from tools.pages import svg_chart
from tools.pages.html_page import paragraph, section, table, verdict, write_page
from tools.rig import joint_checks, still_checks
from tools.rig.air_walk import AirWalk
from tools.rig.bench import Bench
from tools.rig.outcome import Outcome

WARNING = "The test moves each joint a little, then through its range, and then walks in the air."


@dataclass(frozen=True)
class Check:
    title: str
    run: Callable[[Bench, Outcome], None]
    moves: bool = True
    needs_owner: bool = False
    gate: bool = False
    """Whether its failure makes it unsafe or pointless to go on."""


class AcceptanceTest:
    def __init__(self, policy: Policy, watched: bool = True) -> None:
        walk = AirWalk(policy)
        self._robot, self._watched = policy.robot, watched
        self._checks = [
            Check("Servo bus", still_checks.check_bus, moves=False, gate=True),
            Check("Bus latency", still_checks.check_latency, moves=False),
            Check("IMU at rest", still_checks.check_imu_at_rest, moves=False),
            Check("Directions", joint_checks.check_directions, needs_owner=True, gate=True),
            Check("Zeros and scales", joint_checks.check_poses, needs_owner=True, gate=True),
            Check("Ranges", joint_checks.check_ranges, gate=True),
            Check("Step responses", joint_checks.check_steps),
            Check("Policy in the air", walk.check_policy),
            Check("Loop timing", walk.check_timing),
            Check("Emergency stop", walk.check_emergency_stop),
            Check("IMU heading", still_checks.check_imu_heading, moves=False, needs_owner=True),
        ]
        self.outcomes = [Outcome(check.title) for check in self._checks]
        self.stopped: str | None = "it has not finished"
        self._about = ""

    @property
    def problems(self) -> list[str]:
        return [problem for outcome in self.outcomes for problem in outcome.problems]

    @property
    def passed(self) -> bool:
        return not (self.stopped or self.problems)

    @property
    def conclusion(self) -> str:
        if self.problems:
            more = f" (and {len(self.problems) - 1} more)" * (len(self.problems) > 1)
            return f"Failed: {self.problems[0]}{more}"
        if self.stopped:
            return f"Stopped early: {self.stopped}"
        if not self._watched:
            return "Passed, but nobody watched: a reversed, swapped or misaligned servo or IMU may go unseen"
        return "Passed"

    def run(self, opening: AbstractContextManager[Bench], out: Path) -> None:
        """A port that does not open leaves the last report alone. A run that is killed does not."""
        with opening as bench:
            emulated = ", emulated: not a real robot" * (bench.devices.simulation is not None)
            self._about = f"Board: {bench.devices.board}{emulated}."
            self._write(out)
            try:
                with bench.released_afterwards():
                    self.stopped = self._run_checks(bench)
            except SkitterError as error:
                self.stopped = str(error)
            finally:
                self._write(out)

    def _run_checks(self, bench: Bench) -> str | None:
        for check, found in zip(self._checks, self.outcomes, strict=True):
            if check.needs_owner and not self._watched:
                found.skipped, found.summary = True, "it needs someone at the robot"
            else:
                if check.moves and not bench.may_move:
                    bench.ask_leave(WARNING)
                found.started = True
                check.run(bench, found)
                found.finished = True
            lines = [f"{found.verdict:<8}{found.title}: {found.summary}", *found.problems]
            bench.owner.say(f"\n{'':10}".join(lines))
            if check.gate and found.problems:
                return f"it is not safe to go on until '{check.title}' passes"
        return None

    def _write(self, out: Path) -> None:
        outcomes = self.outcomes
        markup = verdict(self.conclusion + ".", self.passed) + paragraph(self._about)
        if self.problems and self.stopped:
            markup += paragraph(f"Stopped early: {self.stopped}.")
        markup += table(("Check", "Result", "Found"), ((o.title, o.verdict, o.summary) for o in outcomes))
        for found in outcomes:
            parts = [verdict(problem + ".", False) for problem in found.problems] + found.charts
            if found.rows:
                parts.append(table(found.header, found.rows))
            if parts:
                markup += section(found.title, *parts)
        title = f"Rig test of a {self._robot.name}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
        write_page(out, title, markup, svg_chart.STYLE)
