"""A Numba value that holds one float for each robot of a block, so that scalar-looking code runs as SIMD."""

import operator
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from sim_training.physics import rough

Lane = Any
"""One float32 for each robot of a block."""
Rows = Any
"""The address of consecutive `Lane` values."""


def _native_width() -> int:
    features = os.environ.get("NUMBA_CPU_FEATURES", binding.get_host_cpu_features().flatten())
    return 16 if "+avx512f" in features else 8


WIDTH = _native_width()
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
# Reassociation would make a freshly compiled kernel differ from a cached one. These flags only fuse
# multiply-adds, and drop sums with and products by a constant zero.
_SUM_FLAGS = ("contract", "nsz")
_PRODUCT_FLAGS = (*_SUM_FLAGS, "nnan")

# Numba's own annotations describe these decorators' Python side, which compiled code never sees.
_intrinsic: Any = intrinsic
_njit: Any = njit
compiled = _njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
inline = _njit(forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


class _LaneType(types.Type):
    pass


class _MaskType(types.Type):
    pass


_lane, _mask, _rows = _LaneType("Lane"), _MaskType("Mask"), types.CPointer(types.float32)
register_model(_LaneType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))
register_model(_MaskType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(ir.IntType(1), WIDTH))
)


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """Scalars of any type become float32 in every lane."""
    if kind in (_lane, _mask):
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _elementwise(arity: int, emit: Callable[..., Any], result: Any = _lane) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(
            builder, *(_widen(context, builder, *p) for p in zip(values, signature.args, strict=True))
        )

    typers = (
        lambda _, x: (result(x), lower),
        lambda _, x, y: (result(x, y), lower),
        lambda _, x, y, z: (result(x, y, z), lower),
    )
    return intrinsic(typers[arity - 1])


def _llvm(name: str) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
        return builder.call(function, [value])

    return _elementwise(1, emit)


def _operator(python: Callable[..., Any], emit: Callable[..., Any], result: Any = _lane) -> None:
    operation = _elementwise(2, emit, result)

    @overload(python, jit_options={"forceinline": True})
    def _(x: Any, y: Any) -> Any:
        def implementation(x: Any, y: Any) -> Any:
            return operation(x, y)

        return implementation if _lane in (x, y) else None


_operator(operator.add, lambda b, x, y: b.fadd(x, y, flags=_SUM_FLAGS))
_operator(operator.sub, lambda b, x, y: b.fsub(x, y, flags=_SUM_FLAGS))
_operator(operator.mul, lambda b, x, y: b.fmul(x, y, flags=_PRODUCT_FLAGS))
_operator(operator.truediv, lambda b, x, y: b.fdiv(x, y))
_operator(operator.lt, lambda b, x, y: b.fcmp_ordered("<", x, y), _mask)
splat = _elementwise(1, lambda b, x: x)
minimum = _elementwise(2, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
maximum = _elementwise(2, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
where = _elementwise(3, lambda b, condition, x, y: b.select(condition, x, y))
any_lane = _elementwise(
    1,
    lambda b, x: b.icmp_unsigned("!=", b.bitcast(x, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0)),
    types.boolean,
)
sqrt, absolute, rint = _llvm("sqrt"), _llvm("fabs"), _llvm("rint")


@overload(np.where, jit_options={"forceinline": True})
def _numpy_where(condition: Any, x: Any, y: Any) -> Any:
    """Lets code that is shared with the NumPy engines compile too."""

    def implementation(condition: Any, x: Any, y: Any) -> Any:
        return where(condition, x, y)

    return implementation if condition == _mask else None


def _emit_scramble(builder: Any, *parts: Any) -> Any:
    words = ir.VectorType(ir.IntType(32), WIDTH)
    bits = words(None)
    for part, factor in zip(parts, rough.HASH_FACTORS, strict=True):
        # A diverged robot's place is no whole number, and converting that would be undefined.
        sane = builder.fcmp_ordered("<", builder.fmul(part, part), _FLOATS([2.0**60] * WIDTH))
        word = builder.fptosi(builder.select(sane, part, _FLOATS(None)), words)
        bits = builder.add(bits, builder.mul(word, words([factor] * WIDTH)))
    for shift, factor in rough.HASH_ROUNDS:
        bits = builder.xor(bits, builder.lshr(bits, words([shift] * WIDTH)))
        bits = builder.mul(bits, words([factor] * WIDTH))
    return builder.sitofp(builder.lshr(bits, words([8] * WIDTH)), _FLOATS)


_scramble, _floor = _elementwise(3, _emit_scramble), _llvm("floor")


@overload(rough.scramble, jit_options={"forceinline": True})
def _lane_scramble(column: Any, row: Any, seed: Any) -> Any:
    def implementation(column: Any, row: Any, seed: Any) -> Any:
        return _scramble(column, row, seed)

    return implementation


@overload(np.floor, jit_options={"forceinline": True})
def _numpy_floor(x: Any) -> Any:
    def implementation(x: Any) -> Any:
        return _floor(x)

    return implementation if x == _lane else None


def _address(builder: Any, rows: Any, row: Any) -> Any:
    return builder.gep(builder.bitcast(rows, _FLOATS.as_pointer()), [row], source_etype=_FLOATS)


@_intrinsic
def load(_: Any, rows: Any, row: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(builder, *values), align=4, typ=_FLOATS)

    return _lane(_rows, types.int64), lower


@_intrinsic
def store(_: Any, rows: Any, row: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(_widen(context, builder, values[2], value), _address(builder, *values[:2]), align=4)
        return context.get_dummy_value()

    return types.none(_rows, types.int64, value), lower


@_intrinsic
def start_of(_: Any, array: Any) -> Any:
    """The address of a C-ordered float32 array. Unlike the array, it is passed around for free."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return _rows(array), lower


@_intrinsic
def skip(_: Any, rows: Any, count: Any) -> Any:
    """The address `count` rows further on."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(_address(builder, *values), ir.FloatType().as_pointer())

    return _rows(_rows, types.int64), lower


@_intrinsic
def stack_rows(_: Any, count: Any) -> Any:
    """Aligned, uninitialised rows that last until the calling function returns."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(builder.alloca(_FLOATS, size=values[0]), ir.FloatType().as_pointer())

    return _rows(types.int64), lower
