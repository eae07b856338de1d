"""A scripted, steerable tripod gait for a hexapod whose legs yaw at the hip and then pitch twice."""

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor

from hal import kinematics
from hal.description import Robot
from hal.settings import Settings
from policies.metadata import CommandLimits
from sim_training.gaits.gait import Gait, Sensors

_LIMITS = CommandLimits(vx=(-0.15, 0.15), vy=(-0.1, 0.1), yaw_rate=(-0.5, 0.5))
_FULL_LIFT_SPEED = 0.02  # m/s of foot speed; slower than this the feet lift less, and at rest not at all


def tripods(robot: Robot) -> np.ndarray:
    """Which of the two tripods, 0 or 1, each leg is in."""
    hips = np.array([leg[0].origin for leg in robot.legs])
    rank_from_front = np.unique(-hips[:, 0].round(3), return_inverse=True)[1]
    return (rank_from_front + (hips[:, 1] < 0)) % 2


class TripodSettings(Settings):
    rate_hz: PositiveFloat = 25
    period: PositiveFloat = 1.0
    """Seconds for each leg's cycle."""
    lift: PositiveFloat = 0.04
    smoothing: PositiveFloat = 0.3
    """The time constant with which it takes up a command, s."""
    heading_gain: float = 1.0
    """rad/s of correction for each rad off the held heading."""


class TripodGait(Gait):
    """It has no network. Its memory is the phase, then the smoothed command."""

    inputs = ("attitude", "command")
    action_size = 0
    memory_size = 4
    rest: Tensor
    hips: Tensor
    outward: Tensor
    hip_sense: Tensor
    phase_lag: Tensor
    lowest_command: Tensor
    highest_command: Tensor

    def __init__(self, robot: Robot, settings: TripodSettings) -> None:
        super().__init__(robot, settings.rate_hz, robot.pose("stand"), _LIMITS)
        self._settings = settings
        points = kinematics.leg_points(robot, robot.pose("stand"))
        hips, leg = points[:, 0], robot.legs[0]
        self._lengths = [float(np.linalg.norm(link.end)) for link in leg]
        self._knee_bend_at_zero = float(-np.arcsin(leg[2].end[2] / self._lengths[2]))
        lowest, highest = np.array([span for _, span in _LIMITS]).T
        self.keep(
            rest=points[:, 3],
            hips=hips,
            outward=(points[:, 1] - hips) / self._lengths[0],
            hip_sense=[leg[0].axis[2] for leg in robot.legs],
            phase_lag=tripods(robot) / 2,
            lowest_command=lowest,
            highest_command=highest,
        )

    def features(self, sensors: Sensors, last_offset: Tensor, memory: Tensor) -> Tensor:
        """The command to take up, steered back to the held heading while it moves."""
        command = sensors["command"]
        moving = command.abs().sum(1, keepdim=True).sign()
        turn = command[:, 2:] - self._settings.heading_gain * sensors["attitude"][:, 2:] * moving
        return (
            torch.cat([command[:, :2], turn], dim=1)
            .maximum(self.lowest_command)
            .minimum(self.highest_command)
        )

    def propose(self, action: Tensor, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        settings, tick = self._settings, 1 / self.rate_hz
        command = memory[:, 1:] + (features - memory[:, 1:]) * min(tick / settings.smoothing, 1.0)
        phase = _fraction(memory[:, :1] + tick / settings.period)
        # The ground's speed under each foot.
        ground_x = command[:, :1] - command[:, 2:] * self.rest[:, 1]
        ground_y = command[:, 1:2] + command[:, 2:] * self.rest[:, 0]
        activity = ((ground_x.abs() + ground_y.abs()).amax(1, keepdim=True) / _FULL_LIFT_SPEED).clamp(max=1)

        # A foot swings forward for half of its cycle, then goes back at an even speed.
        cycle = _fraction(phase + self.phase_lag)
        swinging, angle = cycle < 0.5, 2 * torch.pi * cycle
        reach = torch.where(swinging, -angle.cos(), 3 - 4 * cycle) * (settings.period / 4)
        lift = torch.where(swinging, angle.sin(), 0.0) * settings.lift * activity
        feet = self.rest + torch.stack([ground_x * reach, ground_y * reach, lift], dim=2)
        return self.joint_angles(feet), torch.cat([phase, command], dim=1)

    def joint_angles(self, feet: Tensor) -> Tensor:
        """Inverse kinematics, from (robots, legs, 3) foot centres in the body frame."""
        coxa, femur, tibia = self._lengths
        x, y, z = (feet - self.hips).unbind(2)
        ahead = x * self.outward[:, 0] + y * self.outward[:, 1]
        aside = y * self.outward[:, 0] - x * self.outward[:, 1]
        out = (x * x + y * y).sqrt() - coxa
        span_squared = out * out + z * z
        bend = ((span_squared - femur**2 - tibia**2) / (2 * femur * tibia)).clamp(-1, 1).acos()
        raised = torch.atan2(z, out) + torch.atan2(tibia * bend.sin(), femur + tibia * bend.cos())
        angles = torch.atan2(aside, ahead) * self.hip_sense, raised, bend - self._knee_bend_at_zero
        return torch.stack(angles, dim=2).flatten(1)


def _fraction(value: Tensor) -> Tensor:
    return value - value.floor()
