"""What every source of columns offers, and what a column's name says about it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from swarm_core.errors import InputError

Floats = NDArray[np.float64]
Role = Literal["time", "frame", "track", "index"]

_SUBJECTS = (
    "track|tracklet|trajectory|traj|particle|replica|replicate|individual|animal|fish|cell|agent"
    "|bird|ant|bee|fly|larva|worm|mouse|locust"
    "|object|subject|trial|run|session|experiment|recording|video|file"
)
# Matched against names in lower case, without units or punctuation. Earlier ones are preferred.
_ROLES: list[tuple[Role, str]] = [
    ("time", "times?"),
    ("time", "t|positiont"),
    ("time", "timestamps?|datetime|elapsed(time)?|seconds|secs?"),
    ("frame", "frames?|(frame|step)(id|idx|index|no|nr|num|number)"),
    ("frame", "step|timestep"),
    ("track", f"id|name|identity|individuals|({_SUBJECTS})(id|idx|index|no|nr|num|number|name)?"),
    ("index", "index|unnamed0"),
]
_ID_SUFFIX = re.compile(r"[\W_](?i:id)$|[a-z]I[Dd]$")  # ant_id or antID, but not centroid
_BRACKETED_UNITS = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")
_TIME_SUFFIX = re.compile(r"(t|time|timestamp)[_ /](s|sec|seconds|[mµun]s|min|h|frames?)", re.I)


@dataclass(frozen=True)
class Column:
    index: int
    heading: str = ""  # as written, such as "X (cm)"
    name: str = ""
    units: str = ""
    numeric: bool = True

    @classmethod
    def headed(cls, index: int, heading: str, *, units: str = "", numeric: bool = True) -> "Column":
        split = _BRACKETED_UNITS.fullmatch(heading[:200]) or _TIME_SUFFIX.fullmatch(heading)
        name, written_units = split.groups() if split else (heading, "")
        return cls(index, heading, name or heading, written_units or units, numeric)

    @property
    def rank(self) -> int | None:
        """The place of this column's name among the names that have a role."""
        keys = [re.sub(r"[\W_]", "", self.name.casefold())]
        keys += ["id"] if _ID_SUFFIX.search(self.name) else []
        ranks = (
            i for key in keys for i, (_, names) in enumerate(_ROLES) if re.fullmatch(names, key)
        )
        return next(ranks, None)

    @property
    def role(self) -> Role | None:
        if (rank := self.rank) is None:
            return None
        role = _ROLES[rank][0]
        return "frame" if role == "time" and self.units.casefold().startswith("frame") else role

    def __str__(self) -> str:
        return quoted(self.heading) if self.heading else str(self.index)


class Table(Protocol):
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
        raise InputError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as CSV UTF-8, .npy or Zarr") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
