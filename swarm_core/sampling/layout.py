"""The cells and lags of one point of a study, and the bins that all its points share.

A point's cells do not depend on the other points, so that a sweep can gain values.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.binning import (
    MOST_LEVELS,
    Binning,
    choose_bins,
    choose_cells,
    round_width,
)
from swarm_core.coordinates.levels import ENTRIES_PER_LEVEL, find_levels
from swarm_core.coordinates.partition import Partition
from swarm_core.inference.tallies import lag_ladder
from swarm_core.sampling.effort import Effort, batch_size, kept_states
from swarm_core.sampling.rungs import BURST_RUNGS, nearest
from swarm_core.sampling.survey import Plan, Unsettled

FEWEST_CELLS, MOST_CELLS = 50, 160  # over the extent
CELLS_A_SPREAD = 2
FEWEST_BURSTS = 32  # for each cell and population, unless a whole bin has fewer


@dataclass(frozen=True)
class Layout:
    binning: Binning
    lags: tuple[int, ...]
    bursts: int  # for each cell and population, before any growth
    kept: int  # states for each cell and population
    batch: int  # bursts that are run at once

    def burst_cost(self, bursts: int) -> float:
        """The steps of one replica that so many from each cell take, at most."""
        return float(bursts * self.binning.cells.size * self.lags[-1])


def lay_out(
    plan: Plan | Unsettled, effort: Effort, state_bytes: int, bins: Partition | None = None
) -> Layout:
    """On the point's own bins, unless others are given."""
    bins = bins or shared_bins([plan], effort)
    settled = plan if isinstance(plan, Plan) else None
    extent, periodic = plan.extent, bool(settled and settled.period)
    if not (effort.range or periodic):
        edges = np.array(bins.axis.edges)
        extent = edges[0], edges[-1]
    length = extent[1] - extent[0]
    spreads = length / settled.spread if settled else 0
    count = np.clip(CELLS_A_SPREAD * spreads, FEWEST_CELLS, MOST_CELLS)
    levels = _shared_levels([settled] if settled else [])
    cells = choose_cells(bins, extent, lambda q: count / length * q.clip(*extent), levels, periodic)
    binning = Binning(bins, cells)
    each_bin = effort.bursts_per_population(len(binning.q))
    shared = each_bin * len(binning.q) / max((binning.bin_of_cell >= 0).sum(), len(binning.q))
    return Layout(
        binning,
        tuple(effort.lags or _lags(settled)),
        nearest(BURST_RUNGS, max(shared, min(each_bin, FEWEST_BURSTS))),
        kept_states(cells.size, settled.walkers if settled else 0, state_bytes),
        batch_size(state_bytes),
    )


def shared_bins(plans: Sequence[Plan | Unsettled], effort: Effort) -> Partition:
    """Automatic ones are made of whole bins of each point's own."""
    settled = [plan for plan in plans if isinstance(plan, Plan)]
    circles = [plan for plan in settled if plan.period]
    extents = np.array([plan.extent for plan in circles[:1] or settled or plans])
    span = effort.range or (float(extents.min()), float(extents.max()))
    exact, levels = bool(effort.range or circles), _shared_levels(settled)
    if exact or effort.bins or levels is not None:
        return choose_bins(span, exact=exact, bins=effort.bins, levels=levels)
    width, *own = (round_width((high - low) / 60) for low, high in (span, *extents))
    misfit = np.isclose(width / np.array(own), 2.5).any()
    return choose_bins(span, width=2 * width if misfit else width)


def _lags(plan: Plan | None) -> list[int]:
    """Up to 200 steps: fewer where q has forgotten by then, more where it has hardly moved."""
    memory = plan.memory if plan else 1
    lasting = math.inf if plan and plan.wells > 1 else 8 * memory
    return lag_ladder(max(min(lasting, 200), 20, memory / 4))


def _shared_levels(plans: Sequence[Plan]) -> Array | None:
    if not plans or not all(plan.levels for plan in plans):
        return None
    every = np.concatenate([plan.levels or () for plan in plans])
    levels = find_levels(every.repeat(ENTRIES_PER_LEVEL))
    return levels if levels is not None and len(levels) <= MOST_LEVELS else None
