"""The bins, cells, lags and bursts that all the points of a study share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.binning import MOST_LEVELS, Binning, choose_bins, choose_cells
from swarm_core.coordinates.levels import ENTRIES_PER_LEVEL, find_levels
from swarm_core.sampling.bursts import choose_lags
from swarm_core.sampling.effort import Effort
from swarm_core.sampling.survey import Plan, Unsettled

FEWEST_CELLS, MOST_CELLS = 50, 160  # over the extent
CELLS_A_SPREAD = 2
FEWEST_BURSTS = 32  # for each cell and population, unless a whole bin has fewer


@dataclass(frozen=True)
class Layout:
    binning: Binning
    lags: tuple[int, ...]
    bursts: int  # for each cell and population
    kept: int  # states for each cell and population


def lay_out(plans: Sequence[Plan | Unsettled], effort: Effort, state_bytes: int) -> Layout:
    settled = [plan for plan in plans if isinstance(plan, Plan)]
    circles = [plan for plan in settled if plan.period]
    extents = np.array([plan.extent for plan in circles[:1] or settled or plans])
    extent = float(extents.min()), float(extents.max())
    levels = _shared_levels(settled)
    bins = choose_bins(
        effort.range or extent, exact=bool(effort.range or circles), bins=effort.bins, levels=levels
    )
    if not (effort.range or circles):
        extent = bins.axis.edges[0], bins.axis.edges[-1]
    length, spread = extent[1] - extent[0], min((by.spread for by in settled), default=math.inf)
    count = np.clip(CELLS_A_SPREAD * length / spread, FEWEST_CELLS, MOST_CELLS)
    cells = choose_cells(
        bins, extent, lambda q: count / length * q.clip(*extent), levels, bool(circles)
    )
    binning = Binning(bins, cells)
    lags = effort.lags or choose_lags(max((plan.memory for plan in settled), default=1))
    each_bin = effort.bursts_per_population(len(binning.q))
    shared = each_bin * len(binning.q) / max((binning.bin_of_cell >= 0).sum(), len(binning.q))
    bursts = max(math.ceil(shared), min(each_bin, FEWEST_BURSTS))
    return Layout(binning, tuple(lags), bursts, effort.kept(cells.size, bursts, state_bytes))


def _shared_levels(plans: Sequence[Plan]) -> Array | None:
    if not plans or not all(plan.levels for plan in plans):
        return None
    every = np.concatenate([plan.levels or () for plan in plans])
    levels = find_levels(every.repeat(ENTRIES_PER_LEVEL))
    return levels if levels is not None and len(levels) <= MOST_LEVELS else None
