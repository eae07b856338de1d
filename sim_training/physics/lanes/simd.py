"""A Numba value that holds one float for each robot of a block, so that scalar-looking code runs as SIMD.

On a GPU a block is one robot, and the value is a plain float32. Nothing here names a width: each operation
takes it from the type that the target has for `LANE`.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, njit, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

from sim_training.physics import rough

Lane = Any
"""One float32 for each robot of a block."""
Rows = Any
"""The address of consecutive `Lane` values."""


def _native_width() -> int:
    """One register's worth: any more spills, and is slower. Numba's CUDA simulator gets a GPU's."""
    if config.ENABLE_CUDASIM:
        return 1
    features = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    return 16 if "+avx512f" in features else 8 if "+avx" in features else 4


WIDTH = _native_width()
"""On this CPU."""
# Reassociation would make a freshly compiled kernel differ from a cached one. These flags only fuse
# multiply-adds, and drop sums with and products by a constant zero.
_SUM_FLAGS = ("contract", "nsz")
_PRODUCT_FLAGS = (*_SUM_FLAGS, "nnan")

# Numba's own annotations describe these decorators' Python side, which compiled code never sees.
_intrinsic: Any = intrinsic
_njit: Any = njit
compiled = _njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
inline = _njit(forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


class LaneType(types.Type):
    def __init__(self, name: str, element: ir.Type) -> None:
        super().__init__(name)
        self.element = element


LANE, _mask = LaneType("Lane", ir.FloatType()), LaneType("Mask", ir.IntType(1))
_rows = types.CPointer(types.float32)


@register_model(LaneType)
def _cpu_model(manager: Any, kind: LaneType) -> Any:
    return models.PrimitiveModel(
        manager, kind, ir.VectorType(kind.element, WIDTH) if WIDTH > 1 else kind.element
    )


def _width(value: Any) -> int:
    return getattr(value.type, "count", 1)


def _spread(builder: Any, scalar: Any, width: int) -> Any:
    if width == 1:
        return scalar
    first = builder.insert_element(ir.VectorType(scalar.type, width)(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), width)(None))


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """Scalars of any type become float32 in every lane."""
    if kind in (LANE, _mask):
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    return _spread(builder, scalar, _width(context.get_constant_null(LANE)))


def _elementwise(arity: int, emit: Callable[..., Any], result: Any = LANE) -> Any:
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
        kind = ir.FunctionType(value.type, [value.type])
        suffix = f"v{_width(value)}f32" if _width(value) > 1 else "f32"
        # NVIDIA's compiler refuses most of LLVM's own functions, and has a library of the same ones.
        symbol = f"__nv_{name}f" if builder.module.triple.startswith("nvptx") else f"llvm.{name}.{suffix}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), [value])

    return _elementwise(1, emit)


def _operator(python: Callable[..., Any], emit: Callable[..., Any], result: Any = LANE) -> None:
    operation = _elementwise(2, emit, result)

    @overload(python, jit_options={"forceinline": True})
    def _(x: Any, y: Any) -> Any:
        def implementation(x: Any, y: Any) -> Any:
            return operation(x, y)

        return implementation if LANE in (x, y) else None


_operator(operator.add, lambda b, x, y: b.fadd(x, y, flags=_SUM_FLAGS))
_operator(operator.sub, lambda b, x, y: b.fsub(x, y, flags=_SUM_FLAGS))
_operator(operator.mul, lambda b, x, y: b.fmul(x, y, flags=_PRODUCT_FLAGS))
_operator(operator.truediv, lambda b, x, y: b.fdiv(x, y))
_operator(operator.lt, lambda b, x, y: b.fcmp_ordered("<", x, y), _mask)
splat = _elementwise(1, lambda b, x: x)
minimum = _elementwise(2, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
maximum = _elementwise(2, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
where = _elementwise(3, lambda b, condition, x, y: b.select(condition, x, y))
sqrt, absolute, rint = _llvm("sqrt"), _llvm("fabs"), _llvm("rint")


def _emit_any(builder: Any, mask: Any) -> Any:
    bits = ir.IntType(_width(mask))
    return builder.icmp_unsigned("!=", builder.bitcast(mask, bits), bits(0))


any_lane = _elementwise(1, _emit_any, types.boolean)


@overload(rough.where, jit_options={"forceinline": True})
@overload(np.where, jit_options={"forceinline": True})
def _numpy_where(condition: Any, x: Any, y: Any) -> Any:
    """Lets code that is shared with the NumPy engines compile too."""

    def implementation(condition: Any, x: Any, y: Any) -> Any:
        return where(condition, x, y)

    return implementation if condition == _mask else None


def _emit_scramble(builder: Any, *parts: Any) -> Any:
    floats, width = parts[0].type, _width(parts[0])

    def words(value: int) -> Any:
        return _spread(builder, ir.IntType(32)(value), width)

    bits, huge = words(0), _spread(builder, ir.FloatType()(2.0**60), width)
    for part, factor in zip(parts, rough.HASH_FACTORS, strict=True):
        # A diverged robot's place is no whole number, and converting that would be undefined.
        sane = builder.fcmp_ordered("<", builder.fmul(part, part), huge)
        word = builder.fptosi(builder.select(sane, part, floats(None)), bits.type)
        bits = builder.add(bits, builder.mul(word, words(factor)))
    for shift, factor in rough.HASH_ROUNDS:
        bits = builder.mul(builder.xor(bits, builder.lshr(bits, words(shift))), words(factor))
    return builder.sitofp(builder.lshr(bits, words(8)), floats)


_scramble, _floor = _elementwise(3, _emit_scramble), _llvm("floor")


@overload(rough.scramble, jit_options={"forceinline": True})
def _lane_scramble(column: Any, row: Any, seed: Any) -> Any:
    def implementation(column: Any, row: Any, seed: Any) -> Any:
        return _scramble(column, row, seed)

    return implementation


@overload(rough.floor, jit_options={"forceinline": True})
def _lane_floor(values: Any) -> Any:
    def implementation(values: Any) -> Any:
        return _floor(values)

    return implementation


def _address(context: Any, builder: Any, rows: Any, row: Any) -> Any:
    floats = context.get_value_type(LANE)
    return builder.gep(builder.bitcast(rows, floats.as_pointer()), [row], source_etype=floats)


@_intrinsic
def load(_: Any, rows: Any, row: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, *values), align=4, typ=context.get_value_type(LANE))

    return LANE(_rows, types.int64), lower


@_intrinsic
def store(_: Any, rows: Any, row: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(
            _widen(context, builder, values[2], value), _address(context, builder, *values[:2]), align=4
        )
        return context.get_dummy_value()

    return types.none(_rows, types.int64, value), lower


@_intrinsic
def rows_at(_: Any, address: Any) -> Any:
    """Unlike an array, an address is passed around for free, and is the same for NumPy and for torch."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], ir.FloatType().as_pointer())

    return _rows(types.int64), lower


@_intrinsic
def skip(_: Any, rows: Any, count: Any) -> Any:
    """The address `count` rows further on."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(_address(context, builder, *values), ir.FloatType().as_pointer())

    return _rows(_rows, types.int64), lower


@_intrinsic
def stack_rows(_: Any, count: Any) -> Any:
    """Aligned, uninitialised rows that last until the calling function returns."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        space = builder.alloca(context.get_value_type(LANE), size=values[0])
        return builder.bitcast(space, ir.FloatType().as_pointer())

    return _rows(types.int64), lower
