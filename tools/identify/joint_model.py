"""One joint with the simulator's servo. It needs only NumPy, so that the fit runs on the robot too."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sim_training.physics import servo
from tools.identify.servo_log import Trial

STEP_TIME = 0.001
CREEP_SPEED = 0.01


class Figures(NamedTuple):
    """In SI units, at the log's voltage. `hal.description.ServoFigures` explains them."""

    delay: servo.Values
    top_speed: servo.Values
    gain: servo.Values
    rotor_inertia: servo.Values
    dry_friction: servo.Values
    backlash: servo.Values
    stall_torque: servo.Values


class JointModel:
    """Plays every trial with many candidate servos at once."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trial_of_reading = np.repeat(np.arange(len(trials)), [len(trial.readings) for trial in trials])
        self.times, self.measured = np.concatenate([trial.readings for trial in trials]).T
        self._steps = round(self.times.max() / STEP_TIME) + 2
        self._start = np.array([(trial.target, trial.angle) for trial in trials]).T
        self._load = np.array([(trial.inertia, *trial.gravity) for trial in trials]).T
        # For each step and trial: the wait, goal and ramp of the move that is heard then.
        self._coming = np.zeros((self._steps, 3, len(trials)))
        self._coming[:, 0] = servo.NEVER
        for index, trial in enumerate(trials):
            for time, goal, ramp in trial.moves:
                if (step := round(time / STEP_TIME)) < self._steps:
                    self._coming[step, :, index] = 0, goal, ramp
        self.has_ramps = bool(self._coming[:, 2].any())

    def play(self, candidates: np.ndarray, ramp_from_measured: float) -> np.ndarray:
        """From rows of `Figures` to rows of the angles that would have been read."""
        figures, (inertia, per_sine, per_cosine) = Figures(*candidates.T[..., None]), self._load
        back_emf, inertia = figures.stall_torque / figures.top_speed, inertia + figures.rotor_inertia
        target, angle = self._start[:, None] + np.zeros_like(inertia)
        speed, current = np.zeros_like(angle), (target, target, np.zeros(1), np.ones(1))
        angles = np.empty((self._steps, *angle.shape))
        for step, (wait, goal, ramp) in enumerate(self._coming):
            angles[step] = angle
            current = servo.follow(current, (wait, goal, ramp), angle, ramp_from_measured, STEP_TIME)[:4]
            wanted = figures.gain * servo.felt_error(current[0] - angle, figures.backlash)
            torque = servo.clip(wanted, -figures.stall_torque, figures.stall_torque)
            torque += per_sine * np.sin(angle) + per_cosine * np.cos(angle)
            damping = back_emf + figures.dry_friction / np.maximum(np.abs(speed), CREEP_SPEED)
            speed = (inertia * speed + STEP_TIME * torque) / (inertia + STEP_TIME * damping)
            angle = angle + STEP_TIME * speed
        # A delay only shifts the motion in time, and this way it need not be a whole number of steps.
        steps, share = np.divmod(np.maximum(self.times - figures.delay, 0) / STEP_TIME, 1)
        where = np.arange(len(candidates))[:, None], self.trial_of_reading
        before, after = (angles[steps.astype(int) + later, *where] for later in (0, 1))
        return before + share * (after - before)
