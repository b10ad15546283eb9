"""Read recorded time series as tracks on a regular time grid."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from swarm_core.coordinates.coordinate import Quantity
from swarm_core.errors import InputError
from swarm_core.limits import check_samples
from swarm_core.recordings.interval import Interval, common_interval, interval_of
from swarm_core.recordings.recording import Recording
from swarm_flows.readers.arrays import array_table, is_npy, open_npy
from swarm_flows.readers.table import (
    ColumnSource,
    NoValuesError,
    counted,
    find_column,
    listing,
    reading,
)
from swarm_flows.readers.tracks import Choices, FileTracks, Layout, from_labelled, from_table


def read_series(
    paths: Sequence[Path | str],
    *,
    column: str | None = None,
    dt: float | None = None,
    time: str | None = None,
    track: str | None = None,
    layout: Layout | None = None,
) -> Recording:
    """Read one quantity from delimited text, .npy or Zarr. No track spans two files.

    Args:
        paths: The files. Those that hold no values are left out, with a note.
        column: The name or index of the quantity, if there is more than one.
        dt: The time of one frame, if no column tells it.
        time: The column of times or frames, or "none" to take rows as consecutive.
        track: The column that tells tracks apart, or "none".
        layout: "rows" or "columns", if each of those is a track.
    """
    if dt is not None and not 0 < dt < math.inf:
        raise InputError(f"--dt must be a positive number, not {dt}")
    if layout not in (None, "columns", "rows"):
        raise InputError(f"--layout must be columns or rows, not {layout!r}")
    if not paths:
        raise InputError("no files to read; name at least one")
    files: dict[Path, FileTracks] = {}
    intervals: dict[str, Interval] = {}
    seen: set[Path] = set()
    empty: dict[Path, NoValuesError] = {}
    for path in map(Path, paths):
        try:
            with reading(path), np.errstate(invalid="ignore", over="ignore"):
                if path.resolve() in seen:
                    raise InputError("is named twice, which would shrink the errors; name it once")
                seen.add(path.resolve())
                file = _read_file(path, Choices(column, time, track, layout))
                _drop_empty_tracks(file)
                files[path], intervals[str(path)] = file, _interval(file, dt)
        except NoValuesError as error:
            empty[path] = error
    if not files:
        raise next(iter(empty.values()))

    interval = common_interval(intervals, "--dt")
    units = {path: file.quantity.units for path, file in files.items() if file.quantity.units}
    for path, other in units.items():
        if other != (first := next(iter(units.items())))[1]:
            raise InputError(f"{path} is in {other} but {first[0]} in {first[1]}; convert one")
    tracks = [values for file in files.values() for values in file.values]
    samples = sum(map(len, tracks))
    missing = sum(int(np.count_nonzero(~np.isfinite(values))) for values in tracks)
    notes = [
        *_notes(
            {path: file.notes for path, file in files.items()}
            | {path: ["left out, as it holds no values"] for path in empty}
        ),
        f"{counted(len(tracks), 'track')}, {counted(samples - missing, 'sample')}"
        + (f", {missing:,} missing" if missing else ""),
        f"dt = {interval}, {interval.source}",
    ]
    name = next(iter(files.values())).quantity.name or "x"
    quantity = Quantity(name, name, next(iter(units.values()), "1"))
    return Recording.of(tracks, (quantity,), interval.value, interval.units, notes)


def _check_size(shape: tuple[int, ...]) -> None:
    """Two of a table's columns may be times and tracks."""
    size, longest = math.prod(shape), max(shape, default=0)
    check_samples(max(longest, size - 2 * longest))


def _read_file(path: Path, choices: Choices) -> FileTracks:
    table: ColumnSource
    if path.is_dir():
        return _read_store(path, choices)
    if is_npy(path):
        table = array_table(open_npy(path, _check_size))
    else:
        from swarm_flows.readers.text import TextTable  # pandas is slow to import

        table = TextTable(path, _check_size)
    tracks = from_table(table, choices)
    tracks.notes += table.notes
    return tracks


def _read_store(path: Path, choices: Choices) -> FileTracks:
    from swarm_flows.readers.stores import Store  # so are zarr and xarray

    store, name = Store(path, _check_size), ""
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


def _drop_empty_tracks(file: FileTracks) -> None:
    kept = [values for values in file.values if np.isfinite(values).any()]
    if not kept:
        raise NoValuesError("every value is missing; choose another column with --column")
    if empty := len(file.values) - len(kept):
        file.notes.append(f"left out {counted(empty, 'track')} with no values")
    if file.clock and file.clock.cuts:
        file.notes.append(f"cut at {counted(file.clock.cuts, 'long pause')} or stray time stamps")
    file.values = kept


def _interval(file: FileTracks, dt: float | None) -> Interval:
    stamps, clock = file.stamps, file.clock
    if not (stamps and clock):
        return interval_of(None, "", "", dt, "--dt")
    if dt is not None and not stamps.heading and clock.step == 1:  # it only counts frames
        clock = replace(clock, role="frame")
    units = stamps.units or ("time" if stamps.numeric else "s")
    return interval_of(clock, f"column {stamps}", units, dt, "--dt")


def _notes(by_file: dict[Path, list[str]]) -> list[str]:
    """Each note once, with the files that it is about."""
    about: dict[str, list[str]] = {}
    for path, notes in by_file.items():
        for note in notes:
            about.setdefault(note, []).append(path.name)
    return [
        f"{names[0]}{f' and {len(names) - 1} more' if names[1:] else ''}: {note}"
        for note, names in about.items()
    ]
