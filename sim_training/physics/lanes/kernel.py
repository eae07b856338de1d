"""What every device's kernel does for one block of the table, and how kernels are cached."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from hal.errors import SkitterError
from sim_training.physics import rows
from sim_training.physics.lanes import dynamics
from sim_training.physics.lanes.simd import (
    WIDTH,
    Lane,
    Rows,
    inline,
    load,
    rows_at,
    skip,
    splat,
    stack_rows,
    store,
)

_SOURCES = "lanes/*.py", "engine.py", "rough.py", "rows.py", "servo.py"


@inline
def _read(robot: Rows, column: Rows, stride: int, first: int, readings: int, end: int) -> None:
    for row in range(first, readings):
        store(robot, row, load(column, row * stride))
    for row in range(readings, end):
        store(robot, row, 0.0)


@inline
def _write(robot: Rows, column: Rows, stride: int, first: int, end: int, factor: Lane) -> None:
    for row in range(first, end):
        store(column, row * stride, load(robot, row) * factor)


def advance_block(
    table: int, stride: int, constants: int, block: int, steps: int, joints: int, extras: bool
) -> None:
    """`table` and `constants` are addresses, and a row of the table is `stride` blocks long.

    It works on a compact copy of the block's columns, which stays in the core's nearest cache.
    """
    height = rows.FIRST_JOINT + joints * rows.PER_JOINT
    column = skip(rows_at(table), block)
    robot, scratch = stack_rows(height), stack_rows(dynamics.scratch_rows(joints))
    _read(robot, column, stride, 0, rows.TRUNK_FORCE, rows.FIRST_JOINT)
    for at in range(rows.FIRST_JOINT, height, rows.PER_JOINT):
        _read(robot, column, stride, at, at + rows.LOAD, at + rows.PER_JOINT)

    for _ in range(steps):
        dynamics.step(robot, scratch, rows_at(constants), joints, extras)

    whole, mean = splat(1.0), 1.0 / splat(steps)
    _write(robot, column, stride, rows.POSITION, rows.TRUNK_FORCE, whole)
    _write(robot, column, stride, rows.TRUNK_FORCE, rows.FIRST_JOINT, mean)
    for at in range(rows.FIRST_JOINT, height, rows.PER_JOINT):
        _write(robot, column, stride, at + rows.ANGLE, at + rows.LOAD, whole)
        _write(robot, column, stride, at + rows.LOAD, at + rows.FOOT_POSITION, mean)
        _write(robot, column, stride, at + rows.FOOT_POSITION, at + rows.PER_JOINT, whole)


def cached(jit: Callable[..., Any], kernel: Callable[..., None], **options: bool) -> Any:
    """Numba's cache notices no change to the files that a kernel calls, so their hash joins its name."""
    physics = Path(__file__).parents[1]
    sources = b"".join(path.read_bytes() for pattern in _SOURCES for path in sorted(physics.glob(pattern)))
    kernel.__qualname__ = f"{kernel.__name__}_{WIDTH}_{hashlib.sha256(sources).hexdigest()[:16]}"
    try:
        return jit(cache=True, **options)(kernel)
    except RuntimeError as error:
        if "cannot cache" not in str(error):
            raise
        raise SkitterError(
            "the compiled physics cannot be kept in the install or in your home folder; "
            "set NUMBA_CACHE_DIR to a folder that you may write"
        ) from None


def explaining_the_wait(events: Any, kind: str, device: str) -> AbstractContextManager:
    """Speaks if the compiler runs, as it does not for a cached kernel. Each target has its own `events`."""

    class Notice(events.Listener):
        given = False

        def on_start(self, _: Any) -> None:
            if not self.given:
                self.given = True
                print(
                    f"Compiling the physics kernel for this {device}. Only the first run waits.",
                    file=sys.stderr,
                )

        def on_end(self, _: Any) -> None:
            pass

    return events.install_listener(kind, Notice())
