"""Long work that stops when its time is up, and later goes on to the same result.

To go on, the work is called again from its start. Each `resumable` loop then leaps to where it
had got, so only what lies between the loops is repeated.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ClassVar, Protocol

import numpy as np

from swarm_core.arrays import Array, nested, section
from swarm_core.sampling.streams import position_of, stream_at


class Saveable(Protocol):
    @property
    def SAVED(self) -> tuple[str, ...]:
        """The attributes that change: arrays, dicts of arrays, and plain numbers."""


class Paused(Exception):
    """The time is up. The `Bookmarks` say where each loop had got to."""


class Bookmarks:
    """Work within `with bookmarks.in_use()` may raise `Paused` once that is `due`."""

    _current: ClassVar = ContextVar["Bookmarks | None"]("bookmarks", default=None)

    def __init__(self, saved: Mapping[str, Array], due: Callable[[], bool]) -> None:
        self.saved, self._due = dict(saved), due
        self._place = [0]  # of the next loop: the numbers of those around it, then its own
        self._progressed = False

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = self._current.set(self)
        try:
            yield
        finally:
            self._current.reset(token)

    @contextmanager
    def _loop(self, rng: np.random.Generator, *parts: Saveable) -> Iterator[Callable[[], None]]:
        name, turns = ".".join(map(str, self._place)), 0
        if saved := section(self.saved, name):
            rng.bit_generator.state = stream_at(saved["stream"]).bit_generator.state
            for k, part in enumerate(parts):
                _restore(part, section(saved, str(k)))
        position = position_of(rng)

        def may_pause() -> None:
            nonlocal position, turns
            if turns:
                self._forget(f"{name}.")
                self._place[-1], self._progressed = 0, True
            position, turns = position_of(rng), turns + 1
            if self._progressed and self._due():
                raise Paused

        def save() -> None:
            self._forget(f"{name}/")
            own = nested(**{str(k): _attributes(part) for k, part in enumerate(parts)})
            self.saved |= nested(**{name: own | {"stream": position}})

        self._place.append(0)
        try:
            yield may_pause
        except Paused:
            save()
            raise
        self._place[-2:] = [self._place[-2] + 1]
        if turns:
            self._forget(f"{name}.")
            position, self._progressed = position_of(rng), True
            save()

    def _forget(self, prefix: str) -> None:
        self.saved = {key: by for key, by in self.saved.items() if not key.startswith(prefix)}


@contextmanager
def resumable(rng: np.random.Generator, *parts: Saveable) -> Iterator[Callable[[], None]]:
    """Around a loop whose whole progress is in `rng` and the `parts`.

    Call what it gives at the start of each turn. A turn that holds further such loops may change
    its parts only after them.
    """
    if bookmarks := Bookmarks._current.get():
        with bookmarks._loop(rng, *parts) as may_pause:
            yield may_pause
    else:
        yield lambda: None


def _attributes(part: Saveable) -> dict[str, Array]:
    arrays: dict[str, Any] = {}
    for name in part.SAVED:
        value = getattr(part, name)
        arrays |= nested(**{name: value}) if isinstance(value, dict) else {name: value}
    return {name: np.array(value) for name, value in arrays.items()}


def _restore(part: Saveable, saved: Mapping[str, Array]) -> None:
    copies = {name: values.copy() for name, values in saved.items()}
    for name in part.SAVED:
        value: Any = copies.get(name, section(copies, name))
        setattr(part, name, value.item() if getattr(value, "shape", None) == () else value)
