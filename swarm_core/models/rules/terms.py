"""Terms: numbers that are known only during a run, and remember how they are computed."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from copy import copy
from enum import IntEnum
from functools import wraps
from numbers import Real
from typing import Any, NoReturn

import numpy as np


class Kind(IntEnum):
    TRUTH = 0
    SINGLE = 1
    WIDE = 2  # double precision for as long as it is only added to and scaled, as a position is
    DOUBLE = 3


class Untraceable(Exception):
    """Says what cannot be compiled, and what to write instead."""


COMPARISONS = ("<", "<=", "==")
LOGIC = ("and", "or", "xor", "not")
CONSTANTS = ("parameter", "literal")  # a parameter is passed at run time, so it can change freely
_ODD = ("*", "/", "sign")
_KEEP_RELATIVE_ERROR = ("*", "/", "negative", "abs", "select")

_writing_literals = ContextVar("writing_literals", default=False)


class Term:
    """The result of `op` on `args`. A `detail` says which constant or stored row it is."""

    __slots__ = ("args", "complement", "detail", "kind", "narrowed", "op")

    def __init__(
        self, op: str, kind: Kind, args: tuple["Term", ...] = (), detail: Any = None
    ) -> None:
        self.op, self.kind, self.args, self.detail = op, kind, args, detail
        self.narrowed: Term | None = None  # the same in single precision
        self.complement: Term | None = None  # 1 less this, with all its digits when that is small

    def __repr__(self) -> str:
        return "<a number that depends on the agent; set compiled = False to see it>"

    def __bool__(self) -> NoReturn:
        raise Untraceable(
            "this needs a yes or no before the run, but it depends on the agent. Use if, min or "
            "max; a loop must take the same turns for every agent"
        )

    def __index__(self) -> NoReturn:
        raise Untraceable(
            "a count, or a place to write to, cannot depend on the agent. Loop over a fixed range "
            "with an if inside, or write a GroupRule"
        )

    def __float__(self) -> NoReturn:
        raise Untraceable("this function cannot be compiled. Write it with those of math")

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise Untraceable("an agent's numbers cannot go into an array. Use a tuple, or one by one")

    __array_ufunc__ = None  # so that NumPy's scalars leave their operators to these

    def __add__(self, other: Any) -> "Term":
        return apply("+", self, other)

    def __sub__(self, other: Any) -> "Term":
        if self.complement is not None and isinstance(other, Real) and other == 1:
            return -self.complement
        return apply("+", self, -as_term(other))

    def __rsub__(self, other: Any) -> "Term":
        if not (isinstance(other, Real) and other == 1):
            return apply("+", other, -self)
        rest = copy(apply("+", other, -self) if self.complement is None else self.complement)
        rest.complement = self
        return rest

    def __mul__(self, other: Any) -> "Term":
        return apply("*", self, other)

    def __truediv__(self, other: Any) -> "Term":
        return apply("/", self, other)

    def __rtruediv__(self, other: Any) -> "Term":
        return apply("/", other, self)

    def __neg__(self) -> "Term":
        return apply("negative", self)

    def __pos__(self) -> "Term":
        return self

    def __abs__(self) -> "Term":
        return apply("abs", self)

    def __lt__(self, other: Any) -> "Term":
        return _ordered("<", self, other)

    def __le__(self, other: Any) -> "Term":
        return _ordered("<=", self, other)

    def __gt__(self, other: Any) -> "Term":
        return _ordered("<", other, self)

    def __ge__(self, other: Any) -> "Term":
        return _ordered("<=", other, self)

    def __eq__(self, other: Any) -> "Term":  # type: ignore[override]
        return apply("==", self, other)

    def __ne__(self, other: Any) -> "Term":  # type: ignore[override]
        return apply("not", self == other)

    def __and__(self, other: Any) -> "Term":
        return apply("and", self, other)

    def __or__(self, other: Any) -> "Term":
        return apply("or", self, other)

    def __xor__(self, other: Any) -> "Term":
        return apply("xor", self, other)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__


def as_term(value: Any) -> Term:
    if isinstance(value, Term):
        return value
    if isinstance(value, bool | np.bool_):
        return Term("literal", Kind.TRUTH, detail=bool(value))
    if not isinstance(value, Real):
        raise Untraceable(
            f"only real numbers can be compiled, and this is a {type(value).__name__}"
        )
    return Term(CONSTANTS[_writing_literals.get()], Kind.SINGLE, detail=float(value))


def with_literals(function: Callable[..., Term]) -> Callable[..., Term]:
    """For a function of terms whose own numbers never change, and so can be compiled in."""

    @wraps(function)
    def traced(*values: Any) -> Term:
        terms, token = [as_term(value) for value in values], _writing_literals.set(True)
        try:
            return function(*terms)
        finally:
            _writing_literals.reset(token)

    return traced


def is_zero(term: Term) -> bool:
    return term.op in CONSTANTS and term.detail == 0


def apply(op: str, *values: Any) -> Term:
    """Minus signs are moved outward, so that the two sides of a pair share what they can."""
    args = tuple(map(as_term, values))
    if op in LOGIC and any(arg.kind for arg in args):
        raise Untraceable("&, | and ^ can be compiled only between comparisons")
    if op in COMPARISONS and any(map(_is_root, args)) and any(a.op in CONSTANTS for a in args):
        args = tuple(map(_signed_square, args))
    if op in COMPARISONS or op in LOGIC:
        return Term(op, Kind.TRUTH, args)
    if op == "select":
        return _select(*args)
    if op == "negative" and args[0].op in CONSTANTS:  # so it still takes any precision
        return Term(args[0].op, Kind.SINGLE, detail=-float(args[0].detail))
    if op in ("negative", "abs") and args[0].op == "negative":
        return args[0].args[0] if op == "negative" else abs(args[0].args[0])
    for k, arg in enumerate(args):
        if op in _ODD and arg.op == "negative":
            return -apply(op, *args[:k], arg.args[0], *args[k + 1 :])
        if op == "*" and not arg.kind:
            return where(arg, args[1 - k], 0)
    if op == "/" and _is_root(args[1]):
        return args[0] * Term("inverse_root", Kind.SINGLE, args[1].args)
    kind = max(Kind.SINGLE, *(arg.kind for arg in args))
    scaling = args[-1].op in CONSTANTS or (op == "*" and args[0].op in CONSTANTS)
    if kind == Kind.WIDE and op in ("*", "/", "sqrt") and not scaling:
        return Term(op, Kind.SINGLE, tuple(map(single, args)))
    return Term(op, kind, args)


def _ordered(op: str, low: Any, high: Any) -> Term:
    """Near 1 the complements are compared, so that `rng.random() > 1 - p` sees a tiny p."""
    sides = as_term(low), as_term(high)
    for draw, chance in sides, sides[::-1]:
        if draw.op == "uniform" and chance.op in CONSTANTS:  # the commonest case, on the bits alone
            count = Term(chance.op, Kind.SINGLE, detail=np.clip(chance.detail, 0, 1) * 2**31)
            below = Term(
                "bits_below", Kind.TRUTH, (*draw.args, Term("to_fixed", Kind.SINGLE, (count,)))
            )
            return below if draw is sides[0] else apply("not", below)
    rests = [as_term(1 - by.detail) if by.op in CONSTANTS else by.complement for by in sides]
    plain = apply(op, *sides)
    if any(rest is None for rest in rests) or all(by.op in CONSTANTS for by in sides):
        return plain
    traced, half = sides[sides[0].op in CONSTANTS], Term("literal", Kind.SINGLE, detail=0.5)
    return where(apply("<", traced, half), plain, apply(op, *rests[::-1]))


def _is_root(term: Term) -> bool:
    """A distance is mostly compared or divided by, and neither needs the slow square root."""
    return term.op == "sqrt" and term.kind == Kind.SINGLE


def _signed_square(term: Term) -> Term:
    if term.args:
        return term.args[0]
    return Term(term.op, Kind.SINGLE, detail=term.detail * abs(float(term.detail)))


def _select(condition: Term, yes: Term, no: Term) -> Term:
    kind, branches = max(yes.kind, no.kind), (yes, no)
    signed = [one for one in branches if not is_zero(one)]
    if signed and all(one.op == "negative" for one in signed):
        return -_select(condition, *(one if is_zero(one) else -one for one in branches))
    yes, no = (Term("literal", one.kind, detail=0) if is_zero(one) else one for one in branches)
    return Term("select", kind, (condition, yes, no))


def truth(value: Any) -> Term | bool:
    if not isinstance(value, Term):
        return bool(value)
    return value != Term("literal", Kind.SINGLE, detail=0) if value.kind else value


def where(condition: Any, yes: Any, no: Any) -> Term:
    return apply("select", truth(condition), yes, no)


def single(term: Term) -> Term:
    """In single precision, with as little as possible computed in double."""
    if term.kind <= Kind.SINGLE:
        return term
    if term.narrowed is None:
        if term.kind == Kind.WIDE and term.op in _KEEP_RELATIVE_ERROR:
            term.narrowed = apply(term.op, *map(single, term.args))
        else:
            term.narrowed = Term("as", Kind.SINGLE, (term,))
    return term.narrowed


def double(value: Any) -> Term:
    term = as_term(value)
    return term if term.kind == Kind.DOUBLE else Term("as", Kind.DOUBLE, (term,))


def in_order(
    roots: Iterable[Term], known: Callable[[Term], bool] = lambda _: False
) -> Iterator[Term]:
    """Each term once, after its arguments. It does not look inside those that are `known`."""
    seen, stack = set[int](), [(root, False) for root in list(roots)[::-1]]
    while stack:
        term, ready = stack.pop()
        if ready:
            yield term
        elif id(term) not in seen and not known(term):
            seen.add(id(term))
            stack += [(term, True), *((arg, False) for arg in term.args[::-1])]


def substituted(roots: list[Term], replacements: Mapping[int, Term]) -> list[Term]:
    """With other terms in the place of those that have these ids."""
    made = dict(replacements)
    for term in in_order(roots, lambda term: id(term) in replacements):
        args = tuple(made[id(arg)] for arg in term.args)
        if term.op in ("as", "to_fixed"):  # whose kind does not follow from their arguments
            made[id(term)] = Term(term.op, term.kind, args)
        else:
            made[id(term)] = apply(term.op, *args) if args else term
    return [made[id(root)] for root in roots]
