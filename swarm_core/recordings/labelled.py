"""The tracks and time stamps in a DataArray or a pandas object."""

import re
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.recordings.clock import Clock, Remedies, find_clock
from swarm_core.recordings.counters import joint_clock
from swarm_core.recordings.names import Role, numbers_tracks, rank_of, role_of, split_units

REMEDIES = Remedies(
    repeated="sort it, and pass a list with one series for each track",
    irregular="resample it, or pass its plain values and dt",
    unpaired="pass longer ones",
    interleaved="index it by time or frame, or pass its plain values",
)


@dataclass(frozen=True)
class Stamps:
    """The coordinate or index that tells when each value was measured."""

    label: str  # as a message names it
    role: Role
    units: str
    times: Array
    frames: Array | None = None  # beside a time

    def clock(self) -> Clock:
        """The regular grid that the stamps lie on."""
        if not np.isfinite(self.times).all():
            raise InputError(f"{self.label} has missing values; drop those rows")

        def where(row: int) -> str:
            return f"{self.label} is not evenly spaced at position {row}"

        starts = np.empty(0, np.intp)
        if self.role == "time" and self.frames is not None:
            return joint_clock(self.times, self.frames, starts, where, REMEDIES)
        return find_clock(self.times, starts, self.role, where, REMEDIES)


def from_pandas(series: Any) -> tuple[Array, Stamps | None, str]:
    """The values over (track, frame), stamps and name of a Series or a one-column DataFrame."""
    if series.ndim == 2:
        if series.shape[1] != 1:
            raise InputError("pass one column of a DataFrame, or a list with one for each track")
        series = series.iloc[:, 0]
    index = series.index
    name = str(index.name or "")
    if index.nlevels > 1 or index.dtype.kind not in "iufmM" or role_of(name) == "track":
        raise InputError(
            "a Series must be indexed by time or frame; pass a list for several tracks"
        )
    label = f"the index {name!r}" if name else "the index"
    values = series.to_numpy()
    if values.dtype == object:  # it may hold pandas' NA
        values = series.to_numpy(na_value=np.nan)
    stamps = _stamps(label, name, "", index)
    return values[None], stamps, "" if series.name is None else str(series.name)


def from_xarray(array: Any) -> tuple[Array, Stamps | None, str]:
    """The values over (track, frame), stamps and name of a DataArray."""
    if array.ndim == 0:
        raise InputError("a series must have a time dimension")
    dimension, name = _time_axis(array)
    for other, size in array.sizes.items():
        if other != dimension and size > 1 and not (numbers_tracks(str(other)) or _unnamed(other)):
            raise InputError(
                f"the series also varies along {other!r}; select one {other}, or rename that "
                "dimension 'track' if it numbers the tracks"
            )
    rows = array.transpose(..., dimension).to_numpy()
    stamps = None
    if name in array.coords:
        units = str(array[name].attrs.get("units", "")).split(" since ")[0]
        label = f"the {name} coordinate"
        stamps = _stamps(label, str(name), units, array[name].variable.to_index())
    for other, along in array.coords.items():
        counter = along.dims == (dimension,) and along.dtype.kind in "iuf"
        if stamps and counter and role_of(str(other)) == "frame":
            stamps = replace(stamps, frames=along.to_numpy().astype(float))
    title = "" if array.name is None else str(array.name)
    return rows.reshape(prod(rows.shape[:-1]), rows.shape[-1]), stamps, title


def _time_axis(array: Any) -> tuple[Any, Any]:
    """The dimension that time runs along, and the name of the best coordinate for it."""
    found = []
    for name in dict.fromkeys([*array.coords, *array.dims]):
        along, bare = array[name], split_units(str(name))[0]
        if along.ndim != 1 or numbers_tracks(str(along.dims[0])):
            continue
        if role_of(bare) in ("time", "frame") or along.dtype.kind in "mM":
            rank = rank_of(bare)
            merit = (name not in array.coords, rank or 0 if along.dtype.kind not in "mM" else 1)
            found.append((merit, along.dims[0], name))
    if found:
        return min(found, key=lambda candidate: candidate[0])[1:]
    rest = [d for d in array.dims if not numbers_tracks(str(d)) and array.sizes[d] > 1]
    if array.ndim > 1 and len(rest) != 1 and not all(map(_unnamed, array.dims)):
        raise InputError(f"which of {array.dims} is time? Rename it 'time' or 'frame'")
    dimension = (rest or array.dims)[-1]
    return dimension, dimension


def _unnamed(dimension: Any) -> bool:
    return bool(re.fullmatch(r"dim_\d+", str(dimension)))


def _stamps(label: str, heading: str, units: str, index: Any) -> Stamps | None:
    times = np.asarray(index.tz_convert(None) if getattr(index, "tz", None) else index)
    if len(times) < 2:
        return None
    if times.dtype.kind in "mM":
        # From the first, since seconds since 1970 are too coarse as floats.
        return Stamps(label, "time", "s", (times - times[0]) / np.timedelta64(1, "s"))
    if times.dtype.kind not in "iuf":
        raise InputError(f"{label} holds neither numbers nor dates; convert it, or drop it")
    name, written_units = split_units(heading)
    role = role_of(name, units := units or written_units)
    if role not in ("time", "frame"):
        role = "time" if times.dtype.kind == "f" else "index"
    return Stamps(label, role, units or "time", times.astype(float))
