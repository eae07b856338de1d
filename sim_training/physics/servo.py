"""The servo's control law, written once: NumPy runs it on arrays, and `lanes` compiles it to SIMD."""

from typing import Any

import numpy as np

Values = Any
"""An array, or a SIMD value."""

NEVER = 1e9
"""The wait of a servo that has no move on its way."""


def clip(value: Values, low: Values, high: Values) -> Values:
    return np.where(value < low, low, np.where(high < value, high, value))


def follow(
    current: tuple[Values, Values, Values, Values],
    coming: tuple[Values, Values, Values],
    angle: Values,
    ramp_from_measured: Values,
    step_time: Values,
) -> tuple[Values, Values, Values, Values, Values]:
    """Advance the set point by a step. Returns the new `current`, followed by the new wait."""
    set_point, goal, ramp_left, powered = current
    wait, next_goal, next_ramp = coming
    heard = wait < 0.5 * step_time
    # A limp servo has no old set point to start from.
    from_measured = np.where(powered < 0.5, 1.0, ramp_from_measured)
    set_point = np.where(heard, set_point + (angle - set_point) * from_measured, set_point)
    goal = np.where(heard, next_goal, goal)
    ramp_left = np.where(heard, next_ramp, ramp_left)
    share = step_time / np.where(ramp_left < step_time, step_time, ramp_left)
    return (
        set_point + (goal - set_point) * share,
        goal,
        ramp_left - step_time,
        np.where(heard, 1.0, powered),
        np.where(heard, NEVER, wait - step_time),
    )


def felt_error(error: Values, backlash: Values) -> Values:
    """The error that is left once the gears' play is taken up."""
    return error - clip(error, 0.0 - backlash, backlash)
