"""A blind, steerable policy with no gait built in, for a robot whose two ends are alike."""

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor

from hal.description import Robot
from hal.settings import Settings
from policies.metadata import CommandLimits
from sim_training.gaits.gait import Gait, Sensors
from sim_training.symmetry import ANGULAR, Mirror, joined, signed, swapped_halves

_RECENTLY, _LATELY = 0.6, 2.0  # s
_END_FOR_END_ANGULAR = signed([1, -1, -1])


class SteeredGaitSettings(Settings):
    rate_hz: PositiveFloat = 25
    limits: CommandLimits = CommandLimits(vx=(-0.3, 0.5), vy=(-0.2, 0.2), yaw_rate=(-0.8, 0.8))
    leg_pose: tuple[float, float, float] = (0.0, -0.15, 0.55)
    """Where each leg starts, and where zero action leads it."""
    action_scale: PositiveFloat = 0.6
    """rad for each unit of action."""
    pull: float = Field(default=0.2, gt=0, le=1)
    momentum: float = Field(default=0.45, ge=0, lt=1)
    """Each tick, a target goes `pull` of the way to the action, and repeats `momentum` of its last step.

    Strides pass through this filter, and jerks do not: speeding up the rotor is most of a servo's load.
    """
    history: int = Field(default=4, ge=2)
    """Ticks that the network sees one by one. It also sees means over the last seconds."""
    clock_hz: NonNegativeFloat = 1.5


class SteeredGait(Gait):
    """Told to go backward, it shows the network the robot end for end, so that one skill serves both ways.

    At zero command it holds its legs where they are.
    """

    inputs = ("attitude", "gyro", "command")
    scale: Tensor
    command_scale: Tensor
    forgetting: Tensor

    def __init__(self, robot: Robot, settings: SteeredGaitSettings) -> None:
        super().__init__(
            robot, settings.rate_hz, np.tile(settings.leg_pose, len(robot.legs)), settings.limits
        )
        self._settings, self._frame_size = settings, 6 + self.joints
        self.action_size = self.joints + 1
        self.memory_size = settings.history * self._frame_size + 6 + 1
        # The factors bring each reading's usual size near 1.
        self.keep(scale=[4.0, 4.0, 3.0, 0.5, 0.5, 0.5, *[2.0] * self.joints], command_scale=[4.0, 5.0, 1.5])
        times = [_RECENTLY] * self._frame_size + [_LATELY] * 6
        self.keep(forgetting=1 / (np.array(times) * settings.rate_hz))

        legs = torch.arange(self.joints).view(2, -1, 3).flip(1).flatten()
        joints = Mirror(legs, torch.tensor([-1.0, 1, 1]).repeat(len(robot.legs)))
        features = self._layout(_END_FOR_END_ANGULAR, joints, signed([1, 1]), signed([-1, 1, -1]))
        self._turned_features, self._turned_action = features, joined(joints, signed([1]))

    def _layout(self, angular: Mirror, joints: Mirror, clock: Mirror, command: Mirror) -> Mirror:
        """The ticks, newest first; their mean; the mean attitude and shaking; clock; command; direction."""
        frames = [angular, angular, joints] * (self._settings.history + 1)
        return joined(*frames, angular, signed([1] * 3), clock, command, signed([1]))

    def mirrors(self) -> tuple[Mirror, Mirror]:
        joints = swapped_halves(self.joints)
        return self._layout(ANGULAR, joints, signed([-1, -1]), signed([1, -1, -1])), joined(
            joints, signed([1])
        )

    def clock(self, memory: Tensor) -> Tensor:
        angle = 2 * torch.pi * memory[:, -1:]
        return torch.cat([angle.sin(), angle.cos()], dim=1) * (self._settings.clock_hz > 0)

    def features(self, sensors: Sensors, last_offset: Tensor, memory: Tensor) -> Tensor:
        frame = torch.cat([sensors["attitude"], sensors["gyro"], last_offset], dim=1) * self.scale
        backward = sensors["command"][:, :1] < 0
        parts = (
            frame,
            memory[:, :-1],
            self.clock(memory),
            sensors["command"] * self.command_scale,
            backward.float(),
        )
        features = torch.cat(parts, dim=1)
        return torch.where(backward, self._turned_features.reflect(features), features)

    def propose(self, action: Tensor, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        settings, size, backward = self._settings, self._frame_size, features[:, -1:] > 0
        features = torch.where(backward, self._turned_features.reflect(features), features)
        action = torch.where(backward, self._turned_action.reflect(action), action)
        moving = features[:, -4:-1].abs().sum(1, keepdim=True).sign()

        frame, kept = features[:, :size], (settings.history - 1) * size
        last, before = frame[:, 6:] / 2, memory[:, 6:size] / 2
        step = (last - before) * settings.momentum + (
            settings.action_scale * action[:, :-1] - last
        ) * settings.pull
        offset = last + step * moving
        means, newest = memory[:, kept:-1], torch.cat([frame, frame[:, :3], frame[:, 3:6].abs() * 2], dim=1)
        cycle = memory[:, -1:] + (1 + 0.3 * action[:, -1:]).clamp(0, 2) * (settings.clock_hz / self.rate_hz)
        memory = torch.cat(
            [features[:, :kept], means + (newest - means) * self.forgetting, cycle - cycle.floor()], dim=1
        )
        return self.start_pose + offset, memory
