"""Play a recording's targets in simulation, and compare each joint with what the robot read back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hal.description import Robot
from sim_training.physics import make_engine
from sim_training.worlds import draw_world, trial_spans
from tools.pages.svg_chart import Trace
from tools.rig.bench import PROXY_CYCLE

LEAD_IN, STRETCH = 1.0, 4.0
"""Seconds. A walk is played in stretches, side by side. Each starts afresh, so a fall spoils only one."""
CANDIDATES, SAMPLED_STRETCHES = 64, 5
LEAST_READINGS = 20
LASTING_SHARE = 0.3
READ_WINDOW = 0.008
"""Seconds after the moves in which a SpiderPi's servos are read."""


@dataclass(frozen=True)
class Overlay:
    times: np.ndarray
    angles: np.ndarray
    """The simulated robot's, at those ticks: (ticks, joints)."""
    errors: np.ndarray
    """Each joint's RMS, rad. NaN where there are too few readings."""
    lasting: np.ndarray
    """What it exceeds in LASTING_SHARE of its readings. A jolt adds to the RMS, not to this."""
    counts: np.ndarray
    seconds: float


def play_walks(
    robot: Robot, walks: Sequence[tuple[float, float]], targets: Sequence[Trace], readings: Sequence[Trace]
) -> Overlay | None:
    """On whichever of many healthy robots is most like this one. None if no walk is long enough."""
    stretches = [
        (start, min(start + LEAD_IN + STRETCH, end))
        for first, end in walks
        for start in np.arange(first, end - 1.25 * LEAD_IN, STRETCH)
    ]
    if not stretches or any(len(trace.times) < 2 for trace in targets):
        return None
    player = _Player(robot, targets, readings)
    sample = sorted(stretches, key=lambda span: round(span[0] - span[1]))[
        : max(len(stretches) // 2, SAMPLED_STRETCHES)
    ]
    sample = sample[:: math.ceil(len(sample) / SAMPLED_STRETCHES)]
    misses = player.play(sample, np.arange(CANDIDATES))[2]
    # Without its worst joint, so that one bad servo does not choose the robot.
    scores = np.sort([np.linalg.norm(joint, axis=1) for joint in misses], axis=0)[:-1].sum(axis=0)
    times, angles, misses = player.play(stretches, np.argsort(scores)[:1])
    return Overlay(
        times,
        angles,
        np.array([np.sqrt(np.square(m).mean()) if m.size >= LEAST_READINGS else np.nan for m in misses]),
        np.array(
            [np.quantile(abs(m), 1 - LASTING_SHARE) if m.size >= LEAST_READINGS else np.nan for m in misses]
        ),
        np.array([m.size for m in misses]),
        sum(end - start - LEAD_IN for start, end in stretches),
    )


class _Player:
    def __init__(self, robot: Robot, targets: Sequence[Trace], readings: Sequence[Trace]) -> None:
        self._robot, self._targets, self._readings = robot, targets, readings
        usual = 1 / np.median(np.diff(targets[0].times))
        self._tick = 1 / min(robot.settings.rates_hz, key=lambda rate: abs(rate - usual))
        self._steps = math.ceil(self._tick / robot.settings.physics_step - 1e-6)
        self._wire_delay = (np.argsort(np.argsort(robot.servo_ids)) + 1) * robot.settings.move_wire_time
        sent = self._wire_delay.max()
        window = (sent, sent + READ_WINDOW) if robot.settings.timed_moves else (-PROXY_CYCLE, 0)
        self._window = np.rint(np.array(window) * self._steps / self._tick).astype(int)

    def play(
        self, stretches: Sequence[tuple[float, float]], candidates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """The first candidate's ticks and angles, and for each joint the misses: (candidates, readings)."""
        ticks = self._targets[0].times
        starts, ends = np.array(stretches).T
        starts = ticks[np.searchsorted(ticks, starts).clip(max=len(ticks) - 1)]
        times = starts[:, None] + self._tick * np.arange(round((LEAD_IN + STRETCH) / self._tick) + 1)
        # A skipped tick leaves the servos with the targets before it.
        sent = [t.values[np.searchsorted(t.times, times + self._tick / 2) - 1] for t in self._targets]
        angles = self._simulate(np.stack(sent, axis=-1), candidates)
        misses = []
        for joint, trace in enumerate(self._readings):
            stretch = np.searchsorted(starts + LEAD_IN, trace.times, "right") - 1
            kept = (stretch >= 0) & (trace.times <= ends[stretch]) & np.isfinite(trace.values)
            stretch, read = stretch[kept], trace.values[kept, None]
            steps = np.rint((trace.times[kept] - starts[stretch]) / self._tick).astype(int) * self._steps
            # The log has a reading's tick but not its moment, so any angle within the window will do.
            early, late = (angles[steps + shift, stretch, :, joint] for shift in self._window)
            misses.append((read - read.clip(np.minimum(early, late), np.maximum(early, late))).T)
        shown = (times >= starts[:, None] + LEAD_IN) & (times < ends[:, None] - self._tick / 2)
        steps = np.arange(times.shape[1]) * self._steps + self._window.sum() // 2
        return times[shown], angles[steps, :, 0].swapaxes(0, 1)[shown], misses

    def _simulate(self, targets: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """From (stretches, ticks, joints) to (steps, stretches, candidates, joints), on a level floor."""
        robot, (stretches, ticks, joints) = self._robot, targets.shape
        engine = make_engine(
            "lanes", robot, max(stretches * len(candidates), CANDIDATES), self._tick / self._steps
        )
        table, used, battery = engine.table, stretches * len(candidates), robot.settings.battery
        healthy = {
            "supply": (battery.low / battery.rated, battery.full / battery.rated),
            "regulated_share": 0.5,
        }
        spans = trial_spans(robot).model_copy(update=healthy)
        draw_world(table, np.arange(CANDIDATES), spans, np.random.default_rng(0))
        table.trim[:] = 0
        table.values[:, :used] = table.values[:, np.tile(candidates, stretches)]
        engine.reset(np.arange(engine.count), robot.pose("stand"))
        angles = np.empty((ticks, self._steps, used, joints), np.float32)
        for tick in range(ticks):
            wanted = np.repeat(targets[:, tick], len(candidates), axis=0)
            engine.move(wanted, self._wire_delay, self._tick * robot.settings.timed_moves, np.s_[:used, :])
            for step in range(self._steps):
                angles[tick, step] = table.angle[:used]
                engine.step()
        return angles.reshape(-1, stretches, len(candidates), joints)
