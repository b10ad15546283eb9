"""Files that other nodes write and read: replaced whole, checked, and waited for."""

import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from swarm_core.errors import SwarmError

PATIENCE = 120  # seconds; NFS remembers for up to 60 that a file was not there


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A failed write, as on a full disk, does not say by itself where it was going."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes that name only once it is whole."""
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    with naming(path):
        try:
            with draft.open("wb") as file:
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def checksum(path: Path) -> int | None:
    try:
        return zlib.crc32(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def wait_until(seen: Callable[[], bool], path: Path) -> None:
    """For what another node has reported to have written."""
    deadline, pause = time.monotonic() + PATIENCE, 0.01
    while not seen():
        if time.monotonic() > deadline:
            raise SwarmError(
                f"{path} was written by a worker, but is not seen here after {PATIENCE} s; every "
                "node must have the store at the same path"
            )
        time.sleep(pause := min(2 * pause, 1))
