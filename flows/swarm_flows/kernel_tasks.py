"""The diffusion map's passes over the kernel as Dask tasks, with finished passes kept on disk."""

import hashlib
import io
import uuid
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

Gather = Callable[[list[Future[Any]]], Iterable[Future[Any]]]

FRUITLESS_ROUNDS = 5
FETCH_SECONDS = 15
DIGEST_BYTES = 32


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
        path = checkpoint / f"{_fingerprint(sweep)}.pass" if checkpoint else None
        stored = _load(path) if path else None
        if on_progress:
            on_progress(f"{sweep.name} (stored)" if stored else sweep.name)
        result = stored or sweep.combine(_results(sweep, client, gather))
        if path and not stored:
            _save(path, result)
        return result

    return solve(points, settings, operator)


def _results(sweep: Sweep, client: Client, gather: Gather) -> Iterator[Arrays]:
    """Each task's result, in order. Tasks lost with their workers are sent again."""
    early: dict[int, Arrays] = {}
    turn = fruitless = 0
    while waiting := [i for i in range(turn, len(sweep.tasks)) if i not in early]:
        if fruitless == FRUITLESS_ROUNDS:
            raise SwarmError(
                f"workers keep dying during the diffusion map's {sweep.name}: "
                "give them more memory or a longer walltime"
            )
        fruitless += 1
        for index, result in _attempt(sweep, waiting, client, gather):
            early[index], fruitless = result, 0
            while turn in early:
                yield early.pop(turn)
                turn += 1


def _attempt(
    sweep: Sweep, indices: list[int], client: Client, gather: Gather
) -> Iterator[tuple[int, Arrays]]:
    """Results as they come. Each is fetched at once, as its worker may not last."""
    futures = _submit(sweep, indices, client)
    try:
        for future in gather(list(futures)):
            try:
                result = client.sync(_fetch, future, callback_timeout=FETCH_SECONDS)
            except KilledWorker:
                continue
            except TimeoutError:  # its worker has just gone: wait for another through `gather`
                return
            future.release()
            yield futures.pop(future), result
    finally:
        for future in futures:
            future.release()


async def _fetch(future: Future[Any]) -> Arrays:
    result: Arrays = await future
    return result


@dataclass(frozen=True)
class _Input:
    """A task that returns its arrays. Unlike scattered data, the scheduler can run it again."""

    arrays: Arrays

    def __call__(self) -> Arrays:
        return self.arrays


def _submit(sweep: Sweep, indices: list[int], client: Client) -> dict[Future[Any], int]:
    token = uuid.uuid4().hex
    # Each input is in the graph once, and on purpose.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        inputs = {
            i: client.submit(_Input(sweep.inputs[i]), key=(f"kernel_input-{token}", i))
            for i in sorted({i for index in indices for i in sweep.tasks[index]})
        }
    return {
        client.submit(
            sweep.function,
            *(inputs[i] for i in sweep.tasks[index]),
            key=(f"{sweep.function.__name__}-{token}", index),
            priority=-index,  # results that come in order need not be held
        ): index
        for index in indices
    }


def _fingerprint(sweep: Sweep) -> str:
    digest = hashlib.sha256(sweep.function.__name__.encode())
    for arrays in sweep.inputs:
        for array in arrays:
            digest.update(f"{array.dtype}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]


def _save(path: Path, arrays: Arrays) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    content = io.BytesIO()
    np.savez(content, *arrays)
    unfinished = path.with_suffix(".partial")
    unfinished.write_bytes(hashlib.sha256(content.getbuffer()).digest() + content.getbuffer())
    unfinished.replace(path)


def _load(path: Path) -> Arrays | None:
    """None if the pass is missing or damaged."""
    if not path.exists():
        return None
    with path.open("rb") as file:
        digest, content = file.read(DIGEST_BYTES), file.read()
    if hashlib.sha256(content).digest() != digest:
        return None
    with np.load(io.BytesIO(content)) as stored:
        return tuple(stored[name] for name in stored.files)
