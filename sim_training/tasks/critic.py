"""The true state, scaled for a critic. The factors bring each quantity's usual size near 1."""

import torch
from torch import Tensor

from sim_training.gaits.gait import Gait
from sim_training.physics.engine import GRAVITY
from sim_training.tasks.truth import Truth, columns


def true_state(truth: Truth, gait: Gait, state: Tensor, command: Tensor, with_joists: bool) -> Tensor:
    table, servo = truth.table, gait.robot.settings.servo
    foot_force = (table.foot_force * (2 / (gait.robot.mass * GRAVITY))).clamp(-2, 2)
    parts = [
        truth.attitude * 3,
        table.spin * 0.5,
        truth.along_heading(table.velocity) * 3,
        command * 3,
        (table.position[:, 2:] / gait.start_height - 1) * 3,
        (table.angle - gait.start_pose) * 2,
        table.speed * 0.3,
        state[:, : gait.joints] * 2,
        gait.clock(state[:, gait.joints :]),
        (table.foot_position[..., 2] - table.joist_height[:, None]) * 10,
        foot_force[..., 0],
        foot_force[..., 2],
        columns(
            table.friction * 2 - 2,
            table.thigh_stretch * 5 - 5.5,
            (table.supply * table.speed_share - 1) * 5,
            table.gain * (2 / servo.gain[1]) - 1,
            table.rotor_inertia * (2 / servo.rotor_inertia[1]) - 1,
            table.ramp_from_measured,
        ),
    ]
    if with_joists:
        parts += [
            truth.past_nearest_joist(table.position[:, None]) * 5,
            truth.past_nearest_joist(table.foot_position) * 5,
            columns(table.joist_height * 10, table.joist_normal[:, 1] * 4, (table.joist_spacing - 0.5) * 5),
        ]
    # Joining the table's rows and turning the result once is quicker than joining columns.
    return torch.cat([part.T for part in parts]).T
