"""Users' Zarr stores: a plain array, or a group with or without dimension names."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import xarray as xr
import zarr
from numpy.typing import NDArray

from swarm_core.errors import InputError
from swarm_flows.readers.arrays import REAL, NamedArrays
from swarm_flows.readers.table import Column, ShapeCheck


class Store:
    def __init__(self, path: Path, check: ShapeCheck) -> None:
        self.path, self._check = path.resolve(), check
        with _plain_errors():
            node = _open(self.path)
            self.is_group = isinstance(node, zarr.Group)
            self._arrays = _arrays(node, None) if self.is_group else {"": node}
        data = {
            name: array
            for name, array in self._arrays.items()
            if array.ndim and array.dtype.kind in REAL and (Path(name).name,) != _dims(array)
        }
        self.variables = [Column.headed(i, name) for i, name in enumerate(data)]
        self.ndim = {name: array.ndim for name, array in data.items()}

    def load(self, name: str = "") -> xr.DataArray | NDArray[Any]:
        """An array; with dimension names, its 1-D neighbours come along as coordinates."""
        array, path = self._arrays[name], self.path / name
        self._check(array.shape)
        if (needed := 8 * array.size) > psutil.virtual_memory().total / 2:
            raise InputError(f"{needed / 1e9:,.1f} GB is over half the memory; save a part of it")
        with _plain_errors():
            if not _dims(array):
                return np.asarray(array[...])
            if not any((path.parent / marker).exists() for marker in ("zarr.json", ".zgroup")):
                return xr.DataArray(array[...], dims=_dims(array), attrs=dict(array.attrs))
            neighbours = _arrays(_open(path.parent), 0)
            group = xr.open_zarr(
                path.parent,
                consolidated=False,
                chunks=None,
                decode_times=False,
                decode_timedelta=False,
                drop_variables=[n for n, a in neighbours.items() if a.ndim != 1 and n != path.name],
            )
            others = [n for n in group.data_vars if n != path.name]
            variable: xr.DataArray = group.set_coords(others)[path.name].load()
            return variable


def units_of(variable: xr.DataArray) -> str:
    return str(variable.attrs.get("units", "")).split(" since ")[0]


def along(variable: xr.DataArray, dims: list[Any]) -> NamedArrays:
    """The variable and its coordinates, as far as they lie along one of `dims`, as a table."""
    everything = {variable.name or "value": variable, **variable.coords}
    arrays = {str(n): a for n, a in everything.items() if a.ndim == 1 and a.dims[0] in dims}
    units = {name: units_of(array) for name, array in arrays.items()}
    return NamedArrays({name: array.values for name, array in arrays.items()}, units)


def _open(path: Path) -> Any:
    if not any((path / marker).exists() for marker in ("zarr.json", ".zgroup", ".zarray")):
        raise InputError("a folder but no Zarr store; name the files in it")
    try:
        return _no_pickles(zarr.open_array(path, mode="r"))
    except (zarr.errors.NodeTypeValidationError, FileNotFoundError):
        return zarr.open_group(path, mode="r", use_consolidated=False)


def _arrays(group: Any, depth: int | None) -> dict[str, Any]:
    members = dict(group.members(max_depth=depth))
    return {n: _no_pickles(members[n]) for n in sorted(members) if hasattr(members[n], "dtype")}


def _no_pickles(array: Any) -> Any:
    if any(getattr(c, "codec_id", "") == "pickle" for c in (*array.filters, *array.compressors)):
        raise InputError("holds pickles, which are never read; save plain numbers")
    return array


def _dims(array: Any) -> tuple[str, ...]:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    return tuple(names) if names and all(names) else ()


@contextmanager
def _plain_errors() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about stray files and other writers' choices
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # each codec has error types of its own
            cause = str(error).partition("\n")[0][:200]
            raise InputError(f"the store cannot be read ({cause}); save it again") from None
