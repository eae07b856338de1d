"""The true state, scaled for a critic."""

import torch
from torch import Tensor

from sim_training.gaits.gait import Gait
from sim_training.physics.engine import GRAVITY
from sim_training.tasks.rewards import Recent
from sim_training.tasks.truth import Truth

_Feature = tuple[Tensor, Tensor | float, float]
"""A quantity, its usual value, and a factor that brings its usual distance from that near 1."""


class TrueState:
    def __init__(self, gait: Gait, with_joists: bool) -> None:
        self._gait, self._with_joists = gait, with_joists
        self._weight = gait.robot.mass * GRAVITY
        self._scaling: tuple[Tensor, Tensor] | None = None

    def __call__(self, truth: Truth, state: Tensor, command: Tensor, recent: Recent) -> Tensor:
        """Scaling them all at once takes one operation, where one by one it would take fifty."""
        features = self._of_robot(truth, state, command, recent) + (
            _of_joists(truth) if self._with_joists else []
        )
        self._scaling = factors, offsets = self._scaling or _scaling(features)
        return torch.column_stack([quantity for quantity, _, _ in features]).mul_(factors).add_(offsets)

    def _of_robot(self, truth: Truth, state: Tensor, command: Tensor, recent: Recent) -> list[_Feature]:
        table, gait, servo, weight = truth.table, self._gait, self._gait.robot.settings.servo, self._weight
        push, _, support = table.foot_force.clamp(-weight, weight).unbind(2)
        return [
            (truth.attitude, 0, 3),
            (table.spin, 0, 0.5),
            (truth.along_heading(table.velocity), 0, 3),
            (command, 0, 3),
            (recent.velocity - command[:, :2], 0, 6),
            (table.position[:, 2], gait.start_height, 3 / gait.start_height),
            (table.angle, gait.start_pose, 2),
            (table.speed, 0, 0.3),
            (state[:, : gait.joints], 0, 2),
            (gait.clock(state[:, gait.joints :]), 0, 1),
            (table.foot_position[..., 2] - table.joist_height[:, None], 0, 10),
            (push, 0, 2 / weight),
            (support, 0, 2 / weight),
            (table.friction, 1, 2),
            (table.payload, 0, 5 * GRAVITY / weight),
            (recent.warmth.square().sum(1).sqrt_(), 0.5, 2),
            (table.thigh_stretch, 1.1, 5),
            (table.supply * table.speed_share, 1, 5),
            (table.gain, servo.gain[1] / 2, 2 / servo.gain[1]),
            (table.rotor_inertia, servo.rotor_inertia[1] / 2, 2 / servo.rotor_inertia[1]),
            (table.ramp_from_measured, 0, 1),
            (table.regulated, 0, 1),
            (recent.pace_error, 0, 8),
        ]


def _of_joists(truth: Truth) -> list[_Feature]:
    table = truth.table
    forward, leftward = truth.along_heading(table.joist_normal).unbind(1)
    # Seen from whichever side the robot faces them.
    side = forward.sign()
    points = torch.cat([table.position.T[None], table.foot_position.permute(1, 2, 0)]).permute(2, 0, 1)
    past = truth.past_nearest_joist(points).clamp_(min=-0.5).mul_((side * table.joist_height.sign())[:, None])
    return [(past, 0, 5), (leftward * side, 0, 2), (table.joist_height, 0, 10), (table.joist_spacing, 0.5, 5)]


def _scaling(features: list[_Feature]) -> tuple[Tensor, Tensor]:
    ones = [torch.ones_like(quantity[0]).flatten() for quantity, _, _ in features]
    factors = torch.cat([one * factor for one, (_, _, factor) in zip(ones, features, strict=True)])
    usual = torch.cat([one * usual for one, (_, usual, _) in zip(ones, features, strict=True)])
    return factors, -usual * factors
