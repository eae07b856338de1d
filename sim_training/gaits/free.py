"""A blind policy with no gait built in: recent IMU readings and targets in, joint offsets out."""

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from hal.description import Robot
from hal.settings import Settings
from policies.metadata import CommandLimits
from sim_training.gaits.gait import Gait, Sensors
from sim_training.symmetry import ANGULAR, Mirror, joined, swapped_halves


class FreeGaitSettings(Settings):
    rate_hz: PositiveFloat = 25
    leg_pose: tuple[float, float, float] = (0.0, -0.15, 0.55)
    """Where each leg starts, and where zero action puts it."""
    action_scale: PositiveFloat = 0.35
    """rad for each unit of action."""
    history: PositiveInt = 4
    """Ticks that the network sees at once."""


class FreeGait(Gait):
    inputs = ("attitude", "gyro")
    attitude_scale: Tensor

    def __init__(self, robot: Robot, settings: FreeGaitSettings, pace: float) -> None:
        start_pose = np.tile(settings.leg_pose, len(robot.legs))
        super().__init__(robot, settings.rate_hz, start_pose, CommandLimits(vx=(pace, pace)))
        self.action_size = self.joints
        self.action_scale = settings.action_scale
        self._history = settings.history
        self.memory_size = (settings.history - 1) * (6 + self.joints)
        self.keep(attitude_scale=[4.0, 4.0, 2.0])

    def features(self, sensors: Sensors, last_offset: Tensor, memory: Tensor) -> Tensor:
        # The factors bring each reading's usual size near 1.
        frame = sensors["attitude"] * self.attitude_scale, sensors["gyro"] * 0.5, last_offset * 2.0
        return torch.cat([*frame, memory], dim=1)

    def mirrors(self) -> tuple[Mirror, Mirror]:
        joints = swapped_halves(self.joints)
        return joined(*[ANGULAR, ANGULAR, joints] * self._history), joints

    def propose(self, action: Tensor, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        return self.start_pose + self.action_scale * action, features[:, : self.memory_size]
