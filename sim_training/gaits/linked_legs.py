"""Inverse kinematics of legs that roll at the hip and pitch twice, with a linkage and the knee backward."""

import math

import numpy as np
import torch
from torch import Tensor

from hal.description import Robot
from hal.errors import SkitterError
from sim_training.gaits.parts import WithConstants

_LEAST_DEPTH = 0.01  # m below the hip


class LinkedLegs(WithConstants):
    hips: Tensor
    offsets: Tensor

    def __init__(self, robot: Robot) -> None:
        super().__init__()
        if not robot.settings.linkage:
            raise SkitterError(f"this gait needs legs with a knee linkage, and {robot.name} has none")
        hips = [leg[0] for leg in robot.legs]
        self.keep(hips=np.transpose([hip.origin for hip in hips]), offsets=[hip.end[1] for hip in hips])
        _, thigh, shank = robot.legs[0]
        self._thigh, self._shank = a, b = float(-thigh.end[2]), float(-shank.end[2])
        self._spans = [
            math.sqrt(a * a + b * b + 2 * a * b * math.cos(knee)) for knee in (shank.lower, shank.upper)
        ]

    def forward(self, x: Tensor, y: Tensor, z: Tensor) -> Tensor:
        """The servos' angles, from (robots, legs) places of the feet's centres in the body frame.

        A foot that is too near or too far goes as near or as far as the knee allows, in the same direction.
        """
        x, y, below = x - self.hips[0], y - self.hips[1], (self.hips[2] - z).clamp(min=_LEAST_DEPTH)
        depth = (y * y + below * below - self.offsets * self.offsets).clamp(min=_LEAST_DEPTH**2).sqrt()
        abduction = (y / below).atan() - (self.offsets / depth).atan()
        lean, span = (-x / depth).atan(), (x * x + depth * depth).sqrt().clamp(*self._spans)
        excess = (self._thigh**2 - self._shank**2) / span
        thigh = lean + ((span + excess) / (2 * self._thigh)).acos()
        shank = lean - ((span - excess) / (2 * self._shank)).acos()
        return torch.stack([abduction, thigh, shank], dim=2).flatten(1)
