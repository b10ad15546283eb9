"""Progress as events, shown as bars on a terminal and as plain lines anywhere else."""

import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from rich.console import Console
from rich.progress import BarColumn, TaskID, TextColumn
from rich.progress import Progress as RichProgress

from swarm_core.durations import duration_text
from swarm_flows.store.status import Counts
from swarm_flows.terminal import printable

FIRST_PAUSE, LONGEST_PAUSE = 3.0, 60.0  # seconds between lines
RATE_SECONDS = 60  # over which the recent speed is taken


@dataclass
class Pulse:
    """The model's steps, of one replica, as the workers take them."""

    taken: float = 0.0
    left: float | None = None  # unknown until a survey has planned them
    open_ended: bool = False  # whether more may be wanted after those
    _history: deque[tuple[float, float]] = field(default_factory=deque)

    def beat(self, steps: float) -> None:
        now, history = time.monotonic(), self._history
        self.taken += steps
        if not history or now - history[-1][0] > 0.5:
            history.append((now, self.taken))
        while len(history) > 2 and now - history[1][0] > RATE_SECONDS:
            history.popleft()

    def restart(self) -> None:
        """The speed so far says little about what follows."""
        self._history.clear()

    def text(self) -> str:
        text = f"{self.taken:.3g} model steps so far"
        if not self._history:
            return text
        (then, before), (last, _), now = self._history[0], self._history[-1], time.monotonic()
        if now - last > RATE_SECONDS / 2:
            return f"{text}, none for {duration_text(now - last)}"
        if self.left and now - then > 1 and self.taken > before:
            seconds = self.left * (now - then) / (self.taken - before)
            return (
                f"{text}, about {duration_text(seconds)} left" + " at this effort" * self.open_ended
            )
        return text


class Progress:
    """Shows nothing."""

    def note(self, text: str) -> None:
        pass

    def show(self, counts: Counts, pulse: Pulse) -> None:
        """This is called several times a second."""


class Lines(Progress):
    def __init__(self) -> None:
        self._start = self._shown = time.monotonic()
        self._pause = FIRST_PAUSE

    def note(self, text: str) -> None:
        print(
            f"[{time.monotonic() - self._start:6.1f} s] {printable(text)}",
            file=sys.stderr,
            flush=True,
        )

    def show(self, counts: Counts, pulse: Pulse) -> None:
        if (now := time.monotonic()) - self._shown < self._pause:
            return
        self._shown, self._pause = now, min(1.2 * self._pause, LONGEST_PAUSE)
        going = [
            f"{stage} {count['done']} of {count['total']}"
            for stage, count in counts.items()
            if count["done"] < (count["total"] or 0)
        ]
        self.note("; ".join(filter(None, [", ".join(going), pulse.text()])))


class Bars(Progress):
    def __init__(self, bars: RichProgress) -> None:
        self._bars = bars
        self._ids: dict[str, TaskID] = {}

    def note(self, text: str) -> None:
        self._bars.console.print(printable(text), markup=False, highlight=False)

    def show(self, counts: Counts, pulse: Pulse) -> None:
        total = None if pulse.left is None else pulse.taken + pulse.left
        self._bar("steps", pulse.taken, total, pulse.text())
        for stage, count in counts.items():
            if count["total"]:
                self._bar(stage, count["done"], count["total"], "{done}/{total}".format(**count))

    def _bar(self, name: str, done: float, total: float | None, text: str) -> None:
        if name not in self._ids:
            self._ids[name] = self._bars.add_task(name, total=None, text="")
        self._bars.update(self._ids[name], completed=done, total=total, text=text)


@contextmanager
def shown_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield Lines()
        return
    columns = TextColumn("{task.description}"), BarColumn(20), TextColumn("{task.fields[text]}")
    with RichProgress(*columns, console=Console(stderr=True), refresh_per_second=4) as bars:
        yield Bars(bars)
