"""What every source of columns offers, and how columns are found and named."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from swarm_core.errors import InputError
from swarm_core.recordings.names import Role, role_of, split_units

Floats = NDArray[np.float64]
ShapeCheck = Callable[[tuple[int, ...]], None]  # refuses what is too large, before it is loaded


class NoValuesError(InputError):
    """A file with nothing measured in it, which can be left out from among others."""


@dataclass(frozen=True)
class Column:
    index: int
    heading: str = ""  # as written, such as "X (cm)"
    name: str = ""
    units: str = ""
    numeric: bool = True

    @classmethod
    def headed(cls, index: int, heading: str, *, units: str = "", numeric: bool = True) -> "Column":
        name, written_units = split_units(heading)
        return cls(index, heading, name, written_units or units, numeric)

    @property
    def role(self) -> Role | None:
        return role_of(self.name, self.units)

    def __str__(self) -> str:
        return quoted(self.heading) if self.heading else str(self.index)


class ColumnSource(Protocol):
    """Columns of equal length, from text or from an array."""

    columns: list[Column]
    notes: list[str]

    def read(
        self, numbers: Sequence[Column], labels: Sequence[Column] = ()
    ) -> dict[Column, NDArray[Any]]:
        """Numbers as floats, and labels as codes from 0 in sorted order (-1 where missing)."""

    def rows(self) -> list[Floats]:
        """The numbers of each row."""

    def where(self, row: int) -> str:
        """The place of a row of `read`'s result, as the user would look it up."""


def find_column(columns: Sequence[Column], wanted: str, flag: str) -> Column:
    """The column with this index or else this name, in any case, with or without its units."""
    wanted = wanted.strip()
    folded = wanted.casefold()
    for found in (
        [c for c in columns if str(c.index) == wanted],
        [c for c in columns if c.heading == wanted],
        [c for c in columns if c.name == wanted],
        [c for c in columns if folded in (c.heading.casefold(), c.name.casefold())],
    ):
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f"{flag} {wanted!r} fits {listing(found)}; give one's index")
    raise InputError(f"{flag} {wanted!r} is not there; choose from {listing(columns)}")


def listing(columns: Sequence[Column], most: int = 40) -> str:
    shown = ", ".join(f"{c.index} {c}" if c.heading else str(c) for c in columns[:most])
    return shown if len(columns) <= most else f"{shown} and {len(columns) - most} more"


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def counts_rows(values: Floats) -> bool:
    """Whether these are row numbers: 0, 1, 2, ... or 1, 2, 3, ..."""
    return len(values) > 2 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def sorted_codes(codes: NDArray[Any], labels: Iterable[str]) -> NDArray[np.int32]:
    """Renumber codes so that they do not depend on the order of rows. -1 stays -1."""
    keys = [(len(label), label) for label in labels]  # "2" before "10"
    ranks = np.full(len(keys) + 1, -1, np.int32)
    ranks[sorted(range(len(keys)), key=keys.__getitem__)] = np.arange(len(keys))
    return np.take(ranks, codes)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong while reading it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
