"""The slowest mode that q shows, and its decay between lags, past the fast transient."""

from dataclasses import dataclass

import numpy as np

from swarm_core.arrays import Array
from swarm_core.inference.jackknife import stderr, weighted_mean

LEAST_SHARE = 1e-3  # of q's variance; a slower mode that carries less is a rare trap, or noise
LEAST_CORRELATION = 0.03
FINE_PRECISION, WORST_PRECISION = 0.05, 0.35


@dataclass(frozen=True)
class Relaxation:
    """Times are in steps, and replicates come first."""

    by_lag: Array  # between the lag before, or 0, and each lag
    choice: int | None  # the entry of `by_lag` to trust
    mode: Array  # over groups of bins, from all the data
    correlation: Array  # the mode's autocorrelation at each lag

    @property
    def plateau(self) -> int | None:
        """The first entry of `by_lag` from which all agree with the chosen one."""
        if self.choice is None:
            return None
        ratio = self.by_lag[0, : self.choice + 1] / self.by_lag[0, self.choice]
        return int(np.flatnonzero(~(np.abs(ratio - 1) < 0.1)).max(initial=-1)) + 1


def solve_relaxation(flux: Array, lags: Array) -> Relaxation:
    """`flux` is the joint probability over (replicate, lag, start group, end group)."""
    # A pair of lags shares the mode of its first lag; the last lag's own would never be used.
    sources = np.arange(-1, len(lags) - 1).clip(min=0)
    fitted = np.array([[_slow_mode(one) for one in by[: sources[-1] + 1]] for by in flux])
    modes = fitted[:, sources]
    lost = np.array([_decorrelation(*pair) for pair in zip(modes, flux, strict=True)])
    pairs = np.arange(len(lags))
    early, late = lost[:, pairs, sources] * (pairs > 0), lost[:, pairs, pairs]
    decay = np.log1p(-early) - np.log1p(-late)
    by_lag = np.diff(lags, prepend=0) / np.where(decay > 0, decay, np.nan)
    sampled = np.logical_and.accumulate(
        [_sampled(*pair) for pair in zip(modes[0], flux[0], strict=True)]
    )
    by_lag[:, ~sampled | ~(1 - late[0] > LEAST_CORRELATION)] = np.nan

    precision = np.nan_to_num(stderr(by_lag) / by_lag[0], nan=np.inf)
    by_lag[:, precision > 1] = np.nan
    # The time from lag 0 is always precise, but it still holds the transient.
    best = precision[1:].min(initial=np.inf)
    if len(lags) > 1 and 1 - late[0, 1] > 0.2:
        precision[0] = np.inf
    good = np.flatnonzero(precision <= np.clip(2 * best, FINE_PRECISION, WORST_PRECISION))
    choice = int(good[-1]) if len(good) else None
    shown = choice or 0
    measured = sampled & (stderr(lost[:, shown]) <= lost[0, shown])
    correlation = np.where(measured, 1 - lost[:, shown], np.nan)
    return Relaxation(by_lag, choice, modes[0, shown], correlation)


def _slow_mode(flux: Array) -> Array:
    """Rising with q, with unit variance; NaN in groups that hold nothing."""
    mode = np.full(len(flux), np.nan)
    held = np.flatnonzero(flux.sum(axis=1) > 0)
    if len(held) < 2:
        return mode
    mass = flux[held].sum(axis=1) / flux.sum()
    links = (flux + flux.T)[np.ix_(held, held)] / (2 * flux.sum())
    np.fill_diagonal(links, 0)
    root = np.sqrt(mass)
    laplacian = (np.diag(links.sum(axis=1)) - links) / np.outer(root, root)
    # Lifting the constant mode away keeps it from mixing with one that is almost as slow.
    vectors = np.linalg.eigh(laplacian.clip(-1e3, 1e3) + 1e4 * np.outer(root, root))[1]
    position = root * (held - mass @ held)
    overlap = position @ vectors / np.linalg.norm(position)
    slowest = (overlap**2 >= LEAST_SHARE).argmax()
    mode[held] = vectors[:, slowest] / root * np.sign(overlap[slowest])
    return mode


def _decorrelation(modes: Array, flux: Array) -> Array:
    """1 - autocorrelation over (mode, lag), as a sum of squares so that 1e-12 keeps its digits."""
    jumps = np.nan_to_num((modes[:, :, None] - modes[:, None, :]) ** 2).reshape(len(modes), -1)
    variance = np.nan_to_num(modes**2) @ flux.sum(axis=-1).T
    return np.asarray(jumps @ flux.reshape(len(flux), -1).T / (2 * variance))


def _sampled(mode: Array, flux: Array) -> bool:
    """Whether as much weight arrives where the mode changes sign as starts there.

    At long lags, what reaches the top of a high barrier comes from too far down to be seen.
    """
    start, end = flux.sum(axis=1), flux.sum(axis=0)
    low, high = (weighted_mean(mode, start * side) for side in (mode < 0, mode > 0))
    middle = np.abs(mode - (low + high) / 2) < (high - low) / 4
    return bool(abs(end[middle].sum() - start[middle].sum()) <= 0.2 * start[middle].sum())
