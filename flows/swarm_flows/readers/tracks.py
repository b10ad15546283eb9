"""Turn one table or labelled array into tracks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import prod
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np
from numpy.typing import NDArray

from swarm_core.errors import InputError
from swarm_core.recordings.clock import Clock, Remedies, find_clock
from swarm_core.recordings.counters import counts_frames, joint_clock
from swarm_core.recordings.names import may_be_measured, numbers_tracks, rank_of
from swarm_flows.readers.arrays import as_floats
from swarm_flows.readers.table import (
    Column,
    ColumnSource,
    Floats,
    counted,
    counts_rows,
    find_column,
    listing,
)

if TYPE_CHECKING:
    import xarray as xr

Layout = Literal["columns", "rows"]
SHORTEST_ROW = 10  # values, for rows to be taken as tracks unasked
REMEDIES = Remedies(
    repeated="name the tracks' column with --track, sort the rows and delete duplicates, "
    "or give --time none",
    irregular="resample it, or give --dt with --time FRAME_COLUMN or --time none",
    unpaired="check --track, or give --track none",
    interleaved="name a time or frame column with --time, or give --time none",
)

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Choices:
    column: str | None
    time: str | None
    track: str | None
    layout: Layout | None


@dataclass
class FileTracks:
    """One file's tracks. `clock` is in the units of `stamps`, the time or frame column."""

    values: list[Floats]
    quantity: Column
    notes: list[str] = field(default_factory=list)
    stamps: Column | None = None
    clock: Clock | None = None


def from_table(table: ColumnSource, choices: Choices) -> FileTracks:
    columns = table.columns
    if choices.layout == "rows":
        if choices.column or choices.time or choices.track:
            raise InputError("--layout rows takes no --column, --time or --track; drop them")
        return _from_rows(table.rows())
    unasked = choices == Choices(None, None, None, None)
    if unasked and len(columns) >= SHORTEST_ROW and not any(c.heading for c in columns):
        return _from_rows(_if_tracks(table.rows()))

    chosen = [find_column(columns, choices.column, "--column")] if choices.column else []
    labels = _named(columns, choices.track, "--track")
    clocks = _named(columns, choices.time, "--time")
    if len({*chosen, *labels, *clocks}) < len(chosen + labels + clocks):
        raise InputError("--column, --time and --track must name different columns")
    free = [c for c in columns if c not in chosen + labels + clocks]
    if choices.track is None:
        labels = [c for c in free if c.role == "track"]
    if choices.time is None:
        clocks = _clocks(free, index_too=not labels)
    chosen = chosen or _quantities(free, every=choices.layout == "columns")
    if not chosen[0].numeric:
        raise InputError(f"column {chosen[0]} holds text; choose numbers with --column")

    counters = _counters(free, clocks)
    data = table.read(chosen + clocks + counters, labels)
    if choices.track is None:  # an 'id' may only number the rows
        labels = [c for c in labels if data[c].max() + 1 < len(data[c])]
    doubtful = choices.time is None and clocks and may_be_measured(clocks[0].name)
    if doubtful and not counts_frames(data[clocks[0]], _track_codes(data, labels)):
        if not choices.column:
            _refuse_to_choose(sorted(chosen + clocks, key=lambda c: c.index), nameless=False)
        clocks = _clocks([c for c in free if c != clocks[0]], index_too=not labels)
        data |= table.read(clocks) if clocks else {}
    order, starts = _group(table, data, labels, clocks + counters, chosen)

    def take(column: Column) -> Floats:
        return data.pop(column) if order is None else data.pop(column)[order]

    def where(row: int) -> str:
        return table.where(row if order is None else int(order[row]))

    tracks = FileTracks([], chosen[0] if len(chosen) == 1 else Column(0))
    if len(columns) > 1 or chosen[0].heading:
        what = f"column {chosen[0]}" if len(chosen) == 1 else f"a track each in {listing(chosen)}"
        tracks.notes.append(what + (f", tracks by {_names(labels)}" if labels else ""))
    unused = [c for c in free if not c.numeric and not c.role]
    if unused and not labels and choices.track is None:
        tracks.notes.append(f"text in {listing(unused)} is unused; give --track if it names tracks")
    if order is not None and (lost := len(data[chosen[0]]) - len(order)):
        tracks.notes.append(f"left out {counted(lost, 'row')} with no time or track")
    if clocks:
        tracks.stamps = clocks[0]
        frames = take(counters[0]) if counters else None
        tracks.clock = _clock(take(clocks[0]), frames, clocks[0], starts, where, choices)
    for column in chosen:
        values = take(column)
        tracks.values += tracks.clock.place(values) if tracks.clock else np.split(values, starts)
    return tracks


def from_labelled(variable: "xr.DataArray", choices: Choices) -> FileTracks:
    """Time runs along one dimension, and each of the others must number tracks."""
    from swarm_flows.readers.stores import along, units_of

    variable = variable.squeeze()
    name = str(variable.name or "value")
    if variable.ndim == 1:
        table = along(variable, list(variable.dims))
        return from_table(table, Choices(name, choices.time, choices.track, None))

    dims = [Column.headed(i, str(dim)) for i, dim in enumerate(variable.dims)]
    coordinates = along(variable, list(variable.dims))
    options = [*coordinates.columns, *(d for d in dims if d.heading not in variable.coords)]
    clocks = _named(options, choices.time, "--time") or _clocks(options, index_too=False)
    named = _named(dims, choices.track, "--track")
    rest = [d for d in dims if not numbers_tracks(d.name) and d not in named]
    if not clocks and len(rest) != 1:
        raise InputError(f"which of {_names(dims)} is time? Name it with --time")
    time_dim = variable[(clocks or rest)[0].heading].dims[0]
    for dim in rest:
        if dim.heading != time_dim:
            raise InputError(
                f"{name!r} also varies along {dim}; give --track {dim.heading} if that numbers "
                "the tracks, or save one slice"
            )
    rows = variable.transpose(..., time_dim).values
    values = list(as_floats(rows).reshape(prod(rows.shape[:-1]), rows.shape[-1]))
    others = _names([d for d in dims if d.heading != time_dim])
    quantity = Column.headed(0, name, units=units_of(variable))
    tracks = FileTracks(values, quantity, [f"variable {name!r}, tracks by {others}"])
    if clocks and clocks[0] in coordinates.columns and choices.time != "none":
        clock = tracks.stamps = clocks[0]
        times = coordinates.read([clock])[clock]
        if not np.isfinite(times).all():
            raise InputError(f"{clock} has missing values; fill them, or give --time none")
        beside = [c for c in coordinates.columns if variable[c.heading].dims == (time_dim,)]
        frames = next(iter(coordinates.read(_counters(beside, clocks)).values()), None)
        starts = np.empty(0, np.intp)
        grid = tracks.clock = _clock(times, frames, clock, starts, coordinates.where, choices)
        if len(grid.gaps) or len(grid.starts):
            tracks.values = [piece for row in values for piece in grid.place(row)]
    return tracks


def _named(columns: list[Column], wanted: str | None, flag: str) -> list[Column]:
    return [] if wanted in (None, "none") else [find_column(columns, str(wanted), flag)]


def _names(columns: list[Column]) -> str:
    return " and ".join(map(str, columns))


def _clocks(columns: list[Column], *, index_too: bool) -> list[Column]:
    """The best column to tell the time by, if any. A saved index shows where rows were dropped."""
    counters = ("frame", "index") if index_too else ("frame",)
    found = [c for c in columns if c.role == "time" or (c.numeric and c.role in counters)]
    return sorted(found, key=lambda c: (not c.numeric, rank_of(c.name)))[:1]


def _counters(columns: list[Column], clocks: list[Column]) -> list[Column]:
    """The best column of frame numbers to go with a column of times, if any."""
    timed = bool(clocks) and clocks[0].role == "time"
    return _clocks([c for c in columns if timed and c.role == "frame"], index_too=False)


def _quantities(free: list[Column], *, every: bool) -> list[Column]:
    found = [c for c in free if c.numeric and c.role is None]
    if not found:
        others = f" besides {listing(free)}" if free else ""
        raise InputError(f"no column of measurements{others}; choose one with --column")
    nameless = not any(c.heading for c in free)
    if every or (len(found) == 1 and not (nameless and len(free) > 1)):
        return found
    _refuse_to_choose(found, nameless=nameless)


def _refuse_to_choose(found: list[Column], *, nameless: bool) -> NoReturn:
    hint = ", or give --layout rows or --layout columns if each is a track" * (len(found) > 1)
    others = " (and --time or --track for the others)" * nameless
    raise InputError(
        f"the numeric columns are {listing(found)}; choose with --column{others}{hint}"
    )


def _group(
    table: ColumnSource,
    data: dict[Column, NDArray[Any]],
    labels: list[Column],
    clocks: list[Column],
    chosen: list[Column],
) -> tuple[Rows | None, Rows]:
    """The usable rows by track and time (None if that is all, as they are), and tracks' starts."""
    usable = np.ones(len(data[chosen[0]]), bool)
    for column in clocks[:1]:
        usable &= np.isfinite(data[column])
        if not usable.any():
            raise InputError(f"column {column} is empty; give --time none, or name another")
    for column in labels:
        unlabelled = usable & (data[column] < 0)
        for row in np.flatnonzero(unlabelled)[np.isfinite(data[chosen[0]][unlabelled])][:1]:
            raise InputError(
                f"{table.where(int(row))}: column {column} is empty; give every row its track, "
                "or give --track none"
            )
        usable &= ~unlabelled
    order = None if usable.all() else np.flatnonzero(usable)
    if not labels:
        # Sorting could join two recordings that follow one another, so only reverse.
        times = data[clocks[0]] if clocks else np.zeros(1)
        if order is None and times[0] > times[-1] and (np.diff(times) < 0).all():
            order = np.arange(len(times))[::-1]
        return order, np.empty(0, np.intp)

    def ordered(values: NDArray[Any]) -> NDArray[Any]:
        return values if order is None else values[order]

    def reorder(key: NDArray[Any]) -> Rows:
        moves = np.argsort(ordered(key), kind="stable")
        return moves if order is None else order[moves]

    codes = _track_codes(data, labels)
    if codes.max() < 2**15:
        codes = codes.astype(np.int16)  # sorts by radix
    if (np.diff(ordered(codes)) < 0).any():
        order = reorder(codes)
    boundary = np.diff(ordered(codes)) != 0
    if clocks and ((np.diff(ordered(data[clocks[0]])) < 0) & ~boundary).any():
        for column in reversed(clocks):  # frames order the rows whose stamps are rounded alike
            order = reorder(data[column])
        order = reorder(codes)
    return order, np.flatnonzero(boundary) + 1


def _track_codes(data: dict[Column, NDArray[Any]], labels: list[Column]) -> NDArray[Any]:
    """A number for each combination of labels."""
    codes = data[labels[0]] if labels else np.zeros(len(next(iter(data.values()))), np.int16)
    for column in labels[1:]:
        pairs = codes.astype(np.int64) * (data[column].max() + 2) + data[column]
        codes = np.unique(pairs, return_inverse=True)[1]
    return codes


def _clock(
    times: Floats,
    frames: Floats | None,
    clock: Column,
    starts: Rows,
    where: Callable[[int], str],
    choices: Choices,
) -> Clock:
    if frames is not None:
        return joint_clock(times, frames, starts, where, REMEDIES)
    role = clock.role
    if role != "frame" and not (role == "index" and choices.time is None):
        role = "time"
    return find_clock(times, starts, role, where, REMEDIES)


def _if_tracks(rows: list[Floats]) -> list[Floats]:
    """The rows of a table with no header, if they are clearly tracks."""
    width = max(map(len, rows))
    if width > len(rows):
        corner = np.array([np.append(row[:200], [np.nan] * 200)[:200] for row in rows[:200]])
        down, across = (np.abs(np.diff(corner, axis=axis)) for axis in (0, 1))
        down, across = down[np.isfinite(down)], across[np.isfinite(across)]
        if not (down.size and across.size) or np.median(down) >= 0.5 * np.median(across):
            return rows
    raise InputError(
        f"{counted(len(rows), 'row')} of {width:,} numbers with no header; choose one with "
        "--column, or give --layout rows or --layout columns if each is a track"
    )


def _from_rows(rows: list[Floats]) -> FileTracks:
    notes = ["one track a row"]
    firsts = np.array([row[0] for row in rows if len(row)])
    if counts_rows(firsts) and any((row[1:] % 1 > 0).any() for row in rows[:10]):
        rows = [row[1:] for row in rows]
        notes.append("left out the first column, which numbers the rows")
    if len(rows) > 1 and len(rows[0]) > 2 and _is_ramp(rows[0]) and not _is_ramp(rows[1]):
        raise InputError("the first row looks like times, not a track; delete it and give --dt")
    return FileTracks(rows, Column(0), notes)


def _is_ramp(values: Floats) -> bool:
    steps = np.diff(values)
    return bool(len(steps) and steps.min() > 0.7 * steps.max())
