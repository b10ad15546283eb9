"""Whole states from every cell, from which bursts are lifted."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.partition import Partition
from swarm_core.models.protocol import State
from swarm_core.sampling import bookkeeping


class Reservoir:
    """For each bin, `size` states drawn by weight from all the walkers that were ever there."""

    def __init__(
        self, partition: Partition, size: int, like: State, cells: int, rng: np.random.Generator
    ) -> None:
        self.partition, self.rng = partition, rng
        self.seen, self.due = np.zeros(partition.size), np.zeros(partition.size)
        self.holder = np.full((partition.size, size), -1, dtype=np.int32)
        self.occupancy = np.zeros((cells, partition.size))
        self.states = {
            name: np.zeros((self.holder.size, *values.shape[1:]), values.dtype)
            for name, values in like.items()
        }

    def offer(self, state: State, q: Array, cell: Array, weight: Array) -> None:
        bins = self.partition.locate(q)
        slots, walkers = bookkeeping.offer(
            bins, cell, weight, self.occupancy, self.seen, self.due, self.holder, self.rng
        )
        for name, kept in self.states.items():
            kept[slots] = state[name].take(walkers, axis=0)
