"""The `lanes` engine: the kernel, run over blocks of the table on every core."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit, prange
from numba.core import event

from hal.description import Robot
from sim_training.physics import rows
from sim_training.physics.engine import Engine
from sim_training.physics.lanes import dynamics, model
from sim_training.physics.lanes.simd import (
    WIDTH,
    Rows,
    compiled,
    inline,
    load,
    skip,
    stack_rows,
    start_of,
    store,
)


@inline
def _read(robot: Rows, column: Rows, stride: int, first: int, readings: int, end: int) -> None:
    for row in range(first, readings):
        store(robot, row, load(column, row * stride))
    for row in range(readings, end):
        store(robot, row, 0.0)


@inline
def _write(robot: Rows, column: Rows, stride: int, first: int, end: int, factor: float) -> None:
    for row in range(first, end):
        store(column, row * stride, load(robot, row) * factor)


@compiled
def _advance_block(table: np.ndarray, constants: np.ndarray, block: int, steps: int, extras: bool) -> None:
    """Works on a compact copy of the block's columns, which stays in the core's nearest cache."""
    height, stride = table.shape[0], table.shape[1] // WIDTH
    joints = (height - rows.FIRST_JOINT) // rows.PER_JOINT
    column = skip(start_of(table), block)
    robot, scratch = stack_rows(height), stack_rows(dynamics.scratch_rows(joints))
    _read(robot, column, stride, 0, rows.TRUNK_FORCE, rows.FIRST_JOINT)
    for at in range(rows.FIRST_JOINT, height, rows.PER_JOINT):
        _read(robot, column, stride, at, at + rows.LOAD, at + rows.PER_JOINT)

    for _ in range(steps):
        dynamics.step(robot, scratch, start_of(constants), joints, extras)

    _write(robot, column, stride, rows.POSITION, rows.TRUNK_FORCE, 1.0)
    _write(robot, column, stride, rows.TRUNK_FORCE, rows.FIRST_JOINT, 1.0 / steps)
    for at in range(rows.FIRST_JOINT, height, rows.PER_JOINT):
        _write(robot, column, stride, at + rows.ANGLE, at + rows.LOAD, 1.0)
        _write(robot, column, stride, at + rows.LOAD, at + rows.FOOT_POSITION, 1.0 / steps)
        _write(robot, column, stride, at + rows.FOOT_POSITION, at + rows.PER_JOINT, 1.0)


def _make_kernel(extras: bool) -> Callable[[np.ndarray, np.ndarray, int, int], Any]:
    # Numba's cache notices changes to this file and to closure variables, but not to the files that it calls.
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    version = f"{WIDTH}-{hashlib.sha256(b''.join(path.read_bytes() for path in sources)).hexdigest()}"

    @njit(parallel=True, cache=True, nogil=True)
    def advance(table: np.ndarray, constants: np.ndarray, blocks: int, steps: int) -> int:
        if blocks == 1:
            _advance_block(table, constants, 0, steps, extras)
        else:
            for block in prange(blocks):
                _advance_block(table, constants, np.int64(block), steps, extras)
        return len(version)

    return advance


_KERNELS = {extras: _make_kernel(extras) for extras in (False, True)}


class _CompileNotice(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"] in _KERNELS.values():
            print("Compiling the physics kernel for this CPU. Only the first run waits.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


class LanesEngine(Engine):
    def __init__(self, robot: Robot, count: int, step_time: float | None = None) -> None:
        super().__init__(robot, count, step_time)
        self._constants = model.flatten(robot, self.step_time)
        self._extras = robot.settings.linkage is not None
        self._compile()

    def _compile(self) -> None:
        with event.install_listener("numba:compile", _CompileNotice()):
            _KERNELS[self._extras](self.table.padded, self._constants, 0, 1)

    def step(self, steps: int = 1) -> None:
        _KERNELS[self._extras](self.table.padded, self._constants, -(-self.count // WIDTH), steps)

    def locate_feet(self) -> None:
        """The kernel has done it, at the start of its last step."""

    def place(self, ids: np.ndarray) -> None:
        """The table is the state."""

    def rebuild(self, ids: np.ndarray) -> None:
        """The table is the world, but it may need the kernel that has the extras."""
        if not self._extras and (self.table.roughness[ids].any() or self.table.regulated[ids].any()):
            self._extras = True
            self._compile()
