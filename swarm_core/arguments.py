"""Checks on the arguments that configs, commands and functions share."""

import math
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

from swarm_core.errors import InputError
from swarm_core.limits import LONGEST_LAG, MOST_LAGS

Passage = tuple[tuple[float, float], tuple[float, float]]


def whole_number(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value)


def number(name: str, value: object, low: float, high: float) -> float:
    real = isinstance(value, Real) and not isinstance(value, bool)
    # A float32 would round the bounds, and a huge integer does not fit in a float.
    exact: Any = value if isinstance(value, int) or not real else float(value)  # type: ignore[arg-type]
    if not (real and low <= exact <= high):
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")
    return float(exact) + 0.0  # never −0, whose reciprocal is negative


def check_lags(lags: Any, name: str = "lags") -> tuple[int, ...]:
    if not isinstance(lags, list | tuple) or not 1 <= len(lags) <= MOST_LAGS:
        raise InputError(f"{name} must be a list of 1 to {MOST_LAGS} step counts, not {lags!r}")
    ordered = sorted(whole_number("a lag", lag, 1, LONGEST_LAG) for lag in lags)
    if any(one == other for one, other in pairwise(ordered)):
        raise InputError(f"{name} holds a lag twice: {lags!r}")
    return tuple(ordered)


def check_range(span: Any) -> tuple[float, float]:
    low, high = _pair(span) or (0, 0)
    if not 1e-9 * max(abs(low), abs(high), 1e-90) < high - low < 1e100:
        raise InputError(f"range must be [low, high], finite and with low < high, not {span!r}")
    return low, high


def check_passage(passage: Any) -> Passage:
    ranges = [_pair(span) for span in passage] if hasattr(passage, "__iter__") else []
    first, second = ranges if len(ranges) == 2 else (None, None)
    if not (first and second and (first[1] < second[0] or second[1] < first[0])):
        raise InputError(
            "passage must be two [low, high] ranges that do not touch, such as "
            f"[[-inf, 0.0], [0.5, inf]], not {passage!r}"
        )
    return first, second


def _pair(span: Any) -> tuple[float, float] | None:
    try:
        low, high = map(float, span)  # a stored config spells infinity as text
    except (TypeError, ValueError):
        return None
    ordered = low <= high and low != math.inf and high != -math.inf
    return (low, high) if ordered and not isinstance(span, str) else None
