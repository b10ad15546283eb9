"""The diffusion map's passes over the kernel as Dask tasks, with finished passes kept on disk."""

import hashlib
import uuid
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import dask
import numpy as np
import xarray as xr
from distributed import Client, Future, KilledWorker, as_completed

from swarm_core.diffusion_map.settings import MapSettings
from swarm_core.diffusion_map.solver import solve
from swarm_core.diffusion_map.sweeps import Arrays, Sweep
from swarm_core.errors import SwarmError

Gather = Callable[[list[Future]], Iterable[Future]]

FRUITLESS_ROUNDS = 5
FETCH_SECONDS = 20


def solve_on_cluster(
    points: Any,
    settings: MapSettings,
    client: Client,
    *,
    gather: Gather | None = None,
    checkpoint: Path | None = None,
    on_progress: Callable[[str], None] | None = None,
) -> xr.Dataset:
    """The same arrays as `solve` gives on threads, whatever happens to the workers.

    `gather` yields futures as they finish, and does all the waiting. `checkpoint` is a folder for
    this fit alone, from which a killed fit resumes.
    """
    gather = gather or partial(as_completed, loop=client.loop)

    def operator(sweep: Sweep) -> Arrays:
        path = checkpoint / f"{_fingerprint(sweep)}.npz" if checkpoint else None
        stored = _load(path) if path else None
        if on_progress:
            on_progress(f"{sweep.name} (stored)" if stored else sweep.name)
        result = stored or sweep.combine(_results(sweep, client, gather))
        if path and not stored:
            _save(path, result)
        return result

    return solve(points, settings, operator)


def _results(sweep: Sweep, client: Client, gather: Gather) -> Iterator[Arrays]:
    """Each task's result, in order. Results are fetched at once, as a worker's memory may not last."""
    waiting = set(range(len(sweep.tasks)))
    early: dict[int, Arrays] = {}
    turn = fruitless = 0
    while waiting:
        futures = _submit(sweep, sorted(waiting), client)
        fruitless += 1
        try:
            for future in gather(list(futures)):
                index = futures.pop(future)
                try:
                    early[index] = client.sync(
                        _fetch, future, callback_timeout=FETCH_SECONDS * fruitless or FETCH_SECONDS
                    )
                except (KilledWorker, TimeoutError):
                    continue
                finally:
                    future.release()
                waiting.remove(index)
                fruitless = 0
                while turn in early:
                    yield early.pop(turn)
                    turn += 1
        finally:
            for future in futures:
                future.release()
        if fruitless == FRUITLESS_ROUNDS:
            raise SwarmError(
                f"workers keep dying during the diffusion map's {sweep.name}: "
                "give them more memory or a longer walltime"
            )


async def _fetch(future: Future) -> Arrays:
    result: Arrays = await future
    return result


@dataclass(frozen=True)
class _Input:
    """A task that returns its arrays. Unlike scattered data, the scheduler can run it again."""

    arrays: Arrays

    def __call__(self) -> Arrays:
        return self.arrays


def _submit(sweep: Sweep, indices: list[int], client: Client) -> dict[Future, int]:
    token = uuid.uuid4().hex
    name = sweep.function.__name__
    graph: dict[Any, Any] = {}
    for index in indices:
        inputs = {
            ("kernel_input-" + token, i): (_Input(sweep.inputs[i]),) for i in sweep.tasks[index]
        }
        graph |= inputs | {(f"{name}-{token}", index): (sweep.function, *inputs)}
    keys = [(f"{name}-{token}", index) for index in indices]
    # Each input is in the graph once, and on purpose.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        futures = client.get(graph, keys, sync=False)
    return dict(zip(futures, indices, strict=True))


def _fingerprint(sweep: Sweep) -> str:
    digest = hashlib.sha256(sweep.function.__name__.encode())
    for arrays in sweep.inputs:
        for array in arrays:
            digest.update(f"{array.dtype}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]


def _save(path: Path, arrays: Arrays) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".partial")
    with unfinished.open("wb") as file:
        np.savez(file, *arrays)
    unfinished.replace(path)


def _load(path: Path) -> Arrays | None:
    """None if the pass is missing or damaged: a zip file keeps a checksum of each array."""
    try:
        with np.load(path) as stored:
            return tuple(stored[name] for name in stored.files)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None
