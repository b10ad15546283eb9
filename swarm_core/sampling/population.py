"""A weighted population of walkers that resampling keeps spread along q."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from swarm_core.arrays import Array
from swarm_core.dynamics.markov import quasi_stationary
from swarm_core.errors import SwarmError
from swarm_core.grid import Grid
from swarm_core.models.protocol import State, take
from swarm_core.sampling import bookkeeping
from swarm_core.sampling.effort import Passage
from swarm_core.sampling.restriction import Restriction

Watcher = Callable[[State, Array, Array, Array], None]


@dataclass(frozen=True)
class Cells:
    """Runs of neighbouring sites. A walker outside the first and last cut has escaped."""

    sites: Grid
    cuts: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.cuts) - 1

    @property
    def walls(self) -> tuple[float, float]:
        edges = self.sites.edges
        return float(edges[self.cuts[0] - 1]), float(edges[self.cuts[-1] - 1])

    def of_site(self) -> Array:
        """The cell of each site, or -1. The last entry, an overflow site, serves NaN too."""
        cell = np.searchsorted(self.cuts, np.arange(self.sites.bins + 2), side="right") - 1
        return np.where(cell < len(self), cell, -1).astype(np.int32)


class Population:
    """With a `passage`, each cell is split in two by the range that its walkers last visited."""

    def __init__(
        self,
        restriction: Restriction,
        cells: Cells,
        state: State,
        weight: Array,
        walkers: int,
        passage: Passage | None,
        rng: np.random.Generator,
    ) -> None:
        self.restriction, self.sites, self.walkers, self.rng = (
            restriction,
            cells.sites,
            walkers,
            rng,
        )
        self.ranges = None if passage is None else np.array(passage, dtype=float)
        labels = 1 if passage is None else 2
        self.cell_of_site = cells.of_site() * np.int32(labels)
        self.cell_of_site[self.cell_of_site < 0] = -1
        self.wanted = np.ones(len(cells) * labels, dtype=bool)
        self.model_steps = 0
        self.reset()

        q = restriction.value(state)
        self.state, self.weight = state, weight
        self.cell = self.cell_of_site[self.sites.locate(q)]
        if self.ranges is not None:
            distance = np.abs(q[:, None] - q[:, None].clip(*self.ranges.T))
            self.cell += (self.cell >= 0) & (distance[:, 1] < distance[:, 0])
        self._resample()

    def reset(self) -> None:
        """Start the tallies afresh."""
        size = len(self.wanted)
        self.flux = np.zeros((size, size + 1))
        self.dwell, self.arrivals = np.zeros((size, 2)), np.zeros((size, 2))

    def run(self, rounds: int, interval: int, watch: Watcher | None = None) -> None:
        """Resample after every `interval` steps. `watch` sees (state, q, cell, weight) first."""
        at = np.array([interval]) if self.ranges is None else np.arange(1, interval + 1)
        for _ in range(rounds):
            self.state, trace = self.restriction.trace(self.state, at, self.rng)
            self.model_steps += interval * len(self.cell)
            if self.ranges is None:
                label = np.zeros(len(self.cell), np.int32)
            else:
                label = bookkeeping.follow_labels(
                    trace, self.ranges, self.cell, self.weight, self.dwell, self.arrivals
                )
            site = self.sites.locate(trace[-1])
            bookkeeping.move(site, self.cell_of_site, label, self.cell, self.weight, self.flux)
            if watch:
                watch(self.state, trace[-1], self.cell, self.weight)
            self._resample()

    def reweight(self) -> Array:
        """Give each cell the share that the fluxes imply, which may take ages to flow there.

        Returns those shares. The fluxes are kept at half weight, to steady the next solve.
        """
        share, held = quasi_stationary(self.flux), self.flux.sum(axis=1)
        solved = np.flatnonzero((share > 0) & (held > 0))
        if len(solved) and np.isfinite(share).all():
            change = np.log(share[solved] / held[solved] * held.sum()).clip(-60, 60)
            # A cell that the fluxes have not yet joined to the rest changes with its neighbours.
            factor = np.exp(np.interp(np.arange(len(share)), solved, change))
            self.weight *= factor[self.cell]
            self.flux *= 0.5 * factor[:, None] / self.weight.sum()
            self.weight /= self.weight.sum()
        return share

    def _resample(self) -> None:
        parent, self.cell, self.weight = bookkeeping.resample(
            self.cell, self.weight, self.wanted, self.walkers, self.rng.random(len(self.wanted))
        )
        if not len(parent):
            raise SwarmError(f"every walker left the range of {self.restriction.name} for good")
        self.state = take(self.state, parent)
