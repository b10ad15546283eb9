"""Tasks, and the strands of decisions that give rise to them."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

from swarm_core.diffusion_map.extension import Extension
from swarm_core.models.protocol import Model
from swarm_core.sampling.restriction import Restriction
from swarm_flows.store.groups import read_group
from swarm_flows.store.receipts import Receipts
from swarm_flows.study import MAP, Study

Result = TypeVar("Result")


class Task(NamedTuple):
    """Its `work` stores whatever is large, and returns the rest. It may be run twice."""

    stage: str
    work: Callable[[], Any]
    priority: int = 0


# A strand runs on the driver. It yields a task and is sent the result, or yields other strands,
# which run side by side, and is sent the list of theirs.
Strand: TypeAlias = Generator["Task | Sequence[Strand[Any]]", Any, Result]


class Outcome(NamedTuple):
    """Of a task that writes to the store's groups."""

    files: Iterable[Path] = ()
    result: Any = None  # small, and plain JSON


@dataclass(frozen=True)
class Job:
    """A study and its store: all that a worker needs to know."""

    study: Study
    store: Path

    @property
    def receipts(self) -> Receipts:
        return Receipts(self.store)

    def restriction(self, model: Model) -> Restriction:
        if self.study.variable == MAP:
            return self.machine(model)
        return Restriction.to_observable(model, self.study.variable)

    def machine(self, model: Model) -> Restriction:
        files = (self.receipts.read(MAP) or self.receipts.awaited(MAP))["files"]
        return Restriction.to_map(model, _extension(self.store, tuple(files.values())))


@lru_cache(maxsize=1)
def _extension(store: Path, _checksums: tuple[int, ...]) -> Extension:
    Receipts(store).awaited(MAP)
    return Extension(read_group(store, MAP), components=1)
