"""Write a store's groups through xarray, with checksums and one writer to a chunk."""

import itertools
import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from swarm_core.arrays import Array
from swarm_core.attributes import described
from swarm_flows.store.files import naming
from swarm_flows.store.receipts import BOOKS, DRAFT_PREFIX, Receipts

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

    def create(self, coords: Mapping[str, Any], attrs: Mapping[str, Any]) -> str:
        """Unless it is there. Gives the key of its receipt."""
        receipts, key = Receipts(self.store), self._key
        if key in receipts.signed() and receipts.done(key):
            return key
        with _drafted(self.store, self.name) as (draft, files):
            _save(xr.Dataset(coords=coords, attrs=attrs), draft)
            for name, field in self.fields.items():
                zarr.create_array(
                    draft / name,
                    shape=[self.sizes[dim] for dim in field.dims],
                    chunks=self._chunk_shape(name),
                    dtype=field.dtype,
                    compressors=CODECS if field.compress else ONLY_CHECKSUM,
                    fill_value=np.nan if field.dtype[0] == "f" else 0,
                    dimension_names=field.dims,
                    attributes=dict(described(field.long_name, field.units)),
                )
        receipts.sign(key, files)
        return key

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
        Receipts(self.store).awaited(self._key)
        with naming(self.store / self.name):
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

    @property
    def _key(self) -> str:
        return f"layout-{self.name}"

    def _chunk_shape(self, name: str) -> tuple[int, ...]:
        return tuple(self.chunks[name].get(dim, self.sizes[dim]) for dim in self.fields[name].dims)


def write_group(store: Path, name: str, dataset: xr.Dataset) -> list[Path]:
    """Write a whole group, and return its files."""
    with _drafted(store, name) as (draft, files):
        _save(dataset, draft)
    return files


@contextmanager
def _drafted(store: Path, name: str) -> Iterator[tuple[Path, list[Path]]]:
    """A folder whose files then replace the group's one by one, and the list of those.

    So nothing is ever deleted, and a task may safely run twice at the same time.
    """
    files: list[Path] = []
    with naming(store / name), TemporaryDirectory(prefix=DRAFT_PREFIX, dir=store / BOOKS) as folder:
        yield Path(folder), files
        for draft in [path for path in Path(folder).rglob("*") if path.is_file()]:
            files.append(store / name / draft.relative_to(folder))
            files[-1].parent.mkdir(parents=True, exist_ok=True)
            draft.replace(files[-1])


def _save(dataset: xr.Dataset, folder: Path) -> None:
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
        folder, encoding=encoding, consolidated=False, write_empty_chunks=True, zarr_format=3
    )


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
