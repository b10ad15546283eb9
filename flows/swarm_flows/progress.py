"""Progress as events, shown as bars on a terminal and as plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.progress import Progress as RichProgress

SECONDS_BETWEEN_LINES = 10


class Progress:
    """Shows nothing."""

    def note(self, text: str) -> None:
        pass

    def begin(self, stage: str, stored: int, total: int) -> None:
        if stored:
            self.note(f"{stage}: {stored} of {total} tasks already stored")

    def advance(self, stage: str) -> None:
        pass


class Lines(Progress):
    def __init__(self) -> None:
        self._counts: dict[str, list[int]] = {}
        self._start = self._shown = time.monotonic()

    def note(self, text: str) -> None:
        self._shown = time.monotonic()
        print(f"[{self._shown - self._start:6.1f} s] {text}", file=sys.stderr, flush=True)

    def begin(self, stage: str, stored: int, total: int) -> None:
        super().begin(stage, stored, total)
        self._counts[stage] = [stored, total]

    def advance(self, stage: str) -> None:
        self._counts[stage][0] += 1
        done, total = self._counts[stage]
        if done == total or time.monotonic() - self._shown > SECONDS_BETWEEN_LINES:
            self.note(f"{stage}: {done} of {total} tasks done")


class Bars(Progress):
    def __init__(self, bars: RichProgress) -> None:
        self._bars = bars
        self._ids: dict[str, TaskID] = {}

    def note(self, text: str) -> None:
        self._bars.console.print(text, markup=False, highlight=False)

    def begin(self, stage: str, stored: int, total: int) -> None:
        super().begin(stage, stored, total)
        self._ids[stage] = self._bars.add_task(stage, total=total, completed=stored)

    def advance(self, stage: str) -> None:
        self._bars.advance(self._ids[stage])


@contextmanager
def shown_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield Lines()
        return
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    with RichProgress(*columns, console=Console(stderr=True), refresh_per_second=4) as bars:
        yield Bars(bars)
