"""The true state, scaled for a critic."""

import torch
from torch import Tensor

from sim_training.gaits.gait import Gait
from sim_training.tasks.truth import Truth


def true_state(truth: Truth, gait: Gait, state: Tensor) -> Tensor:
    """The factors bring each quantity's usual size near 1."""
    table, weight = truth.table, gait.robot.mass * 9.81
    servo = gait.robot.settings.servo
    top = table.joist_height[:, None]
    parts = [
        truth.attitude * 3,
        table.spin * 0.5,
        truth.along_heading(table.velocity) * 3,
        (table.position[:, 2:] - 0.16) * 20,
        (table.angle - gait.start_pose) * 2,
        table.speed * 0.3,
        state[:, : gait.joints] * 2,
        truth.past_nearest_joist(table.position[:, None]) * 5,
        truth.past_nearest_joist(table.foot_position) * 5,
        (table.foot_position[..., 2] - top) * 10,
        (table.foot_force[..., 0] * (2 / weight)).clamp(-2, 2),
        (table.foot_force[..., 2] * (2 / weight)).clamp(-2, 2),
        top * 10,
        table.joist_normal[:, 1:] * 4,
        torch.stack(
            [
                (table.joist_spacing - 0.5) * 5,
                table.friction * 2 - 2,
                table.thigh_stretch * 5 - 5.5,
                (table.supply * table.speed_share - 1) * 5,
                table.gain * (2 / servo.gain[1]) - 1,
                table.rotor_inertia * (2 / servo.rotor_inertia[1]) - 1,
                table.ramp_from_measured,
            ]
        ).T,
    ]
    # Joining the table's rows and turning the result once is quicker than joining columns.
    return torch.cat([part.T for part in parts]).T
