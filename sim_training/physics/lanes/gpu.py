"""`lanes` on an NVIDIA GPU: the same kernel, one robot to a thread, over a table that torch keeps there."""

from functools import cache
from typing import Any

import numpy as np
import torch
from numba import cuda, njit
from numba.cuda.core import config, event
from numba.cuda.extending import models, register_model

from hal.description import Robot
from sim_training.physics.lanes import model
from sim_training.physics.lanes.kernel import advance_block, cached, explaining_the_wait
from sim_training.physics.lanes.simd import LaneType
from sim_training.physics.table import Table

_THREADS = 32  # One warp to a block spreads a few thousand robots over all of the multiprocessors.

# numba-cuda needs this alias to compile anything, and NumPy 2.5 dropped it.
vars(np).setdefault("row_stack", np.vstack)
register_model(LaneType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.element))
# It would warn of a small batch at every step.
config.CUDA_LOW_OCCUPANCY_WARNINGS = False

# The CUDA simulator calls it from Python, so unlike the functions below it, it keeps its wrapper.
_advance_block = njit(forceinline=True)(advance_block)


@cache
def make_kernel(joints: int) -> Any:
    """With the number of joints a constant, so is the size of a thread's stack."""

    def advance(table: int, stride: int, constants: int, count: int, steps: int) -> None:
        robot = cuda.grid(1)
        if robot < count:
            _advance_block(table, stride, constants, robot, steps, joints, True)

    return cached(cuda.jit, advance)


class GpuLanes:
    """The part of `Engine` that training uses. The views in its `table` are tensors."""

    def __init__(self, robot: Robot, count: int, step_time: float, device: torch.device) -> None:
        self.robot, self.count, self.step_time = robot, count, step_time
        self.table = Table(count, len(robot.links), lambda zeros: torch.from_numpy(zeros).to(device))
        self._constants = torch.from_numpy(model.flatten(robot, step_time)).to(device)
        cuda.select_device(device.index or 0)
        self._launch = make_kernel(len(robot.links))[-(-count // _THREADS), _THREADS]
        with explaining_the_wait(event, "numba-cuda:run_pass", "GPU"):
            self._advance(count=0, steps=1)

    def step(self, steps: int = 1) -> None:
        """Numba and torch both use the default stream, so this is in order with torch's work, and no wait."""
        self._advance(self.count, steps)

    def _advance(self, count: int, steps: int) -> None:
        padded: Any = self.table.padded
        self._launch(padded.data_ptr(), padded.shape[1], self._constants.data_ptr(), count, steps)

    def locate_feet(self) -> None:
        """The kernel has done it."""

    def place(self, ids: np.ndarray) -> None:
        """The table is the state."""

    def rebuild(self, ids: np.ndarray) -> None:
        """The table is the world."""

    def close(self) -> None:
        """It holds nothing but memory."""
