"""Open a text file, however it is encoded or compressed."""

import bz2
import gzip
import lzma
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from swarm_core.errors import InputError

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# The detector's name for each encoding, and the codec that also drops a byte-order mark. Earlier
# ones are preferred: with more to choose from, a lone µ is read as some other letter.
ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}
HEAD = 1 << 20  # bytes from which the encoding is told
NOT_TEXT = "not UTF-8, UTF-16 or Windows text; save it as CSV UTF-8, .npy or Zarr"


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """The file at `path`, as text with plain line ends."""
    from charset_normalizer import from_bytes

    opener = OPENERS.get(path.suffix.lower(), open)
    try:
        with opener(path, "rb") as file:
            head = file.read(HEAD)
        if len(head) == HEAD:  # end on a whole character
            head = head[: next((i for i in range(HEAD, 0, -2) if head[i - 1] < 128), 0)]
        # A table of numbers looks like noise by the standards of prose, so none are applied.
        matches = from_bytes(head, cp_isolation=list(ENCODINGS), threshold=math.inf)
        fitting = {name for match in matches for name in match.could_be_from_charset}
        codec = next((codec for name, codec in ENCODINGS.items() if name in fitting), None)
        if codec is None:
            raise InputError(NOT_TEXT)
        with opener(path, "rt", encoding=codec) as file:
            yield file
    except UnicodeError:
        raise InputError("the text changes encoding part way; save it as CSV UTF-8") from None
    except (EOFError, zlib.error, lzma.LZMAError):
        raise InputError("the compressed file is cut short or damaged") from None


def plain_stem(path: Path) -> str:
    """The name of the file at `path` without its extensions: "a" for a.csv and for a.csv.gz."""
    return Path(path.stem).stem if path.suffix.lower() in OPENERS else path.stem
