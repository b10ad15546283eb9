"""Run a long task in segments, each of which stores where it got to."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from swarm_core.arrays import Array
from swarm_core.sampling.pausing import Bookmarks, Paused
from swarm_flows.stages.tasks import Strand, Task
from swarm_flows.store.shelf import Label, Shelf

SHORTEST_SEGMENT, LONGEST_SEGMENT = 1.5, 15.0  # seconds
SAVED_BYTES_A_SECOND = 10_000_000  # large states get longer segments, to repay their saving


def seconds_to_save(saved: dict[str, Array]) -> float:
    """The shortest segment that is worth saving this much."""
    return sum(values.nbytes for values in saved.values()) / SAVED_BYTES_A_SECOND


def in_segments(task: Task, name: str, shelf: Shelf, labels: dict[str, Label]) -> Strand[Any]:
    """The task's result. `labels` are those of the shelf, and are kept up to date."""
    while True:
        stored = [label for label in labels.values() if label.get("paused") == name]
        last = max(stored, key=lambda label: label["segments"], default=None)
        result, label = yield task._replace(work=partial(_segment, task.work, name, shelf, last))
        for earlier in map(_file, stored):
            del labels[earlier]
            shelf.drop(earlier)
        if not label:
            return result
        labels[_file(label)] = label


def _file(label: Label) -> str:
    return f"paused-{label['paused']}-{label['segments']}"


def _segment(
    work: Callable[[], Any], name: str, shelf: Shelf, last: Label | None
) -> tuple[Any, Label | None]:
    start, saved = time.monotonic(), {}
    if last:
        with shelf.opened(_file(last)) as arrays:
            saved = dict(arrays)
        del saved["label"]
    deadline = time.monotonic() + max(LONGEST_SEGMENT, seconds_to_save(saved))
    bookmarks = Bookmarks(saved, lambda: time.monotonic() > deadline)
    try:
        with bookmarks.in_use():
            return work(), None
    except Paused:
        last = last or {"segments": 0, "seconds": 0.0}
        seconds = last["seconds"] + time.monotonic() - start
        label = {"paused": name, "segments": last["segments"] + 1, "seconds": seconds}
        return None, shelf.put(_file(label), label, bookmarks.saved)
