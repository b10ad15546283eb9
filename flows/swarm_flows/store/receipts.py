"""A task is done when its receipt exists and every file that the receipt lists is intact."""

import json
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swarm_flows.store.files import checksum, wait_until, write_atomically

BOOKS = ".run"  # the folder, inside a store, of all that is not Zarr
DRAFT_PREFIX = "draft-"


@dataclass(frozen=True)
class Receipts:
    """A key is the stage's name, then the task's place: `bursts-0-12`."""

    store: Path

    @property
    def folder(self) -> Path:
        return self.store / BOOKS / "receipts"

    def sign(self, key: str, files: Iterable[Path] = (), result: Any = None) -> None:
        """Record that the task is done. Call this last."""
        listed = {
            file.relative_to(self.store).as_posix(): zlib.crc32(file.read_bytes()) for file in files
        }
        body = json.dumps({"files": listed, "result": result}).encode()
        write_atomically(self.folder / key, b"%08x\n%s" % (zlib.crc32(body), body))

    def read(self, key: str) -> dict[str, Any] | None:
        try:
            head, _, body = (self.folder / key).read_bytes().partition(b"\n")
        except FileNotFoundError:
            return None
        return json.loads(body) if head == b"%08x" % zlib.crc32(body) else None

    def awaited(self, key: str) -> dict[str, Any]:
        """The receipt of a task that has reported, once all its files are seen here."""
        wait_until(lambda: self.done(key), self.folder / key)
        return self.read(key) or {}

    def done(self, key: str) -> bool:
        receipt = self.read(key)
        return receipt is not None and all(
            checksum(self.store / name) == expected for name, expected in receipt["files"].items()
        )

    def signed(self) -> list[str]:
        """Listed, since a network file system would remember a key that was looked up in vain."""
        return sorted(path.name for path in self.folder.glob("[a-z]*"))


def count_by_stage(keys: Iterable[str]) -> Counter[str]:
    return Counter(map(stage_of, keys))


def stage_of(key: str) -> str:
    return key.partition("-")[0]
