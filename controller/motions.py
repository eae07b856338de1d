"""The moves that the controller makes by itself: slow ramps and holding still.

These servos report no torque. But a servo pushes in proportion to its error, so a joint that reads back
far from its target, and is not getting nearer, is pushing against something. Both motions then give way.
"""

import math

import numpy as np

from hal.description import Robot

RAMP_SPEED = 0.9
"""rad/s, of the fastest joint."""
MIN_RAMP_TIME = 0.5
BLOCKED_ERROR = 0.2
BLOCKED_TRAVEL = 0.015
"""A joint that moved less than this between two readings is not getting anywhere."""
OVERLOADED_ERROR = 0.3
"""A joint that trails a slow ramp by this much is at full current, even if it creeps on."""
PUSH_TRIES = 3
PUSH_PAUSE = 0.3
GENTLE_ERROR = 0.04
"""What is left of the error of a joint that gives way: enough to go on carrying the robot."""
STRAINED_ERROR = 0.07
"""The stiffest servo that we expect is near its stall torque here."""
STRAIN_TIME = 0.6
"""A ramp lets a joint push with that error for this long, unless it gains as much ground meanwhile.

A joint is read only every 0.4 s or so, and the whole push has to end before it counts as a stall.
"""
ARRIVAL_TIME = 0.2
SETTLE_TIME = 0.5
MAX_GIVES = 3
REPEATS = 3
"""How often a target that has stopped changing is sent, in case a packet is lost."""


def approach(start: np.ndarray, goal: np.ndarray, step: np.ndarray | float) -> np.ndarray:
    """Exactly `goal` where it is within `step`, and one step nearer elsewhere."""
    return np.minimum(np.maximum(goal, start - step), start + step)


class Ramp:
    """A slow move to `goal`, or to the `sit` pose. Joints take their turns as the robot's description says.

    A joint that meets an obstacle backs off, waits for the other legs to shift the body, and tries again.
    At last it stays.
    """

    def __init__(
        self,
        robot: Robot,
        start: np.ndarray,
        goal: np.ndarray | None = None,
        measured: np.ndarray | None = None,
    ) -> None:
        self._targets, self._goal = start.copy(), robot.pose("sit") if goal is None else goal.copy()
        delays = np.tile(robot.settings.rise_delays, len(robot.legs))
        paces = np.abs(self._goal - start) / (1 - delays)
        duration = max(paces.max() / RAMP_SPEED, MIN_RAMP_TIME)
        self._speeds = paces / duration
        self._pauses = delays * (0 if goal is None else duration)
        self.entry_time = 0.0 if measured is None else float(np.abs(start - measured).max()) / RAMP_SPEED
        """Seconds left of the slow first move, which brings in joints that lay outside their limits."""
        self._tries = np.zeros(len(start), int)
        self._last_angles = np.full(len(start), np.nan)
        self._strain_times, self._strained_at = np.zeros(len(start)), start.copy()
        self._repeats = REPEATS

    @property
    def finished(self) -> bool:
        return self._repeats <= 0

    @property
    def blocked(self) -> list[int]:
        """The joints that have given up."""
        return np.flatnonzero(self._tries >= PUSH_TRIES).tolist()

    def step(self, period: float) -> np.ndarray:
        self.entry_time = max(self.entry_time - period, 0.0)
        if not self.entry_time:
            self._pauses -= period
            self._strain_times += period
            self._targets = approach(self._targets, self._goal, self._speeds * period * (self._pauses <= 0))
            self._repeats = self._repeats - 1 if (self._targets == self._goal).all() else REPEATS
        return self._targets.copy()

    def observe(self, joint: int, angle: float) -> None:
        error = self._targets[joint] - angle
        travel, self._last_angles[joint] = abs(angle - self._last_angles[joint]), angle
        tolerated = BLOCKED_ERROR if travel < BLOCKED_TRAVEL else OVERLOADED_ERROR
        gained = (angle - self._strained_at[joint]) * np.sign(error)
        if abs(error) <= STRAINED_ERROR or gained > STRAINED_ERROR:
            self._strain_times[joint], self._strained_at[joint] = 0.0, angle
        if (abs(error) > tolerated or self._strain_times[joint] > STRAIN_TIME) and not self.entry_time:
            self._strain_times[joint], self._strained_at[joint] = 0.0, angle
            self._targets[joint] = angle + math.copysign(GENTLE_ERROR, error)
            self._pauses[joint], self._speeds[joint] = PUSH_PAUSE, RAMP_SPEED
            self._tries[joint] += 1
            if self._tries[joint] >= PUSH_TRIES:
                self._goal[joint] = self._targets[joint]


class Hold:
    """The legs stay where they are. Once they have had time to arrive, each straining joint gives way.

    It does so only a few times, because a joint that carries weight sinks a little each time. A joint that
    is overpowered always does: it is sinking anyway, and at full current.
    """

    def __init__(self, targets: np.ndarray) -> None:
        self._targets = targets.copy()
        self.entry_time = 0.0
        """What is left of the slow first move of a ramp that it cut short."""
        self._elapsed = 0.0
        self._arrives_at = [ARRIVAL_TIME] * len(targets)
        self._gives_left = [MAX_GIVES] * len(targets)
        self._repeats = REPEATS

    @property
    def settling(self) -> bool:
        return self._elapsed < max(self._arrives_at) + SETTLE_TIME

    def step(self, period: float) -> np.ndarray | None:
        """None once the servos have their targets: a new move might restart a ramp from the sagged angle."""
        self.entry_time = max(self.entry_time - period, 0.0)
        if not self.entry_time:
            self._elapsed += period
            self._repeats -= 1
        return self._targets.copy() if self._repeats >= 0 else None

    def observe(self, joint: int, angle: float) -> None:
        error = self._targets[joint] - angle
        tolerated = STRAINED_ERROR if self._gives_left[joint] > 0 else BLOCKED_ERROR
        if abs(error) > tolerated and self._elapsed > self._arrives_at[joint]:
            self._targets[joint] = angle + math.copysign(GENTLE_ERROR, error)
            self._gives_left[joint] -= 1
            self._arrives_at[joint] = self._elapsed + ARRIVAL_TIME
            self._repeats = 2 * REPEATS  # Giving way may itself take a few steps.
