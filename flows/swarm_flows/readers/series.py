"""Read recorded time series as tracks on a regular time grid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from swarm_core.errors import InputError
from swarm_flows.readers.arrays import array_table, is_npy, open_npy
from swarm_flows.readers.table import Floats, Table, counted, find_column, listing, reading
from swarm_flows.readers.tracks import Choices, Layout, Tracks, from_labelled, from_table

SAME_DT = 0.01  # relative difference within which two sampling intervals agree


@dataclass(frozen=True)
class Recording:
    tracks: list[Floats]  # one sample every `dt`, NaN at every gap
    dt: float
    name: str
    units: str  # "" if unknown
    time_units: str  # "frames" if nothing tells the time, "time" if nothing tells its units
    notes: list[str]  # how the files were understood


@dataclass(frozen=True)
class _Interval:
    """The time between a file's samples."""

    value: float
    units: str
    source: str
    error: float = 0.0

    def agrees(self, value: float, error: float = 0.0) -> bool:
        return abs(self.value - value) <= SAME_DT * self.value + self.error + error

    def __str__(self) -> str:
        return f"{self.value:g}" + ("" if self.units == "time" else f" {self.units}")


def read_series(
    paths: Sequence[Path | str],
    *,
    column: str | None = None,
    dt: float | None = None,
    time: str | None = None,
    track: str | None = None,
    layout: Layout | None = None,
) -> Recording:
    """Read one quantity from delimited text, .npy or Zarr. No track spans two files."""
    if dt is not None and not 0 < dt < math.inf:
        raise InputError(f"--dt must be a positive number, not {dt}")
    if layout not in (None, "columns", "rows"):
        raise InputError(f"--layout must be columns or rows, not {layout!r}")
    if not paths:
        raise InputError("no files to read; name at least one")
    files: dict[Path, Tracks] = {}
    intervals: dict[Path, _Interval] = {}
    seen: set[Path] = set()
    for path in map(Path, paths):
        with reading(path), np.errstate(invalid="ignore", over="ignore"):
            if path.resolve() in seen:
                raise InputError("is named twice, which would shrink the errors; name it once")
            seen.add(path.resolve())
            files[path] = _read_file(path, Choices(column, time, track, layout))
            _mark_gaps(files[path])
            intervals[path] = _interval(files[path], dt)

    interval = _common_interval(intervals)
    units = {path: file.quantity.units for path, file in files.items() if file.quantity.units}
    for path, other in units.items():
        if other != (first := next(iter(units.items())))[1]:
            raise InputError(f"{path} is in {other} but {first[0]} in {first[1]}; convert one")
    tracks = [values for file in files.values() for values in file.values]
    samples = sum(map(len, tracks))
    missing = sum(int(np.count_nonzero(np.isnan(values))) for values in tracks)
    notes = [
        *_notes(files),
        f"{counted(len(tracks), 'track')}, {counted(samples - missing, 'sample')}"
        + (f", {missing:,} missing" if missing else ""),
        f"dt = {interval}, {interval.source}",
    ]
    name = next(iter(files.values())).quantity.name or "x"
    return Recording(
        tracks, interval.value, name, next(iter(units.values()), ""), interval.units, notes
    )


def _read_file(path: Path, choices: Choices) -> Tracks:
    table: Table
    if path.is_dir():
        return _read_store(path, choices)
    if is_npy(path):
        table = array_table(open_npy(path))
    else:
        from swarm_flows.readers.text import TextTable  # pandas is slow to import

        table = TextTable(path)
    tracks = from_table(table, choices)
    tracks.notes += table.notes
    return tracks


def _read_store(path: Path, choices: Choices) -> Tracks:
    from swarm_flows.readers.stores import Store  # so are zarr and xarray

    store, name = Store(path), ""
    if store.is_group:
        found = [v for v in store.variables if not v.role]
        if choices.column:
            found = [find_column(store.variables, choices.column, "--column")]
        if not found:
            raise InputError("holds no array of measurements")
        if len(found) > 1:
            raise InputError(f"the variables are {listing(found)}; choose one with --column")
        name, choices = found[0].heading, Choices(None, choices.time, choices.track, choices.layout)
    array = store.load(name)
    if isinstance(array, np.ndarray):
        return from_table(array_table(array), choices)
    if choices.layout or (choices.column and choices.column != array.name):
        return from_table(array_table(array.values), choices)
    return from_labelled(array, choices)


def _mark_gaps(file: Tracks) -> None:
    """Make every gap NaN, and drop tracks that are nothing else."""
    kept = []
    for values in file.values:
        finite = np.isfinite(values)
        if finite.any():
            kept.append(np.where(finite, values, np.nan) if np.isinf(values).any() else values)
    if not kept:
        raise InputError("every value is missing; choose another column with --column")
    if empty := len(file.values) - len(kept):
        file.notes.append(f"left out {counted(empty, 'track')} with no values")
    if file.grid and file.grid.cuts:
        file.notes.append(f"cut at {counted(file.grid.cuts, 'long pause')} or stray time stamps")
    file.values = kept


def _interval(file: Tracks, dt: float | None) -> _Interval:
    clock, grid = file.clock, file.grid
    if clock and grid and not grid.frames:
        units = clock.units or ("time" if clock.numeric else "s")
        found = _Interval(grid.step, units, f"from column {clock}", grid.error)
        if dt is None:
            return found
        if found.agrees(dt):
            return _Interval(dt, units, f"from --dt, in line with column {clock}")
        if clock.heading or grid.step != 1:  # else an unnamed column that counts frames
            raise InputError(
                f"--dt is {dt:g} but column {clock} advances by {found}; drop --dt, or name the "
                "column 'frame' if it counts frames"
            )
    stride = grid.step if clock and grid and clock.role != "index" else 1.0
    source = "as nothing tells the time (give --dt)" if dt is None else "from --dt"
    if stride != 1 and dt is not None:
        source += f" times the {stride:g} frames between samples"
    source += f"; gaps from column {clock}" if clock else "; samples are taken as consecutive"
    return _Interval(stride * (dt or 1), "frames" if dt is None else "time", source)


def _common_interval(intervals: dict[Path, _Interval]) -> _Interval:
    path = min(intervals, key=lambda p: intervals[p].units == "time")  # one with units, if any
    best = intervals[path]
    for other_path, other in intervals.items():
        if (best.units == "frames") != (other.units == "frames"):
            raise InputError(f"only one of {path} and {other_path} tells the time; give --dt")
        same_units = other.units in ("time", best.units)
        if not (same_units and best.agrees(other.value, other.error)):
            raise InputError(
                f"dt is {best} in {path} but {other} in {other_path}; analyse them separately"
            )
    return best


def _notes(files: dict[Path, Tracks]) -> list[str]:
    """Each note once, with the files that it is about."""
    about: dict[str, list[str]] = {}
    for path, file in files.items():
        for note in file.notes:
            about.setdefault(note, []).append(path.name)
    return [
        f"{names[0]}{f' and {len(names) - 1} more' if names[1:] else ''}: {note}"
        for note, names in about.items()
    ]
