"""The true state, scaled for a critic. The factors bring each quantity's usual size near 1."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from sim_training.gaits.gait import Gait
from sim_training.physics.engine import GRAVITY
from sim_training.tasks.rewards import Recent
from sim_training.tasks.truth import Truth, columns


def true_state(
    truth: Truth, gait: Gait, state: Tensor, command: Tensor, recent: Recent, with_joists: bool
) -> Tensor:
    table, servo = truth.table, gait.robot.settings.servo
    foot_force = (table.foot_force * (2 / (gait.robot.mass * GRAVITY))).clamp(-2, 2)
    parts = [
        truth.attitude * 3,
        table.spin * 0.5,
        truth.along_heading(table.velocity) * 3,
        command * 3,
        (recent.velocity - command[:, :2]) * 6,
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
            table.payload * (5 / gait.robot.mass),
            recent.warmth.square().sum(1).sqrt() * 2 - 1,
            table.thigh_stretch * 5 - 5.5,
            (table.supply * table.speed_share - 1) * 5,
            table.gain * (2 / servo.gain[1]) - 1,
            table.rotor_inertia * (2 / servo.rotor_inertia[1]) - 1,
            table.ramp_from_measured,
            table.regulated,
        ),
    ]
    if with_joists:
        normal = truth.along_heading(pad(table.joist_normal, (0, 1)))
        # Seen from whichever side the robot faces them.
        side, absent = normal[:, :1].sign(), table.joist_height[:, None] == 0
        points = torch.cat([table.position[:, None], table.foot_position], dim=1)
        parts += [
            torch.where(absent, 0.0, truth.past_nearest_joist(points).clamp(min=-0.5) * (side * 5)),
            normal[:, 1:2] * side * 2,
            columns(table.joist_height * 10, (table.joist_spacing - 0.5) * 5),
        ]
    # Joining the table's rows and turning the result once is quicker than joining columns.
    return torch.cat([part.T for part in parts]).T
