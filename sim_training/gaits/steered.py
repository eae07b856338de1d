"""A blind, steerable policy with no gait built in, for a robot whose two ends are alike."""

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from hal.description import Robot
from hal.settings import Settings
from policies.metadata import CommandLimits
from sim_training.gaits.gait import Gait, Sensors
from sim_training.gaits.parts import CLOCK_MIRROR, COMMAND_MIRROR, is_moving, sine_and_cosine, wrapped
from sim_training.symmetry import ANGULAR, Mirror, Reflection, joined, signed, swapped_halves

_FRAME_MEAN_TIME, _IMU_MEAN_TIME = 0.6, 2.0  # s
_JOINT_SCALE, _TEMPO_SCALE = 2.0, 0.3
_FAINT = 1e-9
"""`propose` needs the direction, but a network that could see it would learn two skills."""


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
    history: int = Field(default=3, ge=2)
    """Ticks that the network sees one by one. It also sees means over the last seconds."""
    clock_hz: PositiveFloat = 1.6
    """The network sees a clock, and may speed it up or stop it. With none, it is slow to find a rhythm."""


class SteeredGait(Gait):
    """Told to go backward, it shows the network the robot end for end, so that one skill serves both ways.

    At zero command it holds its legs where they are. A frame is one tick's attitude, gyro and last targets.
    Its memory: the earlier frames, their mean, the mean attitude and shaking, and the share of the cycle.
    """

    inputs = ("attitude", "gyro", "command")
    scale: Tensor
    command_scale: Tensor
    forgetting: Tensor

    def __init__(self, robot: Robot, settings: SteeredGaitSettings) -> None:
        start_pose = np.tile(settings.leg_pose, len(robot.legs))
        super().__init__(robot, settings.rate_hz, start_pose, settings.limits)
        self._settings, self._frame_size = settings, 6 + self.joints
        self.action_size = self.joints + 1
        self.memory_size = settings.history * self._frame_size + 6 + 1
        # The factors bring each reading's usual size near 1.
        self.keep(scale=[4.0, 4.0, 3.0, 0.5, 0.5, 0.5] + [_JOINT_SCALE] * self.joints)
        self.keep(command_scale=[4.0, 5.0, 1.5])
        times = [_FRAME_MEAN_TIME] * self._frame_size + [_IMU_MEAN_TIME] * 6
        self.keep(forgetting=1 / (np.array(times) * settings.rate_hz))

        # End for end, the front and rear legs change places and the coxas swing the other way.
        legs = torch.arange(self.joints).view(2, -1, 3).flip(1).flatten()
        joints = Mirror(legs, torch.tensor([-1.0, 1, 1]).repeat(len(robot.legs)))
        turned = self._mirrors(signed([1, -1, -1]), joints, clock=signed([1, 1]), command=signed([-1, 1, -1]))
        self.turned_features, self.turned_action = map(Reflection, turned)

    def mirrors(self) -> tuple[Mirror, Mirror]:
        joints = swapped_halves(self.joints)
        return self._mirrors(ANGULAR, joints, CLOCK_MIRROR, COMMAND_MIRROR)

    def _mirrors(
        self, angular: Mirror, joints: Mirror, clock: Mirror, command: Mirror
    ) -> tuple[Mirror, Mirror]:
        frames, same = [angular, angular, joints] * (self._settings.history + 1), signed([1])
        return joined(*frames, angular, *[same] * 3, clock, command, same), joined(joints, same)

    def clock(self, memory: Tensor) -> Tensor:
        return sine_and_cosine(2 * torch.pi * memory[:, -1:])

    def features(self, sensors: Sensors, last_offset: Tensor, memory: Tensor) -> Tensor:
        """Frames, newest first; their mean; the mean attitude and shaking; clock; command; direction."""
        frame = torch.cat([sensors["attitude"], sensors["gyro"], last_offset], dim=1) * self.scale
        command = sensors["command"] * self.command_scale
        backward = (command[:, :1] < 0) * _FAINT
        features = torch.cat([frame, memory[:, :-1], self.clock(memory), command, backward], dim=1)
        return self._turned(self.turned_features, features, backward)

    def propose(self, action: Tensor, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """An action is an offset for each joint, and then the clock's rate."""
        settings, size, backward = self._settings, self._frame_size, features[:, -1:]
        features = self._turned(self.turned_features, features, backward)
        action = self._turned(self.turned_action, action, backward)
        frame, moving = features[:, :size], is_moving(features[:, -4:-1])

        last, before = frame[:, 6:] / _JOINT_SCALE, memory[:, 6:size] / _JOINT_SCALE
        pull = (settings.action_scale * action[:, :-1] - last) * settings.pull
        offset = last + (pull + (last - before) * settings.momentum) * moving

        kept = (settings.history - 1) * size
        means, newest = memory[:, kept:-1], torch.cat([frame, frame[:, :3], frame[:, 3:6].abs() * 2], dim=1)
        tempo = (1 + _TEMPO_SCALE * action[:, -1:]).clamp(0, 2)
        cycle = memory[:, -1:] + tempo * (settings.clock_hz / self.rate_hz)
        remembered = features[:, :kept], means + (newest - means) * self.forgetting, wrapped(cycle)
        return self.start_pose + offset, torch.cat(remembered, dim=1)

    def _turned(self, reflection: Reflection, values: Tensor, backward: Tensor) -> Tensor:
        if self.command_limits.vx[0] >= 0:
            return values
        return torch.where(backward > 0, reflection(values), values)
