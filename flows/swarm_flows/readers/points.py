"""Read points, one a row, for the diffusion map."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from swarm_core.errors import InputError
from swarm_flows.readers.arrays import Matrix, NamedArrays, array_table, as_matrix, is_npy, open_npy
from swarm_flows.readers.table import (
    Column,
    ColumnSource,
    Floats,
    ShapeCheck,
    counts_rows,
    find_column,
    listing,
    reading,
)

OWN_FEATURES = "diffusion_map/features"
_LABELS = ("label", "class", "cluster", "group", "target")

Note = Callable[[str], object]


def read_points(
    path: Path | str,
    *,
    columns: Sequence[str] | None = None,
    note: Note = lambda _: None,
    check: ShapeCheck = lambda _: None,
) -> Floats:
    """An array over (point, feature) from delimited text, .npy or Zarr. NaN is passed through.

    Without `columns`, those that hold text or name, number or time the rows are left out.
    `note` is called with each statement about how the file was understood, and `check` with
    the shape of the data before it is loaded.
    """
    path = Path(path)
    with reading(path), np.errstate(invalid="ignore"):
        table: ColumnSource
        if path.is_dir():
            table, columns = _open_store(path, columns, note, check)
        elif is_npy(path):
            table = array_table(open_npy(path, check))
        else:
            from swarm_flows.readers.text import TextTable  # pandas is slow to import

            table = TextTable(path, check)
        if isinstance(table, Matrix) and not columns:
            return table.array
        points = _features(table, columns, note)
        for statement in table.notes:
            note(statement)
        return points


def _features(table: ColumnSource, wanted: Sequence[str] | None, note: Note) -> Floats:
    if wanted:
        chosen = [find_column(table.columns, name, "--column") for name in wanted]
        if text := [c for c in chosen if not c.numeric]:
            raise InputError(f"column {text[0]} holds text; choose numbers with --column")
        if len(set(chosen)) < len(chosen):
            raise InputError("--column names a column twice; name it once")
    else:
        chosen = [c for c in table.columns if _is_feature(c)]
        if not chosen:
            raise InputError(f"no features among {listing(table.columns)}; choose with --column")
    data = table.read(chosen)
    if not wanted:
        first = data[chosen[0]]
        if len(chosen) > 1 and len(first) >= 10 and counts_rows(first):
            del data[chosen[0]]
        note(f"features {listing(list(data))}")
        if left_out := [c for c in table.columns if c not in data]:
            note(f"left out {listing(left_out)}; --column chooses the features")
    return np.column_stack(list(data.values()))


def _is_feature(column: Column) -> bool:
    return column.numeric and not column.role and column.name.casefold() not in _LABELS


def _open_store(
    path: Path, wanted: Sequence[str] | None, note: Note, check: ShapeCheck
) -> tuple[ColumnSource, Sequence[str] | None]:
    """The store as a table, and the choice of columns that is still to be made in it."""
    from swarm_flows.readers.stores import Store  # zarr and xarray are slow to import

    store, name = Store(path, check), ""
    if store.is_group:
        matrices = [n for n, ndim in store.ndim.items() if ndim == 2]
        own = [n for n in matrices if n in (OWN_FEATURES, "features")]
        if wanted and all(n in store.ndim for n in wanted):
            names, wanted = list(wanted), (wanted if wanted[1:] else None)
        elif len(own or matrices) == 1:
            names = own or matrices
        elif store.ndim and not matrices:
            names = list(store.ndim)
        else:
            raise InputError(f"name the points with --column; there are {listing(store.variables)}")
        if names[1:]:
            arrays = {n: np.asarray(store.load(n)) for n in names}
            if {a.shape for a in arrays.values()} != {(arrays[names[0]].size,)}:
                raise InputError("name one 2-D variable with --column, or 1-D ones of one length")
            return NamedArrays(arrays), wanted
        name = names[0]
        note(f"variable {name!r}")
    array = store.load(name)
    if isinstance(array, np.ndarray):
        return array_table(array), wanted
    if "sample" in array.dims:
        array = array.transpose("sample", ...)
    if wanted and array.ndim == 2 and (labels := array[array.dims[1]].values).dtype.kind in "OTU":
        return NamedArrays(dict(zip(labels, as_matrix(array.values).T, strict=True))), wanted
    return Matrix(array.values), wanted
