"""What workers print: keep it, and quote the part that explains a failure."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO

_RECENT_BYTES = 1 << 16
_QUOTED_LINES = 8
_DUMP, _DEATH = "Fatal Python error", " died: "
_FINISH_SECONDS = 2


class LocalLog:
    """Copies the output of local workers to a file, which is made at their first word."""

    def __init__(self, path: Path, notify: Callable[[str], None]) -> None:
        self._path, self._notify = path, notify
        self._recent = b""
        self._announced = False

    def follow(self, output: IO[bytes]) -> None:
        # A copy of the descriptor, since a model's own subprocess may keep the pipe open.
        pipe = os.fdopen(os.dup(output.fileno()), "rb", buffering=0)
        self._thread = threading.Thread(target=self._copy, args=[pipe], daemon=True)
        self._thread.start()

    def finish(self) -> None:
        """Take in the last output of workers that have ended."""
        self._thread.join(_FINISH_SECONDS)

    def last_words(self) -> str:
        return _quote(self._path, self._recent) if self._recent else "They printed nothing."

    def _copy(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := pipe.read(_RECENT_BYTES):
                self._recent = (self._recent + chunk)[-_RECENT_BYTES:]
                news = self._append(chunk)
                if not self._announced:
                    self._announced = True
                    self._notify(news)

    def _append(self, chunk: bytes) -> str:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(chunk)
        except OSError as error:  # the pipe must still be emptied, or the workers would block
            return f"The workers' output cannot be written to {self._path}: {error.strerror}"
        return f"The workers' output is in {self._path}"


def last_words(log: Path) -> str:
    """Of a worker job."""
    try:
        with log.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _RECENT_BYTES, 0))
            recent = file.read()
    except OSError:
        return f"It left no log: can the nodes write to {log.parent}?"
    return _quote(log, recent) if recent.strip() else f"{log} is empty."


def _quote(log: Path, recent: bytes) -> str:
    text = recent.decode(errors="replace")
    _, dump, rest = text.rpartition(_DUMP)
    # faulthandler's dump names the crashing line first. A second death makes it an old one.
    if dump and rest.count(_DEATH) <= 1:
        lines = list(filter(None, (dump + rest).splitlines()))[:_QUOTED_LINES]
    else:
        lines = text.strip().splitlines()[-_QUOTED_LINES:]
    shown = ("".join(c if c.isprintable() else " " for c in line) for line in lines)
    return f"From {log}:" + "".join(f"\n  {line}" for line in shown)
