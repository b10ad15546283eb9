"""Choose, from the terrain, the cells and the resampling interval of the weighted ensembles."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.levels import ENTRIES_PER_LEVEL, find_levels
from swarm_core.limits import MOST_CELLS
from swarm_core.models.trial import state_layout
from swarm_core.sampling.angles import origin_of
from swarm_core.sampling.cells import Cells
from swarm_core.sampling.effort import Effort
from swarm_core.sampling.escape import Findings
from swarm_core.sampling.exploring import DEEPEST, Terrain, filled_in
from swarm_core.sampling.restriction import Restriction
from swarm_core.sampling.rungs import STEP_RUNGS, nearest
from swarm_core.sampling.settling import Settled
from swarm_core.sampling.wells import bottoms, narrowest_well

WELL_DEPTH = 8.0  # wells this shallow are always covered, to get the probability outside a range
RESOLVED_DEPTH = 5.0  # a narrow dip any higher is as likely to be noise as a well
WIDEST = 50  # spreads; an automatic extent follows tails no further, so that bins resolve the core
MOST_TRIMMED = 4e-3  # the probability that this may leave beyond each end
CELL_RISE, CELL_SITES = 1.2, 3
LEAST_RESAMPLINGS = 80
STEPS_PER_POPULATION = 12_000_000
MOST_LEVELS = 512
MILESTONE_GAP = 3  # spreads
HIGH_BARRIER = 4.0  # kT
SMOOTHING_LOOKS = 12


@dataclass(frozen=True)
class Plan(Findings):
    """How to sample a q that settles. Times are in steps."""

    extent: tuple[float, float]  # what the populations keep filled; one period of an angle
    period: float | None
    levels: tuple[float, ...] | None  # the values of a discrete q within the extent
    wells: int
    spread: float  # the standard deviation within the narrowest well that matters
    memory: float  # for how long q remembers where in its well it was
    home: tuple[float, float]  # where plain runs stay
    last_leg: int  # of the pilot
    transient: tuple[float, float] | None  # open-ended; the stationary weight here is unknown
    absorbing: tuple[float, ...]
    walls: tuple[float, float]  # the points of no return, or NO_WALLS
    cells: Cells
    goals: tuple[int, ...]  # the cells that warming up must reach
    plain_runs: int
    burn_in: int
    walkers: int
    interval: int
    looks: int  # in each interval; resampling goes by their mean, to see through a fast part of q
    steps: int  # to tally, unless the user says otherwise

    def restricted(self, restriction: Restriction) -> Restriction:
        """With NaN for every lost replica, and an angle within the extent."""
        return replace(
            restriction.with_period(self.period),
            absorbing=self.absorbing,
            walls=self.walls,
            origin=self.extent[0] if self.period else None,
        )


def make_plan(restriction: Restriction, settled: Settled, terrain: Terrain, effort: Effort) -> Plan:
    """Nothing here depends on the settings that can be raised later, such as `steps`."""
    state_bytes = state_layout(restriction.model).itemsize
    steps = nearest(STEP_RUNGS, max(7 * settled.memory, 2_000))
    ample = max(2 * STEPS_PER_POPULATION // steps, 1_024)
    walkers = effort.walkers or min(ample, effort.most_walkers(state_bytes))
    period, sites = restriction.quantity.period, terrain.sites
    transient = settled.transient
    lingering = (transient.furthest,) if transient else ()
    wells, spread = _wells(terrain)
    wells = _with_shelves(terrain, wells, MILESTONE_GAP * settled.finest)

    first, last = (0, len(sites) - 1) if period else _cover(terrain, effort, lingering)
    if not (period or effort.range or transient):
        first, last = _trimmed(terrain, first, last, WIDEST * max(spread, settled.spread))
    labels = 1 if effort.passage is None else 2
    remembered = wells[:0] if _labelled_by_passage(terrain, settled, wells, effort) else wells
    per_cell = walkers / 2 / (labels**0.5 * (len(_cells(terrain, first, last, remembered)) + 1))
    climbable = _climbable(terrain, walkers, per_cell)
    inner = _foot(terrain, first, last, 0), _foot(terrain, first, last, 1)
    needed = slice(first, last + 1)
    if not (period or effort.range or transient):
        # The steeper outer wall is followed only as far as the interval for the rest allows.
        left_is_steeper = inner[0] - first < last - inner[1]
        needed = slice(inner[0], last + 1) if left_is_steeper else slice(first, inner[1] + 1)
    workable = np.logical_and.accumulate(climbable[:, needed].all(axis=1))
    workable &= terrain.intervals <= max(steps / LEAST_RESAMPLINGS, 1)
    choice = max(int(workable.sum()) - 1, 0)
    looks = 1
    if _highest_barrier(terrain, wells) > HIGH_BARRIER and not (effort.range or transient):
        # Rare crossings set the wells' weights, and matter more than following the outer walls.
        choice = max(choice, int(np.searchsorted(terrain.intervals, settled.patience, "right")) - 1)
        needed = slice(inner[0], inner[1] + 1) if not period else needed
        if settled.patience > max(settled.memory / 20, 1) and not restriction.coordinate.learned:
            looks = SMOOTHING_LOOKS
    while first < needed.start and not climbable[choice, first : needed.start].all():
        first += 1
    while last >= needed.stop and not climbable[choice, needed.stop : last + 1].all():
        last -= 1

    if period:
        origin = origin_of(terrain.seen, period)
        extent, inner = (origin, origin + period), (first, last)
    else:
        seen = *terrain.seen, *lingering
        low, high = sites.bounds[[first, last + 1]].clip(min(seen), max(seen)).tolist()
        extent = low, high
    cells = _cells(terrain, first, last, remembered)
    between = np.arange(inner[0], inner[1] + 1)
    goals = cells.partition.locate(
        sites.partition.centres[between[terrain.energy[between] < DEEPEST]]
    )
    return Plan(
        extent=extent,
        period=period,
        levels=_levels(terrain.levels, extent, period),
        wells=len(_cells(terrain, first, last, wells).wells),
        spread=spread,
        memory=settled.memory,
        home=settled.home,
        last_leg=settled.last_leg,
        transient=transient.span if transient else None,
        absorbing=restriction.absorbing,
        walls=terrain.walls,
        cells=cells,
        goals=tuple(np.flatnonzero(np.isin(cells.stretch, goals)).tolist()),
        plain_runs=effort.plain_runs(state_bytes),
        burn_in=settled.burn_in,
        walkers=walkers,
        interval=effort.interval or int(terrain.intervals[choice]),
        looks=looks,
        steps=steps,
    )


def _wells(terrain: Terrain) -> tuple[Array, float]:
    """The site at the bottom of each well, and the spread of the narrowest that matters."""
    q, energy = terrain.sites.partition.centres, terrain.energy
    order = np.flatnonzero(np.isfinite(energy) & np.isfinite(q))
    if period := terrain.sites.partition.axis.period:
        # Cut the circle where no well is.
        order = np.roll(order, -energy[order].argmax())
        q = (q - q[order[0]]) % period
    spread = narrowest_well(q[order], terrain.widths[order], energy[order], RESOLVED_DEPTH)
    wells = np.sort(order[bottoms(energy[order], DEEPEST)])
    # Walkers slide out of a dip that is only noise.
    return wells[terrain.descent[-1, wells] < 1], spread


def _labelled_by_passage(terrain: Terrain, settled: Settled, wells: Array, effort: Effort) -> bool:
    """Whether the range that a walker last visited tells its well, so that one label will do.

    A second would thin out the walkers. A fast part of q can reach a range falsely.
    """
    if not effort.passage or len(wells) != 2 or terrain.sites.periodic or settled.patience > 1:
        return False
    spans = zip(sorted(effort.passage), terrain.sites.partition.centres[wells], strict=True)
    return all(low <= bottom <= high for (low, high), bottom in spans)


def _with_shelves(terrain: Terrain, wells: Array, gap: float) -> Array:
    """Add places where walkers linger though no barrier holds them, at least `gap` apart."""
    partition, energy = terrain.sites.partition, terrain.energy
    level = (energy < energy.min() + WELL_DEPTH) & (terrain.descent[-1] < 0.3)
    sites = np.flatnonzero(level & np.isfinite(partition.centres))
    for site in sites[np.argsort(energy[sites])]:
        above = int(np.searchsorted(wells, site))
        between = len(wells) > 1 and (terrain.sites.periodic or 0 < above < len(wells))
        on_barrier = (
            between and energy[site] > energy[wells[[above - 1, above % len(wells)]]].max() + 1
        )
        apart = np.abs(partition.displacement(partition.centres[wells], partition.centres[site]))
        if not on_barrier and (apart >= gap).all():
            wells = np.insert(wells, above, site)
    return wells


def _highest_barrier(terrain: Terrain, wells: Array) -> float:
    energy = filled_in(terrain.energy)
    rises = (energy[a:b].max() - energy[[a, b]].min() for a, b in pairwise(wells))
    return float(max(rises, default=0))


def _levels(
    levels: Array | None, extent: tuple[float, float], period: float | None
) -> tuple[float, ...] | None:
    slack = 1e-6 * (extent[1] - extent[0])
    if levels is not None and period:
        wrapped = levels - period * np.floor((levels - extent[0] + slack) / period)
        levels = find_levels(np.repeat(wrapped, ENTRIES_PER_LEVEL))
    if levels is None:
        return None
    inside = levels[(levels >= extent[0] - slack) & (levels <= extent[1] + slack)]
    return tuple(inside.tolist()) if len(inside) <= MOST_LEVELS else None


def _cover(terrain: Terrain, effort: Effort, lingering: tuple[float, ...]) -> tuple[int, int]:
    """The first and last site that the populations must keep filled."""
    locate, bounds = terrain.sites.partition.locate, terrain.sites.bounds
    height = terrain.energy - terrain.energy.min()
    depth = min(effort.depth, WELL_DEPTH) if effort.range else effort.depth
    needed = [*terrain.home, *np.flatnonzero(height <= depth), *locate(np.array(lingering))]
    if effort.range:
        visited = np.flatnonzero(height < DEEPEST)
        needed += [*locate(np.array(effort.range)).clip(visited[0] - 16, visited[-1] + 16)]
    inside = np.flatnonzero((bounds[:-1] >= terrain.walls[0]) & (bounds[1:] <= terrain.walls[1]))
    needed += [*inside[[0, -1]][list(terrain.ways_out)]]
    return int(max(min(needed), inside[0])), int(min(max(needed), inside[-1]))


def _trimmed(terrain: Terrain, first: int, last: int, widest: float) -> tuple[int, int]:
    """Cut back tails, the lighter first. What lies beyond is sampled in the open-ended cells."""
    mass = terrain.widths * np.exp(-terrain.energy)
    below, above = np.cumsum(mass) / mass.sum(), np.cumsum(mass[::-1])[::-1] / mass.sum()
    # The way to a point of no return must stay filled, for its flux to be measured.
    below, above = below + terrain.ways_out[0], above + terrain.ways_out[1]
    bounds = terrain.sites.bounds
    while (
        bounds[last + 1] - bounds[first] > widest and min(below[first], above[last]) < MOST_TRIMMED
    ):
        first, last = (first + 1, last) if below[first] < above[last] else (first, last - 1)
    return first, last


def _foot(terrain: Terrain, first: int, last: int, side: int) -> int:
    """The site where the outermost slope starts, or its far end if it leads to a way out."""
    end, inward = (last, -1) if side else (first, 1)
    if terrain.ways_out[side]:
        return end
    lowest, foot = terrain.energy.argmin(), end
    for site in range(end, lowest + inward, inward):
        if terrain.energy[site] < terrain.energy[foot]:
            foot = site
        elif np.inf > terrain.energy[site] > terrain.energy[foot] + 2:
            break
    return foot


def _climbable(terrain: Terrain, walkers: int, per_cell: float) -> Array:
    """Whether, for each (interval, site), enough walkers climb there between resamplings.

    Climbing is descent run backward: where walkers lose d kT in an interval, one in e^d makes
    the typical climb, and each such stage thins out a cell that holds fewer than e^d.
    """
    height = np.nan_to_num(terrain.energy - math.log(walkers / 2), posinf=0).clip(min=0)
    affordable = max(math.log(per_cell) - 0.5, 0.5)
    thinning = height * (1 - affordable / np.maximum(terrain.descent, affordable))
    return np.asarray(thinning <= 2)


def _cells(terrain: Terrain, first: int, last: int, wells: Array) -> Cells:
    """Merge sites where the energy is flat."""
    known = np.flatnonzero(np.isfinite(terrain.energy))
    energy = filled_in(terrain.energy)
    rise = np.abs(np.diff(energy, append=energy[-1]))[first : last + 1] / CELL_RISE
    rise[: max(known[0] - first, 0)] = rise[max(known[-1] - first, 0) :] = 1
    length = np.cumsum(rise.clip(1 / CELL_SITES, 1))
    wells = wells[(wells >= first) & (wells <= last)]
    doubled = (
        np.ptp(length if terrain.sites.periodic else length[wells - first]) if len(wells) > 1 else 0
    )
    level = np.floor(length * min(1, (MOST_CELLS - 5) / (length[-1] + doubled)) + 1e-9)
    cuts = np.unique([first, last + 1, *(first + 1 + np.flatnonzero(np.diff(level, prepend=0)))])
    cells = Cells(tuple(terrain.sites.bounds[cuts].tolist()), terrain.sites.periodic)
    stretches = cells.partition.locate(terrain.sites.partition.centres[wells])
    return replace(cells, wells=tuple(np.unique(stretches).tolist()))
