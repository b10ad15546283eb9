"""The functions of math and NumPy, on terms. Those that need a series are good to about 3e-7."""

import builtins
import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from swarm_core.models.rules.terms import (
    CONSTANTS,
    Kind,
    Term,
    Untraceable,
    apply,
    as_term,
    single,
    truth,
    where,
    with_literals,
)


def _series(
    function: Callable[[float], float], low: float, high: float, degree: int
) -> Callable[[Term], Term]:
    """A function of terms that interpolates the given one at Chebyshev's points."""
    fit = Chebyshev.interpolate(np.vectorize(function), degree, [low, high])
    # Rounded, so that every machine compiles the same numbers.
    powers: Any = fit.convert(kind=Polynomial).coef.astype(np.float32).tolist()
    return lambda x: reduce(lambda total, power: total * x + power, powers[::-1])


# Each leaves out its first term or factor, so that small arguments keep their relative precision.
_SINE = _series(lambda z: (math.sin(z**0.5) / z**0.5 - 1) / z, 0, math.pi**2 / 4, 4)
_COSINE = _series(lambda z: (math.cos(z**0.5) - 1) / z, 0, math.pi**2 / 4, 4)
_ARCTANGENT = _series(lambda z: (math.atan(z**0.5) / z**0.5 - 1) / z, 0, 1, 7)
_EXPONENTIAL = _series(lambda x: math.expm1(x * math.log(2)) / x, -0.5, 0.5, 5)
_LOGARITHM = _series(lambda z: (math.atanh(z**0.5) / z**0.5 - 1) / z, 0, 0.0295, 2)
_ERFC = _series(lambda t: math.log(math.erfc(2 / t - 2) / t) + (2 / t - 2) ** 2, 0.17, 1, 9)

sqrt, floor, rint, trunc, sign = (
    partial(apply, op) for op in ("sqrt", "floor", "rint", "trunc", "sign")
)


def _half_turns(angle: Term) -> tuple[Term, Term]:
    """What is left after the nearest number of half turns, and the sign that those give."""
    turns = rint(angle * (1 / math.pi))
    # A short first part makes the first product exact.
    head = float(np.float16(math.pi)) if angle.kind <= Kind.SINGLE else math.pi
    rest = single(angle - turns * head - turns * (math.pi - head))
    return rest, single(4 * floor(turns * 0.5) - 2 * turns + 1)


@with_literals
def sin(angle: Term) -> Term:
    rest, parity = _half_turns(angle)
    square = rest * rest
    return parity * (rest + rest * square * _SINE(square))


@with_literals
def cos(angle: Term) -> Term:
    rest, parity = _half_turns(angle)
    square = rest * rest
    return parity * (square * _COSINE(square) + 1)


@with_literals
def atan2(y: Term, x: Term) -> Term:
    x, y = single(x), single(y)
    steep = abs(x) < abs(y)
    short, long = where(steep, abs(x), abs(y)), where(steep, abs(y), abs(x))
    slope = where(long == 0, 0, short / long)
    square = slope * slope
    angle = slope + slope * square * _ARCTANGENT(square)
    angle = where(steep, math.pi / 2 - angle, angle)
    return copysign(where(x < 0, math.pi - angle, angle), y)


def _without_division(x: Term) -> Term:
    """To within a rounding, which is all that a function's argument needs."""
    if x.op == "negative":
        return -_without_division(x.args[0])
    if x.op == "/" and (divisor := x.args[1]).op in CONSTANTS and divisor.detail:
        return x.args[0] * Term(divisor.op, Kind.SINGLE, detail=1 / divisor.detail)
    return x


@with_literals
def exp(x: Term) -> Term:
    # At these bounds the power of two becomes 0 and infinity.
    x, rate = clip(_without_division(single(x)), -88.0, 88.6), as_term(1 / math.log(2))
    twos = rint(x * rate)
    rest = apply("multiply_add", x, rate, -twos)
    scale, slope = apply("power_of_two", twos), _EXPONENTIAL(rest)
    value = scale * (rest * slope + 1)
    value.complement = where(twos == 0, -(rest * slope), 1 - value)
    return value


def expm1(x: Term) -> Term:
    return exp(x) - 1


@with_literals
def log(x: Term) -> Term:
    complement, x = x.complement, single(x)
    twos = clip(apply("exponent", x), -126, 126)
    near_one = x * apply("power_of_two", -twos)
    excess = near_one - 1 if complement is None else where(twos == 0, -complement, near_one - 1)
    ratio = excess / (excess + 2)
    square = ratio * ratio
    value = 2 * (ratio + ratio * square * _LOGARITHM(square)) + twos * math.log(2)
    return where(x > 0, where(x < math.inf, value, x), where(x == 0, -math.inf, math.nan))


def log1p(x: Term) -> Term:
    return log(1 - -single(x))


@with_literals
def tanh(x: Term) -> Term:
    excess = expm1(2 * clip(x, -10, 10))
    return excess / (excess + 2)


@with_literals
def erfc(x: Term) -> Term:
    t = 2 / (2 + abs(single(x)))
    tail = t * exp(_ERFC(t) - x * x)
    return where(x < 0, 2 - tail, tail)


def power(base: Any, exponent: Any) -> Any:
    if not isinstance(exponent, Term):
        if exponent == 0.5:
            return sqrt(base)
        if exponent == 2 or (isinstance(exponent, int) and abs(exponent) <= 16):
            product = reduce(operator.mul, [base] * int(abs(exponent)) or [1.0])
            return product if exponent >= 0 else 1 / product
    return _any_power(base, exponent)


@with_literals
def _any_power(base: Term, exponent: Term) -> Term:
    size = where(exponent == 0, 1, exp(exponent * log(abs(base))))
    odd = exponent - 2 * floor(exponent * 0.5)
    return where(base < 0, where(odd == 0, size, where(odd == 1, -size, math.nan)), size)


@with_literals
def modulo(x: Term, divisor: Term) -> Term:
    rest = x - floor_divide(x, divisor) * divisor
    return where(rest * divisor < 0, rest + divisor, rest)


def floor_divide(x: Any, divisor: Any) -> Term:
    return floor(x / divisor)


# These three operators are built from the functions here, which need the class first.
for _name, _function in {"pow": power, "mod": modulo, "floordiv": floor_divide}.items():
    setattr(Term, f"__{_name}__", _function)
    setattr(Term, f"__r{_name}__", lambda term, other, of=_function: of(other, term))


def copysign(size: Any, signed: Any) -> Term:
    return apply("copysign", size, signed)


def hypot(*sides: Any) -> Term:
    return sqrt(reduce(operator.add, [side * side for side in sides]))


def least(*values: Any) -> Any:
    each = values[0] if len(values) == 1 else values
    return reduce(lambda best, other: where(as_term(other) < best, other, best), each)


def most(*values: Any) -> Any:
    each = values[0] if len(values) == 1 else values
    return reduce(lambda best, other: where(as_term(other) > best, other, best), each)


def clip(x: Any, low: Any, high: Any) -> Any:
    x = x if low is None else most(x, low)
    return x if high is None else least(x, high)


def negation(value: Any) -> Term | bool:
    return apply("not", truth(value)) if isinstance(value, Term) else not value


def _nearest_remainder(x: Any, divisor: Any) -> Any:
    return x - rint(x / divisor) * divisor


def _joined(join: Callable[[Any, Any], Any], values: Any) -> Any:
    return reduce(join, map(truth, values))


def _no_type(*_: Any) -> NoReturn:
    raise Untraceable("an agent's number has no type when compiled. Test its value")


def _upright(x: Term) -> Term:
    """The sine, from a cosine that rounding may have taken just past 1."""
    square = (1 - x) * (1 + x)
    return sqrt(where(square > -1e-5, most(square, 0), square))


# By their names in math, NumPy and the built-ins.
_NAMED: dict[str, Callable[..., Any]] = {
    "sin": sin,
    "cos": cos,
    "tan": lambda x: sin(x) / cos(x),
    "asin arcsin": lambda x: atan2(x, _upright(x)),
    "acos arccos": lambda x: atan2(_upright(x), x),
    "atan arctan": lambda x: atan2(x, 1),
    "atan2 arctan2": atan2,
    "sinh": lambda x: (expm1(x) - expm1(-x)) / 2,
    "cosh": lambda x: (exp(x) + exp(-x)) / 2,
    "tanh": tanh,
    "atanh arctanh": lambda x: (log1p(x) - log1p(-x)) / 2,
    "exp": exp,
    "exp2": lambda x: exp(x * math.log(2)),
    "expm1": expm1,
    "log": lambda x, base=None: log(x) if base is None else log(x) / log(base),
    "log2": lambda x: log(x) / math.log(2),
    "log10": lambda x: log(x) / math.log(10),
    "log1p": log1p,
    "erf": lambda x: 1 - erfc(x),
    "erfc": erfc,
    "sqrt": sqrt,
    "cbrt": lambda x: copysign(power(abs(x), 1 / 3), x),
    "square": lambda x: x * x,
    "pow power": power,
    "hypot": hypot,
    "dist": lambda p, q: hypot(*map(operator.sub, p, q)),
    "fsum": sum,
    "abs fabs absolute": abs,
    "sign": sign,
    "copysign": copysign,
    "floor": floor,
    "ceil": lambda x: -floor(-x),
    "trunc int": trunc,
    "rint round": lambda x, digits=0: rint(x * 10**digits) / 10**digits if digits else rint(x),
    "float float64": lambda x: x if x.kind else where(x, 1, 0),
    "bool": truth,
    "isinstance type": _no_type,
    "mod": modulo,
    "floor_divide": floor_divide,
    "divmod": lambda x, divisor: (x // divisor, modulo(x, divisor)),
    "fmod": lambda x, divisor: x - trunc(x / divisor) * divisor,
    "degrees rad2deg": lambda x: x * (180 / math.pi),
    "radians deg2rad": lambda x: x * (math.pi / 180),
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "minimum": least,
    "maximum": most,
    "clip": clip,
    "where": where,
    "logical_not": negation,
    "logical_and": lambda a, b: truth(a) & truth(b),
    "logical_or": lambda a, b: truth(a) | truth(b),
}
FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{
        getattr(module, name): function
        for names, function in _NAMED.items()
        for name in names.split()
        for module in (math, np, builtins)
        if hasattr(module, name)
    },
    math.remainder: _nearest_remainder,
    min: least,
    max: most,
    any: partial(_joined, operator.or_),
    all: partial(_joined, operator.and_),
}
