"""Packs of floats for numba, which LLVM keeps in whatever vector registers the CPU has.

numba's own vectoriser keeps no sums in registers across an outer loop, and calls a scalar exp.
Offsets count elements from the start of a C-contiguous array, and are not checked.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

# Kernel entries below 2^−cutoff are exactly zero, so skipping a far tile changes no bit.
CUTOFF = {32: 44.0, 64: 80.0}
_POLYNOMIAL_DEGREE = {32: 5, 64: 11}
_FUSE = ("contract",)

_intrinsic: Callable[[Any], Any] = intrinsic


class Pack(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Pack({dtype}, {lanes})")


@register_model(Pack)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pack: Pack) -> None:
        element = manager.lookup(pack.dtype).get_value_type()
        super().__init__(manager, pack, ir.VectorType(element, pack.lanes))  # type: ignore[no-untyped-call]


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, lanes: int) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
    vector = ir.VectorType(context.get_value_type(kind.dtype), lanes)
    return builder.bitcast(first, vector.as_pointer())


def _constant(vector: Any, value: float) -> Any:
    return ir.Constant(vector, [value] * vector.count)


@_intrinsic
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """The `lanes` elements from `offset` on."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], lanes.literal_value)
        return builder.load(address, align=1)

    return Pack(array.dtype, lanes.literal_value)(array, types.intp, lanes), emit


@_intrinsic
def repeat(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """The element at `offset`, in every lane."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        one = builder.load(_address(context, builder, array, args[0], args[1], 1), align=1)
        mask = ir.Constant(ir.VectorType(ir.IntType(32), lanes.literal_value), None)
        return builder.shuffle_vector(one, one, mask)

    return Pack(array.dtype, lanes.literal_value)(array, types.intp, lanes), emit


@_intrinsic
def zeros(_: Any, like: Any, lanes: Any) -> Any:
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    pack = Pack(like.dtype, lanes.literal_value)

    def emit(context: Any, *_: Any) -> Any:
        return ir.Constant(context.get_value_type(pack), None)

    return pack(like, lanes), emit


@_intrinsic
def store(_: Any, array: Any, offset: Any, pack: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], pack.lanes)
        builder.store(args[2], address, align=1)

    return types.void(array, types.intp, pack), emit


@_intrinsic
def add_to(_: Any, array: Any, offset: Any, pack: Any) -> Any:
    """Add a pack of either precision to a float64 array."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], pack.lanes)
        before = builder.load(address, align=1)
        builder.store(builder.fadd(before, builder.fpext(args[2], before.type)), address, align=1)

    return types.void(array, types.intp, pack), emit


@_intrinsic
def subtract(_: Any, a: Any, b: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.fsub(*args)

    return a(a, b), emit


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=_FUSE), c, flags=_FUSE)


@_intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c"""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return _multiply_add(builder, *args)

    return a(a, b, c), emit


@_intrinsic
def half_to_the(_: Any, pack: Any) -> Any:
    """2^−x for x ≥ 0, to a few units in the last place, and zero past the cutoff or for NaN."""
    bits = pack.dtype.bitwidth
    mantissa = np.finfo(f"float{bits}").nmant
    # 2^f = 1 + f·p(f) on |f| ≤ ½, so that a point's weight on itself is exactly 1.
    p = np.polynomial.Chebyshev.interpolate(
        lambda f: np.log(2) * np.exp2(f / 2) * np.sinc(f * np.log(2) / 2j / np.pi).real,
        _POLYNOMIAL_DEGREE[bits] - 1,
        domain=[-0.5, 0.5],
    ).convert(kind=np.polynomial.Polynomial)

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        (x,) = args
        floats, integers = x.type, ir.VectorType(ir.IntType(bits), pack.lanes)
        # Adding this rounds −x to a whole number, left in the low bits of the sum.
        rounder = _constant(floats, 1.5 * 2.0**mantissa)
        rounded = builder.fsub(rounder, x)
        fraction = builder.fsub(builder.fsub(rounder, rounded), x)
        power = _constant(floats, float(p.coef[-1]))
        for coefficient in [*p.coef[-2::-1], 1.0]:
            power = _multiply_add(builder, power, fraction, _constant(floats, float(coefficient)))
        exponent = builder.shl(builder.bitcast(rounded, integers), _constant(integers, mantissa))
        result = builder.bitcast(builder.add(builder.bitcast(power, integers), exponent), floats)
        near = builder.fcmp_ordered("<", x, _constant(floats, CUTOFF[bits]))
        return builder.select(near, result, ir.Constant(floats, None))

    return pack(pack), emit
