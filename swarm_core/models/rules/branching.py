"""Take both ways of a choice that depends on the agent, and select between what they give."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from types import ModuleType
from typing import Any

import numpy as np

from swarm_core.models.rules.terms import Term, Untraceable, where

Container = list[Any] | dict[Any, Any]
_UNMERGEABLE = np.ndarray, set, deque


class Merger:
    """`unchanged` holds what stands in for a key that one way's dict lacks: the agent's fields."""

    def __init__(self, unchanged: Mapping[str, Term]) -> None:
        self._unchanged = unchanged
        self.scopes: list[Callable[[], list[Any]]] = []  # give the variables of each open call
        self._frozen: list[tuple[Any, list[int]]] = []

    def merged(self, condition: Term, yes: Any, no: Any) -> Any:
        """What is `yes` where the condition holds, and `no` elsewhere."""
        if yes is no:
            return yes
        value = self._selected(condition, yes, no)
        if isinstance(value, list | dict):
            # It is a copy, so a change to it would miss any other name of the original.
            named = set(map(id, _inside([scope() for scope in self.scopes], set())))
            if shared := [one for one in (yes, no) if id(one) in named and one is not None]:
                self._frozen += [(one, _contents(one)) for one in (value, *shared)]
        return value

    def check_frozen(self) -> None:
        if any(_contents(one) != then for one, then in self._frozen):
            raise Untraceable(
                "this changes a list or dict that an earlier choice may have given another name. "
                "Change it inside that if, or make a new one"
            )

    def _selected(self, condition: Term, yes: Any, no: Any) -> Any:
        if all(isinstance(one, Term | Real | np.bool_) for one in (yes, no)):
            same = not isinstance(yes, Term) and not isinstance(no, Term) and yes == no
            return yes if same else where(condition, yes, no)
        if all(isinstance(one, tuple | list) for one in (yes, no)) and len(yes) == len(no):
            parts = [self.merged(condition, *pair) for pair in zip(yes, no, strict=True)]
            return getattr(yes, "_make", type(yes))(parts)
        if all(isinstance(one, dict | None) for one in (yes, no)):
            return self._by_key(condition, yes or {}, no or {}, self._unchanged)
        one, other = _described(yes), _described(no)
        raise Untraceable(
            f"one way gives {one} and the other {'another' if one == other else other}. A choice "
            "that depends on the agent must be between numbers, or equally many numbers"
        )

    def both_ways(
        self, condition: Term, ways: Iterable[Callable[[], Any]], reachable: Iterable[Any]
    ) -> list[Any]:
        """Their results. The lists and dicts that they can reach are left merged."""
        inside = _inside(reachable, set())
        containers = [one for one in inside if isinstance(one, list | dict)]
        fixed = [(one, one.copy()) for one in inside if isinstance(one, _UNMERGEABLE)]
        before, results, after = [one.copy() for one in containers], [], []
        for way in ways:
            results.append(way())
            after.append([one.copy() for one in containers])
            for container, contents in zip(containers, before, strict=True):
                refill(container, contents)
            for now in (now for now, then in fixed if not _same(now, then)):
                raise Untraceable(f"the {type(now).__name__} cannot change in this if. Use a list")
        for container, yes, no in zip(containers, *after, strict=True):
            refill(container, self.merged(condition, yes, no))
        return results

    def variables(self, condition: Term, yes: dict[str, Any], no: dict[str, Any]) -> Container:
        """A number that only one way sets is NaN in the other, where Python would raise."""
        once = {name: (yes | no)[name] for name in yes.keys() ^ no.keys()}
        numbers = [name for name, by in once.items() if isinstance(by, Term | float)]
        unset = {name: np.nan for name in numbers if getattr(once[name], "kind", True)}
        return self._by_key(condition, yes, no, unset)

    def _by_key(
        self, condition: Term, yes: Any, no: Any, absent: Mapping[str, Any]
    ) -> dict[Any, Any]:
        either = {key: absent.get(key, value) for key, value in (yes | no).items()}
        return {
            key: self.merged(condition, yes.get(key, value), no.get(key, value))
            for key, value in either.items()
        }


def refill(container: Any, contents: Container) -> None:
    container.clear()
    (container.update if isinstance(container, dict) else container.extend)(contents)


def _inside(values: Iterable[Any], seen: set[int]) -> list[Any]:
    """These and all that they hold, each after its contents."""
    found: list[Any] = []
    for value in values:
        if id(value) not in seen and not isinstance(value, Real | Term):
            seen.add(id(value))
            if isinstance(value, tuple | list | dict):
                found += _inside(value.values() if isinstance(value, dict) else value, seen)
            elif not (callable(value) or isinstance(value, ModuleType)):
                found += _inside(getattr(value, "__dict__", {}).values(), seen)
            found.append(value)
    return found


def _contents(container: Container) -> list[int]:
    return list(map(id, container.values() if isinstance(container, dict) else container))


def _same(now: Any, then: Any) -> bool:
    if isinstance(now, np.ndarray):
        return bool(now.tobytes() == then.tobytes())
    return _contents(list(now)) == _contents(list(then)) if isinstance(now, deque) else now == then


def _described(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"{len(value)} values"
    if isinstance(value, Term | Real):
        return "one number"
    return "nothing" if value is None else f"a {type(value).__name__}"
