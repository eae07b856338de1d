"""What all kinds of policy have in common. Training runs a gait batched; export puts it in the graph."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor

from hal import kinematics
from hal.description import Payload, Robot
from hal.errors import SkitterError
from policies.metadata import CommandLimits
from sim_training.gaits.parts import WithConstants
from sim_training.symmetry import Mirror

Sensors = dict[str, Tensor]


class Gait(WithConstants, ABC):
    """A policy's `observe` and `act`. Its state is the last target less `start_pose`, then its memory."""

    inputs: tuple[str, ...]
    """The sensors that it reads."""
    action_size: int
    memory_size: int
    hidden_features = 0
    """How many of the last features are for `propose` alone."""
    payload = Payload()
    """What it is trained to carry."""
    start_pose: Tensor
    lower: Tensor
    upper: Tensor
    knee_limits: Tensor
    stall_torque: Tensor

    def __init__(self, robot: Robot, rate_hz: float, start_pose: np.ndarray, limits: CommandLimits) -> None:
        super().__init__()
        if rate_hz not in robot.settings.rates_hz:
            rates = " or ".join(f"{rate:g}" for rate in robot.settings.rates_hz)
            raise SkitterError(f"{robot.name}'s policies run at {rates} Hz, not {rate_hz:g}")
        if (robot.confine(start_pose) != start_pose).any():
            raise SkitterError(f"the start pose is outside {robot.name}'s joint limits")
        self.robot = robot
        self.rate_hz = rate_hz
        self.command_limits = limits
        self.joints = len(robot.links)
        self.start_height = float(kinematics.body_height(robot, start_pose))
        stall_torque = [link.stall_torque for link in robot.links]
        self.keep(start_pose=start_pose, lower=robot.lower, upper=robot.upper, stall_torque=stall_torque)
        self.keep(knee_limits=robot.knee_limits)

    @property
    def state_size(self) -> int:
        return self.joints + self.memory_size

    def observe(self, sensors: Sensors, state: Tensor) -> Tensor:
        """The network's input."""
        return self.features(sensors, state[:, : self.joints], state[:, self.joints :])

    def act(self, action: Tensor, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Joint targets within the robot's angle and step limits, and the next state."""
        wanted, memory = self.propose(action, features, state[:, self.joints :])
        if self.robot.settings.linkage:
            wanted = self._confine_knees(wanted)
        last, step = self.start_pose + state[:, : self.joints], self.robot.max_step(self.rate_hz)
        targets = (last + (wanted - last).clamp(-step, step)).maximum(self.lower).minimum(self.upper)
        return targets, torch.cat([targets - self.start_pose, memory], dim=1)

    def _confine_knees(self, angles: Tensor) -> Tensor:
        """As `Robot.confine`. The step limit then keeps each knee between its last angle and this one."""
        hip, thigh, shank = angles.maximum(self.lower).minimum(self.upper).unflatten(1, (-1, 3)).unbind(2)
        shank = shank.maximum(thigh + self.knee_limits[0]).minimum(thigh + self.knee_limits[1])
        return torch.stack([hip, thigh, shank], dim=2).flatten(1)

    def clock(self, memory: Tensor) -> Tensor:
        """The sine and cosine of its phase, if it has one."""
        return memory[:, :0]

    def mirrors(self) -> tuple[Mirror, Mirror]:
        """How its features and its action change when left and right change places."""
        raise SkitterError("this task's gait has no mirror image; leave ppo.symmetric false")

    @abstractmethod
    def features(self, sensors: Sensors, last_offset: Tensor, memory: Tensor) -> Tensor: ...

    @abstractmethod
    def propose(self, action: Tensor, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The joint angles that it wants, and its next memory."""
