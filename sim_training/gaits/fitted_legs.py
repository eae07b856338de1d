"""Inverse kinematics for any three-joint leg, as a quadratic that is fitted around one pose."""

import numpy as np
import torch
from torch import Tensor

from hal import kinematics
from hal.description import Robot
from sim_training.gaits.parts import WithConstants

_POINTS_ALONG_AN_AXIS = 5
_REACHED = 0.01  # of a leg's length
_TERMS = 9  # x, y and z, their squares, and their products in pairs


class FittedLegs(WithConstants):
    """It is exact at the pose, smooth beyond the leg's reach, and one matrix product on the robot."""

    weight: Tensor
    pose: Tensor

    def __init__(self, robot: Robot, pose: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> None:
        """The fit covers the feet's moves from `lowest` to `highest` in x, y and z."""
        super().__init__()
        self._legs = legs = len(robot.legs)
        axes = np.linspace(lowest, highest, _POINTS_ALONG_AN_AXIS).T
        moves = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 1, 3)
        rest = kinematics.leg_points(robot, pose)[:, 3]
        angles = kinematics.reach(robot, rest + moves, pose)
        made = kinematics.leg_points(robot, angles)[:, :, 3] - rest
        reached = np.linalg.norm(made - moves, axis=2) < _REACHED * kinematics.leg_length(robot)
        turns = (angles - pose).reshape(-1, legs, 3)

        weight = np.zeros((_TERMS, legs, legs, 3))
        for leg in range(legs):
            terms = _terms(torch.from_numpy(made[reached[:, leg], leg]), 1).numpy()
            weight[:, leg, leg] = np.linalg.lstsq(terms, turns[reached[:, leg], leg], rcond=None)[0]
        self.keep(weight=weight.reshape(_TERMS * legs, -1), pose=pose)

    def forward(self, moves: Tensor) -> Tensor:
        """The servos' angles, from every foot's move along x, then along y, then along z."""
        return torch.addmm(self.pose, _terms(moves, self._legs), self.weight)


def _terms(moves: Tensor, legs: int) -> Tensor:
    return torch.cat([moves, moves * moves, moves * moves.roll(legs, 1)], dim=1)
