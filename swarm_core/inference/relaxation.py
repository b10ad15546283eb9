"""The slowest mode that the transitions show, and its decay between lags, with no equation."""

from dataclasses import dataclass

import numpy as np

from swarm_core.arrays import Array
from swarm_core.dynamics.chain import LEAST_SHARE
from swarm_core.inference.jackknife import stderr, weighted_mean

LEAST_CORRELATION = 0.03
FINE_PRECISION, WORST_PRECISION = 0.05, 0.35


@dataclass(frozen=True)
class Relaxation:
    """Times are in steps, and replicates come first."""

    lags: Array
    by_lag: Array  # between the lag before, or 0, and each lag
    choice: int | None  # the entry of `by_lag` to trust
    correlation: Array  # the mode's autocorrelation at each lag

    @property
    def time(self) -> Array:
        if self.choice is None:
            return np.full(len(self.by_lag), np.nan)
        return self.by_lag[:, self.choice]

    def amplitude(self) -> Array:
        """The share of the mode that decays slowly: the least at any lag up to the chosen."""
        upto = slice((self.choice or 0) + 1)
        shares = self.correlation[:, upto] * np.exp(self.lags[upto] / self.time[:, None])
        return np.asarray(shares.min(axis=1))


def solve_relaxation(joint: Array, lags: Array, periodic: bool) -> Relaxation:
    """`joint` is over (replicate, lag, start group, end group).

    The decay is stationary in the mode, so all replicates share the mode of the whole data.
    """
    # A pair of lags shares the mode of its first lag; the last lag's own would never be used.
    pairs = np.arange(len(lags))
    sources = (pairs - 1).clip(min=0)
    find = _ring_mode if periodic else _slow_mode
    modes = np.array([find(one) for one in joint[0, : sources[-1] + 1]])[sources]
    lost = _decorrelation(modes, joint)
    early, late = lost[:, sources, pairs] * (pairs > 0), lost[:, pairs, pairs]
    decay = np.log1p(-early) - np.log1p(-late)
    by_lag = np.diff(lags, prepend=0) / np.where(decay > 0, decay, np.nan)
    sampled = np.logical_and.accumulate(
        [_sampled(mode.real, one) for mode, one in zip(modes, joint[0], strict=True)]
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
    shown = lost[..., choice or 0]
    correlation = np.where(sampled & (stderr(shown) <= shown[0]), 1 - shown, np.nan)
    return Relaxation(lags, by_lag, choice, correlation)


def _slow_mode(joint: Array) -> Array:
    """Rising with q, with unit variance; NaN in groups that hold nothing."""
    mode = np.full(len(joint), np.nan)
    held = np.flatnonzero(joint.sum(axis=1) > 0)
    if len(held) < 2:
        return mode
    mass = joint[held].sum(axis=1) / joint.sum()
    links = (joint + joint.T)[np.ix_(held, held)] / (2 * joint.sum())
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


def _ring_mode(joint: Array) -> Array:
    """Complex where a current carries the mode round the circle."""
    mode = np.full(len(joint), np.nan, dtype=complex)
    held = np.flatnonzero(joint.sum(axis=1) > 0)
    if len(held) < 2:
        return mode
    inner = joint[np.ix_(held, held)]
    mass = joint[held].sum(axis=1) / joint.sum()
    values, vectors = np.linalg.eig(inner / inner.sum(axis=1, keepdims=True).clip(min=1e-300))
    vectors = vectors - mass @ vectors
    spread = mass @ np.abs(vectors) ** 2
    wave = np.exp(2j * np.pi * held / len(joint))
    waves = np.array([wave, wave.conj(), wave**2, wave.conj() ** 2])
    waves -= (waves @ mass)[:, None]
    shares = np.abs(waves * mass @ vectors) ** 2 / np.outer(np.abs(waves) ** 2 @ mass, spread)
    shown = (shares.max(axis=0) >= 10 * LEAST_SHARE) & (np.abs(values - 1) > 1e-14)
    slowest = np.where(shown, np.abs(values), -1).argmax()
    mode[held] = vectors[:, slowest] / np.sqrt(spread[slowest])
    return mode


def _decorrelation(modes: Array, joint: Array) -> Array:
    """1 - autocorrelation over (replicate, lag, mode).

    It is a sum of squares, so that 1e-12 keeps its digits. For a complex mode it is of the modulus.
    """
    flat, start = joint.reshape(*joint.shape[:2], -1), joint.sum(axis=-1)
    known = np.nan_to_num(modes)
    mean = start @ known.T / start.sum(axis=-1, keepdims=True)
    variance = start @ (np.abs(known) ** 2).T - np.abs(mean) ** 2 * start.sum(-1, keepdims=True)
    jumps = np.nan_to_num(np.abs(modes[:, :, None] - modes[:, None, :]) ** 2)
    lost = flat @ jumps.reshape(len(modes), -1).T / (2 * variance)
    if np.iscomplexobj(modes):
        turns = (known.conj()[:, :, None] * known[:, None, :]).imag
        turned = flat @ turns.reshape(len(modes), -1).T / variance
        return np.asarray(-np.expm1(np.log1p(lost**2 - 2 * lost + turned**2) / 2))
    return np.asarray(lost)


def _sampled(mode: Array, joint: Array) -> bool:
    """Whether as much weight arrives where the mode changes sign as starts there.

    At long lags, what reaches the top of a high barrier comes from too far down to be seen.
    """
    start, end = joint.sum(axis=1), joint.sum(axis=0)
    low, high = (weighted_mean(mode, start * side) for side in (mode < 0, mode > 0))
    middle = np.abs(mode - (low + high) / 2) < (high - low) / 4
    return bool(abs(end[middle].sum() - start[middle].sum()) <= 0.2 * start[middle].sum())
