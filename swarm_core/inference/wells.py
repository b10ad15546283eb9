"""The wells of a free energy, the barriers between them, and how long q stays in each."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.binning import Binning
from swarm_core.dynamics.chain import Chain
from swarm_core.dynamics.passage import exit_time
from swarm_core.inference.jackknife import as_scatter, stderr
from swarm_core.inference.profile import Profile

LEAST_BEYOND = 0.05  # of an end bin's probability; with less past it, q itself ends there


@dataclass(frozen=True)
class Wells:
    """Replicates come first. Barriers are over (well, to_well), and NaN unless those adjoin."""

    position: Array
    probability: Array
    barrier_position: Array
    barrier_height: Array
    cut_off: Array  # whether the free energy still falls where the range ends, so it is no well
    period: float | None

    @classmethod
    def of(cls, energy: Array, binning: Binning, probability: Array, step: float) -> Self | None:
        """From the `energy` of the bins and the `probability` of the cells, if any well is sure.

        `step` is how far q moves in the first lag, as a root mean square.
        """
        if np.isfinite(energy).all(axis=0).sum() < 2:
            return None
        profile = Profile.of(energy, binning).without_ripples(step)
        if not (bottoms := profile.bottoms()):
            return None
        last, period = len(profile.q) - 1, profile.period
        tops = [a + int(profile.energy[0, a:b].argmax()) for a, b in pairwise(bottoms)]
        basins = list(pairwise([0, *tops, last]))
        position, floor = np.stack([profile.extreme(*basin, 1) for basin in basins], axis=-1)

        places, heights = _barriers(profile, bottoms, floor)
        weight = np.exp(-profile.energy)
        weight[:, [0, last] if period else []] /= 2  # both ends hold one bin
        weight *= (probability @ (binning.bin_of_cell >= 0) / weight.sum(axis=1))[:, None]
        divides = np.diagonal(places, 1, 1, 2)
        shares = _shares(profile.q, weight, np.where(np.isnan(divides), profile.q[tops], divides))

        cut_off, centres = np.zeros(len(bottoms), dtype=bool), binning.cells.centres
        for end, way in () if period else ((0, -1), (-1, 1)):
            beyond = probability[0] @ (way * (centres - profile.q[end]) > profile.width / 2)
            at_end = bottoms[end] == (last if end else 0)
            cut_off[end] |= at_end and beyond > LEAST_BEYOND * weight[0, end]

        if period:
            low = binning.bins.axis.edges[0]
            position, places = (
                by - period * np.floor((by[0] - low) / period) for by in (position, places)
            )
        order = np.argsort(position[0])
        places, heights = (by[:, order][..., order] for by in (places, heights))
        return cls(position[:, order], shares[:, order], places, heights, cut_off[order], period)

    def lifetimes(self, chain: Chain) -> Array:
        """The steps from each well's bottom to that of another, by the fitted equation."""
        count, blocks = self.position.shape[1], len(self.position) - 1
        wells, turn = self.position[0], self.period or np.inf
        around = np.concatenate([wells[-1:] - turn, wells, wells[:1] + turn])
        # What moving the goals by their errors, and by the nodes' spacing, would do is error too.
        slack = np.pad(np.hypot(stderr(self.position), chain.gaps.mean() / 2), 1, "wrap")
        times = np.full(self.position.shape, np.nan)
        for k in range(count if count > 1 else 0):
            if not self.cut_off[max(k - 1, 0) : k + 2].any():
                low, start, high = around[k : k + 3]
                time = exit_time(chain, start, low, high)
                nearer = exit_time(chain.version(0), start, low + slack[k], high - slack[k + 2])
                times[:, k] = time + as_scatter(time[0] - nearer[0], blocks, 2)
        return times

    def estimates(self, lifetimes: Array | None) -> dict[str, Array]:
        """Of the wells that lie within the range."""
        if not (kept := np.flatnonzero(~self.cut_off)).size:
            return {}
        by_well = {"well_position": self.position, "well_probability": self.probability}
        by_well |= {} if lifetimes is None else {"well_lifetime": lifetimes}
        by_pair = {"barrier_position": self.barrier_position, "barrier_height": self.barrier_height}
        return {name: by[:, kept] for name, by in by_well.items()} | {
            name: by[:, kept][..., kept] for name, by in by_pair.items()
        }


def _shares(q: Array, weight: Array, divides: Array) -> Array:
    """The weight between each replicate's own divides, so that their errors count."""
    below = weight.cumsum(axis=1) - weight / 2
    inner = np.array([np.interp(at, q, by) for at, by in zip(divides, below, strict=True)])
    return np.diff(inner, prepend=0, append=weight.sum(axis=1, keepdims=True))


def _barriers(profile: Profile, bottoms: list[int], floor: Array) -> tuple[Array, Array]:
    """Their positions and heights. Of two ways round a circle, the lower counts."""
    count, stops = len(bottoms), bottoms
    if profile.period and count > 1:
        profile, stops = profile.twice_round(), [*bottoms, bottoms[0] + len(profile.q) - 1]
    places, heights = np.full((2, len(floor), count, count), np.nan)
    # The way over the circle's highest point comes last, so it is written first.
    for k, (first, last) in list(enumerate(pairwise(stops)))[::-1]:
        if not profile.broken[first + profile.energy[0, first:last].argmax()]:
            place, top = profile.extreme(first, last, -1)
            for well, other in (k, (k + 1) % count), ((k + 1) % count, k):
                places[:, well, other], heights[:, well, other] = place, top - floor[:, well]
    return places, heights
