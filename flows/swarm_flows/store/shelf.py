"""Unfinished and reusable work: files of named arrays, each written once under its own name."""

import hashlib
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from swarm_core.arrays import Array
from swarm_flows.store.files import replacing, wait_until

Label = dict[str, Any]  # what a file says about itself, as plain JSON


@dataclass(frozen=True)
class Shelf:
    """No name is ever looked up before it exists, which a network file system would remember."""

    folder: Path

    def within(self, *dependencies: Any) -> "Shelf":
        """For the work that depends on just these, besides what this shelf's does."""
        return Shelf(self.folder / fingerprint(*dependencies))

    def put(self, name: str, label: Label, arrays: Mapping[str, Array] | None = None) -> Label:
        members: dict[str, Any] = {"label": np.array(json.dumps(label).encode()), **(arrays or {})}
        with replacing(self._path(name)) as file:
            np.savez(file, **members)
        return label

    @contextmanager
    def opened(self, name: str) -> Iterator[Mapping[str, Array]]:
        """Of a file that some task has reported. Each array is read when it is asked for."""
        wait_until((path := self._path(name)).exists, path)
        with np.load(path, allow_pickle=False) as arrays:
            yield arrays

    def labels(self) -> dict[str, Label]:
        """Of every file that is whole."""
        labels = {}
        for path in self.folder.glob("[a-z]*.npz"):
            try:
                with np.load(path, allow_pickle=False) as arrays:
                    if not arrays.zip.testzip():
                        labels[path.stem] = json.loads(arrays["label"].item())
            except (zipfile.BadZipFile, EOFError, KeyError, NotImplementedError, ValueError):
                continue  # its work is done again
        return labels

    def drop(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.npz"


def fingerprint(*plain: Any) -> str:
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]
