"""Take both ways of a choice that depends on the agent, and select between what they give."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from swarm_core.models.rules.terms import Term, Untraceable, where

Container = list[Any] | dict[Any, Any]


class Merger:
    """`unchanged` holds what stands in for a key that one way's dict lacks: the agent's fields."""

    def __init__(self, unchanged: Mapping[str, Term]) -> None:
        self._unchanged = unchanged

    def merged(self, condition: Term, yes: Any, no: Any) -> Any:
        if yes is no:
            return yes
        if all(isinstance(one, Term | Real | np.bool_) for one in (yes, no)):
            same = not isinstance(yes, Term) and not isinstance(no, Term) and yes == no
            return yes if same else where(condition, yes, no)
        if all(isinstance(one, tuple | list) for one in (yes, no)) and len(yes) == len(no):
            parts = [self.merged(condition, *pair) for pair in zip(yes, no, strict=True)]
            return getattr(yes, "_make", type(yes))(parts)
        if all(isinstance(one, dict | None) for one in (yes, no)):
            return self._by_key(condition, yes or {}, no or {}, self._unchanged)
        raise Untraceable(
            f"one way gives {_described(yes)} and the other {_described(no)}. A choice that "
            "depends on the agent must be between numbers, or equally many numbers"
        )

    def both_ways(
        self, condition: Term, ways: Iterable[Callable[[], Any]], reachable: Iterable[Any]
    ) -> list[Any]:
        """Their results. The lists and dicts that they can reach are left merged."""
        containers = _containers(reachable, set())
        before, results, after = [one.copy() for one in containers], [], []
        for way in ways:
            results.append(way())
            after.append([one.copy() for one in containers])
            for container, contents in zip(containers, before, strict=True):
                refill(container, contents)
        for container, yes, no in zip(containers, *after, strict=True):
            refill(container, self.merged(condition, yes, no))
        return results

    def variables(self, condition: Term, yes: dict[str, Any], no: dict[str, Any]) -> Container:
        """One that only one way sets keeps that value."""
        return self._by_key(condition, yes, no, {})

    def _by_key(
        self, condition: Term, yes: Any, no: Any, absent: Mapping[str, Term]
    ) -> dict[Any, Any]:
        either = {key: absent.get(key, value) for key, value in (yes | no).items()}
        return {
            key: self.merged(condition, yes.get(key, value), no.get(key, value))
            for key, value in either.items()
        }


def refill(container: Any, contents: Container) -> None:
    container.clear()
    (container.update if isinstance(container, dict) else container.extend)(contents)


def _containers(values: Iterable[Any], seen: set[int]) -> list[Container]:
    """Each comes after those inside it."""
    found: list[Container] = []
    for value in values:
        if isinstance(value, tuple | list | dict) and id(value) not in seen:
            seen.add(id(value))
            found += _containers(value.values() if isinstance(value, dict) else value, seen)
            found += [] if isinstance(value, tuple) else [value]
    return found


def _described(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"{len(value)} values"
    if isinstance(value, Term | Real):
        return "one number"
    return "nothing" if value is None else f"a {type(value).__name__}"
