"""Write a store's groups through xarray, with checksums and one writer to a chunk."""

import itertools
import math
import shutil
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from swarm_core.attributes import described
from swarm_core.model import Array
from swarm_flows.store.receipts import Receipts

CODECS = (ZstdCodec(level=1), Crc32cCodec())
ONLY_CHECKSUM = (Crc32cCodec(),)
CHUNK_BYTES = 64_000_000


class Field(NamedTuple):
    dims: tuple[str, ...]
    long_name: str
    units: str = "1"
    dtype: str = "f8"
    compress: bool = True


@dataclass(frozen=True)
class SharedGroup:
    """A group that many tasks fill, each its own chunks. A dimension not in `chunks` is whole."""

    store: Path
    name: str
    fields: Mapping[str, Field]
    sizes: Mapping[str, int]
    chunks: Mapping[str, Mapping[str, int]]  # for each field

    def create(self, coords: Mapping[str, Any], attrs: Mapping[str, Any]) -> None:
        receipts, key = Receipts(self.store), f"layout-{self.name}"
        if receipts.done(key):
            return
        write_group(self.store, self.name, xr.Dataset(coords=coords, attrs=attrs))
        for name, field in self.fields.items():
            zarr.create_array(
                self.store / self.name / name,
                shape=[self.sizes[dim] for dim in field.dims],
                chunks=self._chunk_shape(name),
                dtype=field.dtype,
                compressors=CODECS if field.compress else ONLY_CHECKSUM,
                fill_value=np.nan if field.dtype[0] == "f" else 0,
                dimension_names=field.dims,
                attributes=dict(described(field.long_name, field.units)),
            )
        receipts.sign(key, files_of(self.store, self.name))

    def write(self, arrays: Mapping[str, Array], **region: int | slice) -> list[Path]:
        """Write whole chunks, and return their files. An integer stands for a missing axis."""
        spans = {
            dim: slice(at, at + 1) if isinstance(at, int) else at for dim, at in region.items()
        }
        part, files = {}, []
        for name, values in arrays.items():
            dims = self.fields[name].dims
            added = [axis for axis, dim in enumerate(dims) if isinstance(region.get(dim), int)]
            part[name] = dims, np.expand_dims(values, added)
            extents = [spans.get(dim, slice(0, self.sizes[dim])) for dim in dims]
            indices = [
                range(extent.start // size, math.ceil(extent.stop / size))
                for extent, size in zip(extents, self._chunk_shape(name), strict=True)
            ]
            folder = self.store / self.name / name / "c"
            files += [folder.joinpath(*map(str, index)) for index in itertools.product(*indices)]
        xr.Dataset(part).to_zarr(
            self.store / self.name,
            mode="r+",
            region=spans,
            consolidated=False,
            write_empty_chunks=True,
            zarr_format=3,
        )
        return files

    def read(self, name: str, **region: int | slice) -> Array:
        array = zarr.open_array(self.store / self.name / name, mode="r", zarr_format=3)
        return np.asarray(
            array[tuple(region.get(dim, slice(None)) for dim in self.fields[name].dims)]
        )

    def _chunk_shape(self, name: str) -> tuple[int, ...]:
        return tuple(self.chunks[name].get(dim, self.sizes[dim]) for dim in self.fields[name].dims)


def write_group(store: Path, name: str, dataset: xr.Dataset) -> list[Path]:
    """Write a group that has one writer, in place of what an interrupted one left."""
    shutil.rmtree(store / name, ignore_errors=True)
    encoding: dict[str, dict[str, Any]] = {}
    for key, variable in dataset.variables.items():
        encoding[str(key)] = {"compressors": CODECS}
        if variable.size and variable.ndim:
            rows = max(1, min(len(variable), CHUNK_BYTES * len(variable) // variable.nbytes))
            encoding[str(key)]["chunks"] = (rows, *variable.shape[1:])
    # Zarr has no settled type for text of a fixed length.
    texts = {
        key: by.astype(object) for key, by in dataset.variables.items() if by.dtype.kind == "U"
    }
    dataset.assign(texts).drop_encoding().to_zarr(
        store / name, encoding=encoding, consolidated=False, write_empty_chunks=True, zarr_format=3
    )
    return files_of(store, name)


def files_of(store: Path, name: str) -> list[Path]:
    return [path for path in (store / name).rglob("*") if path.is_file()]


def read_group(store: Path, name: str) -> xr.Dataset:
    return xr.load_dataset(store / name, engine="zarr", consolidated=False, zarr_format=3)


def publish(store: Path) -> None:
    """List the groups in the root, which is where readers look for them."""
    with warnings.catch_warnings():
        # Zarr calls this an extension of its format, and remarks on the folder of receipts.
        warnings.simplefilter("ignore", zarr.errors.ZarrUserWarning)
        zarr.consolidate_metadata(store, zarr_format=3)


def open_store(store: Path) -> xr.DataTree:
    return xr.open_datatree(store, engine="zarr")
