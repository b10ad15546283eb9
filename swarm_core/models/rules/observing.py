"""Trace a rule's NumPy `observe`, so that the kernel can compute observables as it goes.

Arithmetic, slices of the agents, and sums over them can be followed. An observable that needs
anything else is left to NumPy.
"""

import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from swarm_core.models.rules import functions
from swarm_core.models.rules.terms import Kind, Term, Untraceable, as_term, double, truth, where


@dataclass(frozen=True)
class _Complex:
    real: Term
    imag: Term


def _parts(value: Any) -> tuple[Term, Term]:
    return (value.real, value.imag) if isinstance(value, _Complex) else (value, double(0))


def _product(a: Any, b: Any) -> _Complex:
    (p, q), (r, s) = _parts(a), _parts(b)
    return _Complex(p * r - q * s, p * s + q * r)


def _quotient(a: Any, b: Any) -> _Complex:
    if isinstance(b, _Complex):
        a, b = _product(a, _Complex(b.real, -b.imag)), b.real * b.real + b.imag * b.imag
    return _Complex(a.real / b, a.imag / b)


_OF_COMPLEX: dict[Any, Callable[..., Any]] = {
    np.add: lambda a, b: _Complex(*map(operator.add, _parts(a), _parts(b))),
    np.subtract: lambda a, b: _Complex(*map(operator.sub, _parts(a), _parts(b))),
    np.multiply: _product,
    np.divide: _quotient,
    np.negative: lambda z: _Complex(-z.real, -z.imag),
    np.conjugate: lambda z: _Complex(z.real, -z.imag),
    np.absolute: lambda z: functions.hypot(z.real, z.imag),
    np.angle: lambda z: functions.atan2(z.imag, z.real),
    np.real: lambda z: z.real,
    np.imag: lambda z: z.imag,
    np.exp: lambda z: _product(
        double(functions.exp(z.real)), _Complex(functions.cos(z.imag), functions.sin(z.imag))
    ),
}
_OF_TRUTHS: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys([np.add, np.bitwise_or], operator.or_),
    **dict.fromkeys([np.multiply, np.bitwise_and], operator.and_),
    np.bitwise_xor: operator.xor,
    np.invert: functions.negation,
}
# These would have only the range of single precision.
_NARROW = np.exp, np.exp2, np.expm1, np.log, np.log1p, np.log2, np.log10, np.sinh, np.cosh, np.cbrt
_OF_REALS: dict[Any, Callable[..., Any]] = {
    **{function: by for function, by in functions.FUNCTIONS.items() if function not in _NARROW},
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.negative: operator.neg,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
}
_METHODS = ("sum", "mean", "var", "std", "min", "max", "any", "all", "clip", "conj", "round")


class _Column(NDArrayOperatorsMixin):
    """An array over (replica, agent) for a range of `agents`, or over (replica,) or (replica, 1).

    One with no `value` could not be followed, and nor can anything that is made from it.
    """

    def __init__(self, value: Any = None, agents: range | None = None, ndim: int = 2) -> None:
        if isinstance(value, Term) and value.kind:
            value = double(value)
        self.value, self.agents, self.ndim = value, agents, ndim

    @property
    def shape(self) -> Any:
        if self.value is None:
            return _Column()
        return (_Column(), 1 if self.agents is None else len(self.agents))[: self.ndim]

    def __getattr__(self, name: str) -> Any:
        if name in ("real", "imag"):
            return getattr(np, name)(self)
        if name.startswith("_") or name in ("sort", "fill", "partition", "put", "flat"):
            raise AttributeError(name)  # these would change it in place
        return partial(getattr(np, name), self) if name in _METHODS else _Column()

    def __call__(self, *_: Any, **__: Any) -> "_Column":
        return _Column()

    def __bool__(self) -> bool:
        raise Untraceable

    def __iter__(self) -> Any:
        raise Untraceable

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise Untraceable

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **keywords: Any) -> Any:
        if "out" in keywords or method == "at":
            raise Untraceable
        return self.__array_function__(ufunc if method == "__call__" else None, (), args, keywords)

    def __array_function__(self, function: Any, _: Any, args: Any, keywords: Any) -> Any:
        if "out" in keywords or function in (np.copyto, np.put, np.putmask, np.place):
            raise Untraceable
        with suppress(KeyError, TypeError, Untraceable):
            if function in _REDUCTIONS:
                return _reduced(_REDUCTIONS[function], *args, **keywords)
            return _elementwise(function, *args, **keywords)
        return _Column()

    def copy(self) -> "_Column":
        return self

    def astype(self, dtype: Any) -> "_Column":
        if isinstance(self.value, Term) and np.dtype(dtype) in (float, int):
            whole = functions.trunc if np.dtype(dtype) == np.dtype(int) else double
            return _Column(whole(double(self.value)), self.agents, self.ndim)
        return _Column()

    def __getitem__(self, key: Any) -> "_Column":
        if self.value is None or not isinstance(key, tuple) or len(key) != 2:
            return _Column()
        replicas, part = key
        if replicas is not ... and not (isinstance(replicas, slice) and replicas == slice(None)):
            return _Column()
        if part is None and self.ndim == 1:
            return _Column(self.value)
        if self.agents is None and self.ndim == 2 and isinstance(part, int) and part == 0:
            return _Column(self.value, ndim=1)
        if self.agents is None or not isinstance(part, int | slice):
            return _Column()
        chosen = self.agents[part]
        if isinstance(chosen, range) and len(chosen) != 1:
            return _Column(self.value, chosen) if chosen and chosen.step == 1 else _Column()
        one = chosen if isinstance(chosen, range) else range(chosen, chosen + 1)
        value = _over("sum", self.value, one)
        if isinstance(self.value, Term) and not self.value.kind:
            value = truth(value)
        return _Column(value, ndim=1 + isinstance(chosen, range))


def _elementwise(function: Any, *args: Any) -> _Column:
    columns = [arg for arg in args if isinstance(arg, _Column)]
    spans = {column.agents for column in columns} - {None}
    if any(column.value is None or column.ndim != columns[0].ndim for column in columns):
        return _Column()
    values = [_operand(arg) for arg in args]
    if function is np.power:
        if isinstance(args[1], _Column) or not (args[1] in range(-16, 17) or args[1] == 0.5):
            return _Column()
        values[1] = args[1] if args[1] == 0.5 else int(args[1])
    if any(isinstance(value, _Complex) for value in values):
        table = _OF_COMPLEX
    elif function in _OF_TRUTHS and not any(value.kind for value in values):
        table = _OF_TRUTHS
    else:
        table = _OF_REALS
    result = table[function](*values)
    if len(spans) > 1 or not isinstance(result, Term | _Complex):
        return _Column()
    return _Column(result, next(iter(spans), None), columns[0].ndim)


def _operand(arg: Any) -> Any:
    if arg is None:  # as a bound of `clip`
        return None
    if isinstance(arg, complex):
        return _Complex(double(arg.real), double(arg.imag))
    return arg.value if isinstance(arg, _Column) else _Column(as_term(arg)).value


def _over(op: str, value: Any, agents: range) -> Any:
    if isinstance(value, _Complex) and op == "sum":
        return _Complex(_over(op, value.real, agents), _over(op, value.imag, agents))
    return Term(op, Kind.DOUBLE, (double(value), as_term(agents.start), as_term(agents.stop)))


def _mean(value: Any, agents: range) -> Any:
    total = _over("sum", value, agents)
    return _quotient(total, len(agents)) if isinstance(total, _Complex) else total / len(agents)


def _variance(value: Term, agents: range) -> Any:
    return _mean(functions.power(value - _mean(value, agents), 2), agents)


def _count(value: Term, agents: range) -> Any:
    return _over("sum", where(value, 1, 0), agents)


_REDUCTIONS: dict[Any, Callable[[Any, range], Any]] = {
    np.sum: partial(_over, "sum"),
    np.max: partial(_over, "max"),
    np.min: lambda value, agents: -_over("max", -value, agents),
    np.ptp: lambda value, agents: _over("max", value, agents) + _over("max", -value, agents),
    np.mean: _mean,
    np.var: _variance,
    np.std: lambda value, agents: functions.sqrt(_variance(value, agents)),
    np.count_nonzero: _count,
    np.any: lambda value, agents: _count(value, agents) > 0,
    np.all: lambda value, agents: _count(value, agents) == len(agents),
}


def _reduced(reduction: Any, column: _Column, axis: Any, *, keepdims: bool = False) -> _Column:
    if column.value is None or column.agents is None or axis not in (1, -1):
        return _Column()
    return _Column(reduction(column.value, column.agents), ndim=1 + keepdims)


def trace_observables(
    observe: Callable[[Any], Any], fields: Mapping[str, Term], agents: int
) -> dict[str, Term]:
    """Those that can be followed."""
    try:
        observed = observe({name: _Column(term, range(agents)) for name, term in fields.items()})
        columns = dict(observed.items())
    except Exception:  # a true mistake is raised when NumPy runs it
        return {}
    return {
        name: double(column.value)
        for name, column in columns.items()
        if isinstance(column, _Column) and isinstance(column.value, Term) and column.ndim == 1
    }
