"""Fit the servo's figures to a log, and judge how far each can be trusted."""

import math
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from hal.description import Robot, load_robot
from tools.identify.joint_model import Figures, JointModel
from tools.identify.servo_log import ServoLog

GOOD_ERROR, POOR_ERROR = math.radians(1), math.radians(2)
"""RMS. A servo's own count is about a quarter of a degree."""
READING_NOISE = 0.001
CLEARLY_WORSE = 1.3
SPOILT_SHARE = 0.25
TOLD_SHARES = np.array(Figures(0.7, 0.15, 0.35, 0.25, 0.25, 0.25, 0.25))
"""A figure is told if its margin is under this share of itself, or of its usual size."""
# The search, in units of each figure's usual size.
_LOWEST = np.array(Figures(0, 0.05, 0.02, 0, 0, 0, 0.05))
_HIGHEST = np.array(Figures(20, 10, 30, 20, 30, 20, 20))
_NUDGE = 0.01
_PRIOR_WIDTH = 3.0
_DAMPINGS = 10.0 ** np.arange(-6, 1)
_ROUNDS, _STARTS = 25, 48
_HOBBY_SERVO = Figures(0.01, 6.0, 3.0, 0.003, 0.03, 0.01, 1.0)


@dataclass(frozen=True)
class Fit:
    log: ServoLog
    model: JointModel
    figures: Figures
    margins: Figures
    """Two standard errors. Infinite for a figure that was assumed."""
    told: Figures
    ramp_from_measured: bool | None
    """None if the data cannot tell."""
    predicted: np.ndarray
    left_out: int = 0
    """Trials that `log` no longer has."""

    @property
    def error(self) -> float:
        return _rms(self.predicted - self.model.measured)

    @property
    def poor(self) -> bool:
        return not self.error <= POOR_ERROR

    def joint_errors(self) -> dict[str, float]:
        joints = np.array([trial.joint for trial in self.log.trials])[self.model.trial_of_reading]
        misses = self.predicted - self.model.measured
        return {str(joint): _rms(misses[joints == joint]) for joint in dict.fromkeys(joints)}


def fit_servo(log: ServoLog) -> Fit:
    """A lost packet spoils a trial, so a joint's few odd ones are left out. Many make it an odd joint."""
    fit = _fit(log)
    misses, joints = fit.predicted - fit.model.measured, np.array([trial.joint for trial in log.trials])
    errors = np.array([_rms(misses[fit.model.trial_of_reading == index]) for index in range(len(joints))])
    odd = errors > max(GOOD_ERROR, 2.5 * np.median(errors))
    spoilt = odd & [odd[joints == joint].mean() <= SPOILT_SHARE for joint in joints]
    if not (log.robot and spoilt.any()):
        return fit
    kept = log.model_copy(update={"trials": list(compress(log.trials, ~spoilt))})
    return replace(_fit(kept), left_out=int(spoilt.sum()))


def _fit(log: ServoLog) -> Fit:
    """A robot's legs are too light to show the stall torque, so there it keeps the description's."""
    model = JointModel(log.trials)
    usual = np.array(_usual(load_robot(log.robot), log.volts) if log.robot else _HOBBY_SERVO)
    free = np.array([name != "stall_torque" or not log.robot for name in Figures._fields])
    searches = [_Search(model, usual, free, kind) for kind in range(1 + model.has_ramps)]
    best, *others = sorted(searches, key=lambda search: search.error)
    clear = others and others[0].error > CLEARLY_WORSE * best.error
    # Every joint makes the same moves, so the model's faults come back with each and do not average out.
    repeats = len({trial.joint for trial in log.trials})
    margins, friction = best.margins(repeats), Figures._fields.index("dry_friction")
    told = best.told(margins)
    if log.robot and not told[friction]:
        # The simulator will keep its usual friction, so the other figures must go with that.
        free[friction] = False
        best = _Search(model, usual, free, best.ramp_from_measured)
        margins = best.margins(repeats)
        told = best.told(margins)
    figures, *judged = (Figures._make(part.tolist()) for part in (best.point * usual, margins * usual, told))
    ramp_from_measured = bool(best.ramp_from_measured) if clear else None
    return Fit(log, model, figures, judged[0], judged[1], ramp_from_measured, model.measured + best.misses)


def _usual(robot: Robot, volts: float | None) -> Figures:
    middle = {name: sum(span) / 2 for name, span in robot.settings.servo}
    link, rated = robot.links[2], robot.settings.battery.rated
    return Figures(
        _HOBBY_SERVO.delay,
        link.top_speed,
        middle["gain"],
        middle["rotor_inertia"],
        middle["dry_friction"],
        middle["backlash"],
        link.stall_torque * middle["torque_share"] * (volts or rated) / rated,
    )


class _Search:
    """Levenberg-Marquardt from the best of some random starts. The robot has no SciPy."""

    def __init__(
        self, model: JointModel, usual: np.ndarray, free: np.ndarray, ramp_from_measured: int
    ) -> None:
        self._model, self._usual, self._free = model, usual, free
        self.ramp_from_measured = ramp_from_measured
        self._take_best(np.exp(np.random.default_rng(0).normal(0, 0.7, (_STARTS, len(free))) * free))
        for _ in range(_ROUNDS):
            before, slopes = self.error, self._slopes()
            gradient = slopes @ self.misses
            pinned = np.where(gradient > 0, self.point <= _LOWEST, self.point >= _HIGHEST)
            slopes[pinned], gradient[pinned] = 0, 0
            curvature = slopes @ slopes.T
            scale = np.diag(np.diag(curvature) + 1e-9)
            steps = [np.linalg.solve(curvature + damping * scale, gradient) for damping in _DAMPINGS]
            self._take_best(self.point - np.array([0 * gradient, *steps]))
            if self.error > 0.999 * before:
                break

    def told(self, margins: np.ndarray) -> np.ndarray:
        may_be_zero = _LOWEST == 0
        inside = (may_be_zero | (self.point > _LOWEST)) & (self.point < _HIGHEST)
        return inside & (margins < TOLD_SHARES * np.maximum(self.point, may_be_zero))

    def margins(self, repeats: int) -> np.ndarray:
        """Misses that run together are the model's fault, not noise, so they count as fewer readings."""
        slopes, misses = self._slopes(), self.misses
        together = np.clip(misses[1:] @ misses[:-1] / (misses @ misses + 1e-18), 0, 0.999)
        variance = (self.error**2 + READING_NOISE**2) * repeats * (1 + together) / (1 - together)
        precision = slopes @ slopes.T / variance + np.eye(len(slopes)) / _PRIOR_WIDTH**2
        return np.where(self._free, 2 * np.sqrt(np.diag(np.linalg.inv(precision))), np.inf)

    def _misses(self, points: np.ndarray) -> np.ndarray:
        return self._model.play(points * self._usual, self.ramp_from_measured) - self._model.measured

    def _take_best(self, points: np.ndarray) -> None:
        points = points.clip(_LOWEST, _HIGHEST)
        misses = self._misses(points)
        best = np.argmin(np.square(misses).sum(axis=1))
        self.point, self.misses, self.error = points[best], misses[best], _rms(misses[best])

    def _slopes(self) -> np.ndarray:
        return (self._misses(self.point + _NUDGE * np.diag(self._free)) - self.misses) / _NUDGE


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
