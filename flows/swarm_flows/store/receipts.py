"""A task is done when its receipt exists and every file that the receipt lists is intact."""

import json
import uuid
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
            checksum, _, body = (self.folder / key).read_bytes().partition(b"\n")
        except FileNotFoundError:
            return None
        return json.loads(body) if checksum == b"%08x" % zlib.crc32(body) else None

    def result(self, key: str) -> Any:
        return (self.read(key) or {})["result"]

    def done(self, key: str) -> bool:
        receipt = self.read(key)
        return receipt is not None and all(
            _checksum(self.store / name) == checksum for name, checksum in receipt["files"].items()
        )

    def signed(self) -> list[str]:
        return sorted(path.name for path in self.folder.glob("[a-z]*"))


def count_by_stage(keys: Iterable[str]) -> Counter[str]:
    return Counter(map(stage_of, keys))


def stage_of(key: str) -> str:
    return key.partition("-")[0]


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    draft.write_bytes(content)
    draft.replace(path)


def _checksum(path: Path) -> int | None:
    try:
        return zlib.crc32(path.read_bytes())
    except FileNotFoundError:
        return None
