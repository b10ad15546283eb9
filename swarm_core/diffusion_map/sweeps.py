"""Passes over the kernel, cut into tasks that threads or a cluster can run.

The cut depends on the number of points alone and results are summed in the tasks' order, so no
bit of the answer depends on who ran what, or when.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from swarm_core.arrays import Array
from swarm_core.diffusion_map.tiles import TILE, Tiles, multiply_both_ways, multiply_within
from swarm_core.machine import usable_cores

MAX_GROUPS = 32  # so a pass has at most 528 tasks

Arrays = tuple[Array, ...]


@dataclass(frozen=True)
class Sweep:
    """Task t is ``function(*(inputs[i] for i in tasks[t]))``; `combine` takes them in order."""

    name: str
    function: Callable[..., Arrays]
    inputs: list[Arrays]
    tasks: list[tuple[int, ...]]
    combine: Callable[[Iterable[Arrays]], Arrays]


Operator = Callable[[Sweep], Arrays]


@dataclass(frozen=True)
class Threads:
    """The operator that runs in this process, by default on every core that it may use."""

    count: int | None = None

    def __call__(self, sweep: Sweep) -> Arrays:
        return sweep.combine(
            self.map(lambda task: sweep.function(*(sweep.inputs[i] for i in task)), sweep.tasks)
        )

    def map(self, function: Callable[[Any], Any], items: list[Any]) -> Iterator[Any]:
        count = min(self.count or usable_cores(), len(items))
        if count <= 1:
            yield from map(function, items)
        else:
            with ThreadPoolExecutor(count) as pool:
                yield from pool.map(function, items)


def groups(n_points: int) -> list[slice]:
    """Runs of whole tiles. Their number grows as √n: tasks get both more and longer."""
    count = int(np.clip(round(np.sqrt(n_points) / 32), 1, MAX_GROUPS))
    edges = TILE * np.linspace(0, -(-n_points // TILE), count + 1).round().astype(int)
    return [slice(start, stop) for start, stop in pairwise(edges)]


def kernel_product(operator: Operator, points: Array, vectors: Array, name: str) -> Array:
    """K @ vectors, with one task for each block of K's upper triangle."""
    parts = groups(len(points))
    tasks: list[tuple[int, ...]] = [*combinations(range(len(parts)), 2)]
    tasks += [(i,) for i in range(len(parts))]  # half as long, so they go last

    def combine(results: Iterable[Arrays]) -> Arrays:
        total = np.zeros(vectors.shape)
        for result, task in zip(results, tasks, strict=True):
            for i, product in zip(task, result, strict=True):
                total[parts[i]] += product
        return (total,)

    inputs: list[Arrays] = [(points[p], vectors[p].astype(points.dtype, order="C")) for p in parts]
    return operator(Sweep(name, kernel_block, inputs, tasks, combine))[0]


def kernel_block(rows: Arrays, columns: Arrays | None = None) -> Arrays:
    """One block of K times its vectors, and its mirror image if it is off the diagonal."""
    points, vectors = rows
    products: Arrays
    if columns is None:
        products = (multiply_within(Tiles.of(points), vectors),)
    else:
        products = multiply_both_ways(Tiles.of(points), vectors, Tiles.of(columns[0]), columns[1])
    return tuple(product.astype(points.dtype, order="C") for product in products)


_controller = cache(ThreadpoolController)
_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS rounds differently on more threads. The limit is process-wide: the last out lifts it."""
    global _blas_users
    with _blas_lock:
        if _blas_users == 0:
            _blas_limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _blas_limit.close()
