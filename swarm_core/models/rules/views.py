"""What a rule's methods are given, whether they are being traced or run as plain Python."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.models.rules import functions
from swarm_core.models.rules.terms import Term, where

AXES = ("x", "y", "z")


class Fields:
    """An agent, or the gap to another: named numbers that cannot be changed."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        vars(self).update(values)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"there is no {name!r}, only {', '.join(vars(self)) or 'nothing'}")

    def __setattr__(self, name: str, _: Any) -> NoReturn:
        raise AttributeError(f'have update return the new value, as in {{"{name}": ...}}')

    def __repr__(self) -> str:
        return repr(vars(self))


class Draws:
    """An agent's random numbers, one at a time. The names and arguments are NumPy's."""

    def __init__(self, uniform: Callable[[], Any], normal: Callable[[], Any]) -> None:
        self.random, self.standard_normal = uniform, normal

    def uniform(self, low: Any = 0.0, high: Any = 1.0) -> Any:
        return low + (high - low) * self.random()

    def normal(self, loc: Any = None, scale: Any = None) -> Any:
        value = self.standard_normal() if scale is None else scale * self.standard_normal()
        return value if loc is None else loc + value

    def exponential(self, scale: Any = 1.0) -> Any:
        drawn = self.random()
        return -scale * (functions.log if isinstance(drawn, Term) else math.log)(drawn)

    def integers(self, low: Any, high: Any = None) -> Any:
        low, high = (0, low) if high is None else (low, high)
        drawn = (high - low) * self.random()
        return low + (functions.floor if isinstance(drawn, Term) else math.floor)(drawn)

    def choice(self, options: Sequence[Any]) -> Any:
        place, chosen = self.integers(len(options)), options[0]
        if not isinstance(place, Term):
            return options[place]
        for k in range(1, len(options)):
            chosen = where(place == k, options[k], chosen)
        return chosen

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"rng has no {name}, only random, uniform, normal, exponential, integers and choice"
        )


def flattened(numbers: Any) -> list[Any]:
    """What `pair` returned: a number, or tuples of them within one another."""
    if isinstance(numbers, tuple | list):
        return [number for part in numbers for number in flattened(part)]
    return [numbers]


def shaped_like(model: Any, numbers: Iterator[Any]) -> Any:
    """The reverse of `flattened`."""
    if isinstance(model, tuple | list):
        return getattr(model, "_make", tuple)([shaped_like(part, numbers) for part in model])
    return next(numbers)


def checked_changes(changes: Any, fields: Mapping[str, Any], rule: Any) -> dict[str, Any]:
    """What `update` returned."""
    name = f"{type(rule).__name__}.update"
    if not isinstance(changes, dict | None):
        raise InputError(f'{name} must return a dict of the changed fields, such as {{"x": ...}}')
    for key in (changes or {}).keys() - fields.keys():
        raise InputError(f"{name} returned {key!r}, but initial gave only {', '.join(fields)}")
    return changes or {}


def stored_as(values: Array, dtype: np.dtype[Any], name: str, rule: Any) -> Array:
    """A field keeps the type that `initial` gave it."""
    if dtype.kind == "f":
        return values.astype(dtype, copy=False)
    with np.errstate(invalid="ignore"):
        stored = values.astype(dtype)
    if (wrong := values[stored != values]).size:
        raise InputError(
            f"{type(rule).__name__}.update gave {name!r} the value {wrong[0]:g}, but initial made "
            f"that field of type {dtype}; make it float"
        )
    return stored
