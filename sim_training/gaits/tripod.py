"""A scripted, steerable tripod gait for a hexapod whose legs yaw at the hip and then pitch twice."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from pydantic import PositiveFloat
from torch import Tensor, nn

from hal import kinematics
from hal.description import Robot
from hal.settings import Settings
from policies.metadata import CommandLimits
from sim_training.gaits.feet import command_to_ground, tripods
from sim_training.gaits.gait import Gait, Sensors
from sim_training.gaits.parts import WithConstants, lowest_and_highest, wrapped

_LIMITS = CommandLimits(vx=(-0.15, 0.15), vy=(-0.1, 0.1), yaw_rate=(-0.5, 0.5))
_FULL_LIFT_SPEED = 0.02  # m/s of foot speed; slower than this the feet lift less, and at rest not at all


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
    """It has no network. Its memory is the phase, then the smoothed command.

    On the robot each operation costs more than its arithmetic, so whatever is linear is one matrix product.
    """

    inputs = ("attitude", "command")
    action_size = 0
    memory_size = 4
    rest: Tensor
    heading_gain: Tensor
    lowest_command: Tensor
    highest_command: Tensor
    is_phase: Tensor
    swing_lead: Tensor
    stance_slope: Tensor
    stance_start: Tensor

    def __init__(self, robot: Robot, settings: TripodSettings) -> None:
        super().__init__(robot, settings.rate_hz, robot.pose("stand"), _LIMITS)
        points = kinematics.leg_points(robot, robot.pose("stand"))
        rest, legs, tick = points[:, 3], len(robot.legs), 1 / settings.rate_hz
        lowest, highest = lowest_and_highest(_LIMITS)
        # Feet are flat vectors: x, y and z of one leg after another.
        is_height = np.tile([0.0, 0.0, 1.0], legs)
        self.keep(
            rest=rest.ravel(),
            heading_gain=[0, 0, settings.heading_gain],
            lowest_command=lowest,
            highest_command=highest,
            is_phase=[1, 0, 0, 0],
            swing_lead=(is_height - 1) * np.pi / 2,
            stance_slope=-4 * (1 - is_height),
            stance_start=3 * (1 - is_height),
        )
        uptake = min(tick / settings.smoothing, 1.0)
        self._advance = _Affine(
            np.vstack([np.diag([1, *[1 - uptake] * 3]), uptake * np.eye(4)[1:]]),
            [tick / settings.period, 0, 0, 0],
        )
        to_ground = command_to_ground(rest).swapaxes(1, 2).reshape(3, -1)
        self._ground = _Affine(np.vstack([np.zeros(3 * legs), to_ground]))
        self._sum = _Affine(np.ones((3, 3)))
        self._activity = _Affine(np.kron(np.eye(legs), np.ones((3, 1))) / _FULL_LIFT_SPEED)
        self._amplitude = _Affine(
            np.vstack([np.eye(3 * legs) * settings.period / 4, is_height * settings.lift])
        )
        self._cycle = _Affine(np.outer([1, 0, 0, 0], np.ones(3 * legs)), np.repeat(tripods(robot) / 2, 3))
        self._legs = _InverseKinematics(robot, points)

    def features(self, sensors: Sensors, last_offset: Tensor, memory: Tensor) -> Tensor:
        """The command to take up, steered back to the held heading while it moves."""
        command = sensors["command"]
        moving = self._sum(command.abs()).sign()
        steered = command - self.heading_gain * sensors["attitude"] * moving
        return steered.maximum(self.lowest_command).minimum(self.highest_command)

    def propose(self, action: Tensor, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        memory = self._advance(torch.cat([memory, features], dim=1))
        memory = memory - memory.floor() * self.is_phase
        ground = self._ground(memory)
        activity = self._activity(ground.abs()).amax(1, keepdim=True).clamp(max=1)

        # A foot swings forward and over for half of its cycle, then goes back at an even speed.
        cycle = wrapped(self._cycle(memory))
        swing = (2 * torch.pi * cycle + self.swing_lead).sin()
        stroke = torch.where(cycle < 0.5, swing, self.stance_start + self.stance_slope * cycle)
        feet = self.rest + stroke * self._amplitude(torch.cat([ground, activity], 1))
        return self.joint_angles(feet), memory

    def joint_angles(self, feet: Tensor) -> Tensor:
        """Inverse kinematics, from foot centres in the body frame: (robots, legs, 3), or flat."""
        return self._legs(feet.flatten(1))


class _InverseKinematics(nn.Module):
    """It uses no atan2, which ONNX lacks and spells with ten operations."""

    def __init__(self, robot: Robot, points: np.ndarray) -> None:
        super().__init__()
        leg, hips, count = robot.legs[0], points[:, 0], len(robot.legs)
        self._lengths = coxa, _, tibia = [float(np.linalg.norm(link.end)) for link in leg]
        outward, up = (points[:, 1] - hips) / coxa, np.tile([0.0, 0.0, 1.0], (count, 1))

        def along(directions: np.ndarray) -> _Affine:
            weight = np.einsum("la,lm->lam", directions, np.eye(count)).reshape(-1, count)
            return _Affine(weight, -(hips * directions).sum(1))

        self._ahead, self._aside, self._up = along(outward), along(np.cross(up, outward)), along(up)
        mix = np.zeros((4, count, count, 3))  # From the four angles in `forward` to the joints.
        mix[0, :, :, 0] = 2 * np.diag([leg[0].axis[2] for leg in robot.legs])
        mix[1, :, :, 1] = 2 * np.eye(count)
        mix[2, :, :, 1] = mix[3, :, :, 2] = np.eye(count)
        straight_knee = np.arcsin(leg[2].end[2] / tibia)
        self._joints = _Affine(mix.reshape(4 * count, -1), np.tile([0, 0, straight_knee], count))

    def forward(self, feet: Tensor) -> Tensor:
        coxa, femur, tibia = self._lengths
        ahead, aside, up = self._ahead(feet), self._aside(feet), self._up(feet)
        radius = (ahead * ahead + aside * aside).sqrt()
        out = radius - coxa
        span_squared = out * out + up * up
        span = span_squared.sqrt()
        halves = torch.cat([aside / (radius + ahead), up / (span + out)], dim=1).atan()  # Bearing, elevation.
        at_hip = (span_squared + (femur**2 - tibia**2)) / (2 * femur * span)
        bend = (span_squared - (femur**2 + tibia**2)) / (2 * femur * tibia)
        return self._joints(torch.cat([halves, torch.cat([at_hip, bend], dim=1).clamp(-1, 1).acos()], dim=1))


class _Affine(WithConstants):
    """`x @ weight + bias` for constants, as one operation."""

    weight: Tensor
    bias: Tensor

    def __init__(self, weight: np.ndarray, bias: ArrayLike = 0.0) -> None:
        super().__init__()
        self.keep(weight=weight, bias=np.full(weight.shape[1], bias))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x, self.weight)
