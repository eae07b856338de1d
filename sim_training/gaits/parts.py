"""What several gaits are built from: constants, a clock, and the command."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from policies.metadata import CommandLimits
from sim_training.symmetry import signed

CLOCK_MIRROR = signed([-1, -1])
"""The mirror image of a step is the other side's, half a cycle later."""
COMMAND_MIRROR = signed([1, -1, -1])


class WithConstants(nn.Module):
    def keep(self, **constants: ArrayLike) -> None:
        """Hold constants as float32 tensors, which export writes into the graph."""
        for name, value in constants.items():
            self.register_buffer(name, torch.tensor(value, dtype=torch.float32))


def wrapped(cycles: Tensor) -> Tensor:
    """The share of the present cycle."""
    return cycles - cycles.floor()


def sine_and_cosine(phase: Tensor) -> Tensor:
    return torch.cat([phase.sin(), phase.cos()], dim=1)


def is_moving(command: Tensor) -> Tensor:
    """(robots, 1): 0 at zero command, and otherwise 1."""
    return command.abs().sum(1, keepdim=True).sign()


def lowest_and_highest(limits: CommandLimits) -> np.ndarray:
    return np.array([span for _, span in limits]).T
