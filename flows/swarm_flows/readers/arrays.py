"""Arrays seen as tables, and .npy files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swarm_core.errors import InputError
from swarm_flows.readers.table import Column, Floats, ShapeCheck, sorted_codes

REAL = "biuf"  # dtype kinds


class NamedArrays:
    """1-D arrays of one length, by name."""

    def __init__(
        self, arrays: Mapping[str, NDArray[Any]], units: Mapping[str, str] | None = None
    ) -> None:
        self.notes: list[str] = []
        self.columns = [
            Column.headed(i, name, units=(units or {}).get(name, ""), numeric=a.dtype.kind in REAL)
            for i, (name, a) in enumerate(arrays.items())
        ]
        self._values: Any = list(arrays.values())

    def read(
        self, numbers: Sequence[Column], labels: Sequence[Column] = ()
    ) -> dict[Column, NDArray[Any]]:
        result: dict[Column, NDArray[Any]] = {c: as_floats(self._values[c.index]) for c in numbers}
        for column in labels:
            values = self._values[column.index]
            names, codes = np.unique(values, return_inverse=True)
            codes[values != values] = -1  # NaN
            result[column] = sorted_codes(codes, map(str, names))
        return result

    def rows(self) -> list[Floats]:
        raise InputError("the columns are named quantities; drop --layout rows")

    def where(self, row: int) -> str:
        return f"row {row}"


class Matrix(NamedArrays):
    """A 1-D or 2-D array, whose columns have only indices."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = as_matrix(array)
        self.notes = []
        # A longer row can only be a track.
        self.columns = [Column(i) for i in range(min(self.array.shape[1], 100_000))]
        self._values = self.array.T

    def rows(self) -> list[Floats]:
        return list(np.ascontiguousarray(self.array))


def array_table(array: NDArray[Any]) -> NamedArrays:
    if not array.dtype.names:
        return Matrix(array)
    fields = {name: array[name] for name in array.dtype.names}
    if any(field.ndim != 1 for field in fields.values()):
        raise InputError("the records are nested; save a 1-D array with one number a field")
    return NamedArrays(fields)


def as_matrix(array: NDArray[Any]) -> Floats:
    values = array.squeeze() if array.ndim > 2 else array
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(f"the array has shape {array.shape}; save a 1-D or 2-D array of numbers")
    return as_floats(values).reshape(len(values), -1)


def as_floats(values: NDArray[Any]) -> Floats:
    """Float64 values, not copied if they already are. Dates and durations become seconds."""
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "s")
    if values.dtype.kind == "m":
        values = values / np.timedelta64(1, "s")
    if values.dtype.kind not in REAL:
        raise InputError(f"the values are of type {values.dtype}; save real numbers")
    return np.asarray(values, dtype=np.float64)


def is_npy(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def open_npy(path: Path, check: ShapeCheck) -> NDArray[Any]:
    """Memory-mapped, which also rules out pickles; copy-on-write, so the file never changes."""
    try:
        array = np.asarray(np.lib.format.open_memmap(path, mode="c"))
    except (ValueError, TokenError):
        raise InputError(
            "not a whole .npy file of numbers (pickles and .npz are not read); "
            "save one array with numpy.save"
        ) from None
    check(array.shape)
    return array
