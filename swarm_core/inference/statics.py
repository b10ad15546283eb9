"""Probabilities, free energies and the rates of rare events, from the populations' tallies."""

from dataclasses import dataclass

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.binning import Binning
from swarm_core.dynamics.markov import quasi_stationary
from swarm_core.inference.jackknife import (
    each_replicate,
    leave_one_out,
    stderr,
    weighted_mean,
    widely_seen,
)
from swarm_core.inference.tallies import Tallies

COMPARED_DEPTH = 4.0  # kT; free energies are compared where they are lower than this
WIDEST_GAP = 3  # empty bins that Eq. 7 may integrate across


@dataclass(frozen=True)
class Statics:
    """Each array has replicates first. Times are in steps."""

    probability: Array  # of every cell
    halves: tuple[Array, Array]  # the same from each half of the sampling
    unjoined: float  # the weight in cells that no flux joins to the rest
    passage: Array
    escape: Array


def solve_statics(tallies: Tallies, interval: int) -> Statics:
    flux = leave_one_out(np.concatenate([tallies["flux"], tallies["escape_flux"][..., None]], -1))
    occupancy = leave_one_out(tallies["occupancy"])
    whole = flux.sum(axis=1)
    held = whole.sum(axis=-1)
    share = each_replicate(quasi_stationary, whole)
    scale = np.where(held > 0, share / held, 0)

    def total(name: str) -> Array:
        return np.asarray(np.einsum("rc,rhc...->r...", scale, leave_one_out(tallies[name])))

    first, second = (
        _mix(each_replicate(quasi_stationary, flux[:, half]), occupancy[:, half]) for half in (0, 1)
    )
    passed = widely_seen(tallies["arrivals"].sum(axis=(1, 2)))
    escaped = widely_seen(tallies["escape_flux"].sum(axis=(1, 2)))
    return Statics(
        probability=_mix(share, occupancy.sum(axis=1)),
        halves=(first, second),
        unjoined=float(held[0, share[0] == 0].sum() / held[0].sum()),
        passage=np.where(passed, total("dwell") / total("arrivals"), np.nan),
        escape=np.where(escaped, interval / total("escape_flux"), np.nan),
    )


def energy_in_bins(
    statics: Statics, tallies: Tallies, binning: Binning, unweighed: tuple[float, float] | None
) -> Array:
    """Replicated. It is NaN where few blocks came, and in a span whose weight is `unweighed`."""
    seen = widely_seen(binning.by_bin(tallies["occupancy"].sum(axis=(1, 2))))
    if unweighed:
        seen &= (binning.q < unweighed[0]) | (binning.q > unweighed[1])
    return anchored(np.where(seen, energy_of(binning.by_bin(statics.probability)), np.nan))


def _mix(share: Array, occupancy: Array) -> Array:
    within = np.nan_to_num(occupancy / occupancy.sum(axis=-1, keepdims=True))
    return np.asarray(np.einsum("rc,rcb->rb", share, within))


def energy_of(probability: Array) -> Array:
    return -np.log(np.where(probability > 0, probability, np.nan))


def anchored(energy: Array) -> Array:
    """Zero, in every replicate, in the bin that is lowest in the whole of the data."""
    usable = np.isfinite(energy).all(axis=0)
    lowest = np.where(usable, energy[0], np.inf).argmin()
    return np.where(usable, energy - energy[:, lowest, None], np.nan)


def misfit(energy: Array, reference: Array) -> Array:
    """The RMS difference over the last axis where the reference is low, less the mean offset."""
    low = reference < COMPARED_DEPTH
    difference = energy - reference
    offset = weighted_mean(difference, low)[..., None]
    return np.sqrt(weighted_mean((difference - offset) ** 2, low))


def significant_misfit(one: Array, other: Array, reference: Array, errors: float = 2) -> float:
    """How far, in kT RMS, two replicated free energies differ beyond that many errors."""
    low = reference < COMPARED_DEPTH
    difference = np.where(np.isfinite(one - other).all(axis=0), one - other, np.nan)
    difference -= weighted_mean(difference, low)[:, None]
    excess = weighted_mean(difference[0] ** 2 - (errors * stderr(difference)) ** 2, low)
    return float(np.sqrt(excess.clip(min=0)))


def fokker_planck_energy(drift: Array, diffusion: Array, probability: Array, q: Array) -> Array:
    """Eq. 7 for (replicate, bin) arrays, on the unbroken stretch around the likeliest bin."""
    energy = np.full(drift.shape, np.nan)
    known = np.flatnonzero((np.isfinite(drift) & (diffusion > 0)).all(axis=0))
    if len(known):
        stretches = np.split(known, np.flatnonzero(np.diff(known) > WIDEST_GAP + 1) + 1)
        bins = max(stretches, key=lambda stretch: probability[stretch].sum())
        slope = drift[:, bins] / diffusion[:, bins]
        pieces = (slope[:, 1:] + slope[:, :-1]) / 2 * np.diff(q[bins])
        energy[:, bins] = np.log(diffusion[:, bins]) - np.pad(pieces, [(0, 0), (1, 0)]).cumsum(-1)
    return energy
