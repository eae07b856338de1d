"""The `lanes` engine: the kernel, run over blocks of the table on every core."""

from collections.abc import Callable

import numpy as np
from numba import njit, prange
from numba.core import event

from hal.description import Robot
from sim_training.physics.engine import Engine
from sim_training.physics.lanes import model
from sim_training.physics.lanes.kernel import advance_block, cached, explaining_the_wait
from sim_training.physics.lanes.simd import WIDTH, compiled

# Called, not inlined: its rows on the stack must not pile up in a loop.
_advance_block = compiled(advance_block)


def _make_kernel(extras: bool) -> Callable[..., None]:
    def advance(table: int, stride: int, constants: int, blocks: int, steps: int, joints: int) -> None:
        if blocks == 1:
            _advance_block(table, stride, constants, np.int64(0), steps, joints, extras)
        else:
            for block in prange(blocks):
                _advance_block(table, stride, constants, np.int64(block), steps, joints, extras)

    return cached(njit, advance, parallel=True, nogil=True)


_KERNELS = {extras: _make_kernel(extras) for extras in (False, True)}


class LanesEngine(Engine):
    def __init__(self, robot: Robot, count: int, step_time: float | None = None) -> None:
        super().__init__(robot, count, step_time)
        self._constants = model.flatten(robot, self.step_time)
        self._extras = robot.settings.linkage is not None
        self._compile()

    def _compile(self) -> None:
        with explaining_the_wait(event, "numba:run_pass", "CPU"):
            self._advance(blocks=0, steps=1)

    def step(self, steps: int = 1) -> None:
        self._advance(-(-self.count // WIDTH), steps)

    def _advance(self, blocks: int, steps: int) -> None:
        padded, constants, joints = self.table.padded, self._constants.ctypes.data, len(self.robot.links)
        _KERNELS[self._extras](padded.ctypes.data, padded.shape[1] // WIDTH, constants, blocks, steps, joints)

    def locate_feet(self) -> None:
        """The kernel has done it, at the start of its last step."""

    def place(self, ids: np.ndarray) -> None:
        """The table is the state."""

    def rebuild(self, ids: np.ndarray) -> None:
        """The table is the world, but it may need the kernel that has the extras."""
        if not self._extras and (self.table.roughness[ids].any() or self.table.regulated[ids].any()):
            self._extras = True
            self._compile()
