"""Short vectors for numba kernels: numbers that every operation treats side by side.

They are LLVM's own vectors, so each processor gets its own instructions. Arithmetic, bit
operators, comparisons, ``min`` and ``max`` work on them, and a plain number beside one
takes its type. There are `WIDTH` lanes unless a `count`, which must be a constant, says otherwise.
Everything here exists only inside kernels, and nothing checks bounds.
"""

import operator
from collections.abc import Callable
from functools import partial
from inspect import Parameter, Signature, signature
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import RequireLiteralValue
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from swarm_core.kernels.jit import inlined

WIDTH = 8

Lanes = Any

_USUAL_COUNT = types.Omitted(WIDTH)


class _Lanes(types.Type):
    def __init__(self, dtype: Any, count: int = WIDTH) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"lanes({dtype} x {count})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))  # type: ignore[no-untyped-call]


class _Emitter:
    """Writes the instructions of one call."""

    def __init__(self, context: Any, builder: Any, call: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.kinds, self.result = call.args, call.return_type

    def lanes(self, argument: int, kind: _Lanes) -> Any:
        """An argument as that kind of lanes, repeating it if it is a plain number."""
        value, given = self.values[argument], self.kinds[argument]
        if isinstance(given, _Lanes):
            return value
        number = self.context.cast(self.builder, value, given, kind.dtype)
        one, firsts = self.pack([number]), ir.VectorType(cgutils.int32_t, kind.count)(None)
        return self.builder.shuffle_vector(one, one, firsts)

    def pack(self, numbers: list[Any]) -> Any:
        vector = ir.VectorType(numbers[0].type, len(numbers))(ir.Undefined)
        for lane, number in enumerate(numbers):
            vector = self.builder.insert_element(vector, number, cgutils.int32_t(lane))
        return vector

    def lane(self, vector: Any, lane: int) -> Any:
        return self.builder.extract_element(vector, cgutils.int32_t(lane))

    def llvm(self, name: str, *vectors: Any) -> Any:
        kind = vectors[0].type
        function = cgutils.get_or_insert_function(
            self.builder.module,
            ir.FunctionType(kind, [kind] * len(vectors)),
            f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}",
        )
        return self.builder.call(function, vectors)

    def array(self) -> Any:
        return self.context.make_array(self.kinds[0])(self.context, self.builder, self.values[0])

    def run_of_elements(self, kind: _Lanes) -> Any:
        """The address for `load` and `store`."""
        if isinstance(self.kinds[1], types.BaseTuple):
            first = self.element(0)
        else:
            start = self.context.cast(self.builder, self.values[1], self.kinds[1], types.intp)
            if self.kinds[0].ndim == 2:
                start = self.builder.mul(start, start.type(WIDTH))
            first = self.builder.gep(self.array().data, [start])
        return self.builder.bitcast(first, self.context.get_value_type(kind).as_pointer())

    def element(self, lane: int) -> Any:
        """One lane's address for `gather` and `scatter`."""
        index = []
        parts = cgutils.unpack_tuple(self.builder, self.values[1])
        for value, kind in zip(parts, self.kinds[1], strict=True):
            if isinstance(kind, _Lanes):
                value, kind = self.lane(value, lane), kind.dtype
            index.append(self.context.cast(self.builder, value, kind, types.intp))
        return cgutils.get_item_pointer(
            self.context, self.builder, self.kinds[0], self.array(), index
        )


Typed = tuple[Any, Callable[[_Emitter], Any]]


def _operation(define: Callable[..., Typed], prefer_literal: bool = False) -> Callable[..., Any]:
    """A function for kernels, from one that maps argument types to a result type and its code."""

    def typer(_: Any, *kinds: Any) -> Any:
        bound = signature(define).bind(*kinds)
        bound.apply_defaults()
        result, emit = define(*bound.args)
        return result(*bound.args), lambda *call: emit(_Emitter(*call))

    # numba binds arguments by the typer's signature.
    context = Parameter("context", Parameter.POSITIONAL_OR_KEYWORD)
    typer.__signature__ = Signature([context, *signature(define).parameters.values()])  # type: ignore[attr-defined]
    typer.__name__, typer.__doc__, typer.__module__ = define.__name__, define.__doc__, __name__
    operation: Callable[..., Any] = intrinsic(prefer_literal=prefer_literal)(typer)
    return operation


def _counted(dtype: Any, count: Any) -> _Lanes:
    if count == _USUAL_COUNT:
        return _Lanes(dtype)
    if not isinstance(count, types.IntegerLiteral):
        raise RequireLiteralValue("the count of lanes must be a constant")
    return _Lanes(dtype, count.literal_value)


def _common(*kinds: Any) -> Any:
    """The one kind of lanes among these types, or None."""
    found = {kind for kind in kinds if isinstance(kind, _Lanes)}
    plain = all(isinstance(kind, _Lanes | types.Number | types.Boolean) for kind in kinds)
    return found.pop() if len(found) == 1 and plain else None


def _binary(function: Any, floats: Any, signed: Any, unsigned: Any, mask: bool = False) -> None:
    def typer(a: Any, b: Any) -> Any:
        kind = _common(a, b)
        return _Lanes(types.boolean, kind.count) if kind and mask else kind

    def lower(*call: Any) -> Any:
        code = _Emitter(*call)
        kind = _common(*code.kinds)
        if isinstance(kind.dtype, types.Float):
            emit = floats
        else:
            emit = signed if getattr(kind.dtype, "signed", False) else unsigned
        return emit(code.builder, code.lanes(0, kind), code.lanes(1, kind))

    type_callable(function)(lambda _: typer)
    for pair in (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes):
        lower_builtin(function, *pair)(lower)


def _comparisons(symbol: str) -> list[Any]:
    return [
        lambda builder, a, b, compare=compare: compare(builder, symbol, a, b)
        for compare in (_B.fcmp_ordered, _B.icmp_signed, _B.icmp_unsigned)
    ]


def _choices(symbol: str) -> list[Any]:
    return [
        lambda builder, a, b, compare=compare: builder.select(compare(builder, a, b), a, b)
        for compare in _comparisons(symbol)
    ]


_B = ir.IRBuilder
for _name, _instructions in {
    "add": (_B.fadd, _B.add, _B.add),
    "sub": (_B.fsub, _B.sub, _B.sub),
    "mul": (_B.fmul, _B.mul, _B.mul),
    "truediv": (_B.fdiv, None, None),
    "and": (None, _B.and_, _B.and_),
    "or": (None, _B.or_, _B.or_),
    "xor": (None, _B.xor, _B.xor),
    "lshift": (None, _B.shl, _B.shl),
    "rshift": (None, _B.ashr, _B.lshr),
}.items():
    _binary(getattr(operator, f"__{_name}__"), *_instructions)
    _binary(getattr(operator, f"__i{_name}__"), *_instructions)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _binary(getattr(operator, _name), *_comparisons(_symbol), mask=True)  # type: ignore[misc]
_binary(min, *_choices("<"))
_binary(max, *_choices(">"))


@_operation
def sqrt(x: Any) -> Typed:
    return x, lambda code: code.llvm("sqrt", *code.values)


@_operation
def floor(x: Any) -> Typed:
    return x, lambda code: code.llvm("floor", *code.values)


@_operation
def multiply_add(a: Any, b: Any, c: Any) -> Typed:
    """a * b + c, in one instruction where the processor has it."""
    kind = _common(a, b, c)
    return kind, lambda code: code.llvm("fmuladd", *(code.lanes(k, kind) for k in range(3)))


@inlined
def polynomial(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    """Highest power first."""
    value = multiply_add(x, coefficients[0], coefficients[1])
    for k in range(2, len(coefficients)):
        value = multiply_add(value, x, coefficients[k])
    return value


@partial(_operation, prefer_literal=True)
def by_precision(x: Any, single: Any, double: Any) -> Typed:
    """`single` for lanes or an array of float32, else `double`. A constant stays a constant."""
    kind, argument = (single, 1) if x.dtype == types.float32 else (double, 2)
    return kind, lambda code: code.values[argument]


@_operation
def where(mask: Any, yes: Any, no: Any) -> Typed:
    """As in NumPy. Two plain numbers give lanes of the first one's type."""
    kind = _common(yes, no) or _Lanes(yes)
    return kind, lambda code: code.builder.select(
        code.values[0], code.lanes(1, kind), code.lanes(2, kind)
    )


@_operation
def repeat(number: Any, count: Any = _USUAL_COUNT) -> Typed:
    return _counted(number, count), lambda code: code.lanes(0, code.result)


@_operation
def lane_numbers() -> Typed:
    return _Lanes(types.int64), lambda code: code.pack([ir.IntType(64)(k) for k in range(WIDTH)])


@_operation
def convert(x: Any, dtype: Any) -> Typed:
    """The same values in another type, as by NumPy's ``astype``."""

    def emit(code: _Emitter) -> Any:
        source, target, builder = x.dtype, code.result.dtype, code.builder
        wider = target.bitwidth > source.bitwidth
        if isinstance(source, types.Float):
            to_float = builder.fpext if wider else builder.fptrunc
            cast = to_float if isinstance(target, types.Float) else builder.fptosi
        else:
            to_integer = builder.sext if wider else builder.trunc
            cast = builder.sitofp if isinstance(target, types.Float) else to_integer
        return cast(code.values[0], code.context.get_value_type(code.result))

    return _Lanes(dtype.instance_type, x.count), emit


@_operation
def view(x: Any, dtype: Any) -> Typed:
    """The same bits in another type, which may give more or fewer lanes."""
    kind = _Lanes(dtype.instance_type, x.count * x.dtype.bitwidth // dtype.instance_type.bitwidth)
    return kind, lambda code: code.builder.bitcast(
        code.values[0], code.context.get_value_type(kind)
    )


@_operation
def pick(x: Any, lane: Any) -> Typed:
    return x.dtype, lambda code: code.builder.extract_element(*code.values)


@_operation
def any_lane(mask: Any) -> Typed:
    bits = ir.IntType(mask.count)
    return types.boolean, lambda code: code.builder.icmp_unsigned(
        "!=", code.builder.bitcast(code.values[0], bits), bits(0)
    )


@_operation
def load(array: Any, start: Any, count: Any = _USUAL_COUNT) -> Typed:
    """The elements of a C-contiguous array from the index `start` on.

    For an (n, WIDTH) array, a plain number stands for that row.
    """
    return _counted(array.dtype, count), lambda code: code.builder.load(
        code.run_of_elements(code.result), align=1
    )


@_operation
def store(array: Any, start: Any, x: Any) -> Typed:
    """The reverse of `load`."""

    def emit(code: _Emitter) -> None:
        kind = _Lanes(array.dtype, x.count if isinstance(x, _Lanes) else WIDTH)
        code.builder.store(code.lanes(2, kind), code.run_of_elements(kind), align=1)

    return types.none, emit


@_operation
def gather(array: Any, index: Any) -> Typed:
    """``array[index]``, for a tuple of numbers and lanes."""
    return _Lanes(array.dtype), lambda code: code.pack(
        [code.builder.load(code.element(lane)) for lane in range(WIDTH)]
    )


@_operation
def scatter(array: Any, index: Any, x: Any) -> Typed:
    """The reverse of `gather`. Of lanes with the same index, the first wins."""

    def emit(code: _Emitter) -> None:
        vector = code.lanes(2, _Lanes(array.dtype))
        for lane in reversed(range(WIDTH)):
            code.builder.store(code.lane(vector, lane), code.element(lane))

    return types.none, emit
