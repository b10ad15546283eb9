"""Choose a recording's lags, bins and cells from a sample of it."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.binning import Binning, Span, choose_bins, choose_cells
from swarm_core.coordinates.levels import find_levels
from swarm_core.inference.increments import variance
from swarm_core.inference.tallies import lag_ladder
from swarm_core.recordings.counting import Blocks

FORGOTTEN = 0.15  # the share of the first correlation at which one more lag is enough
SHORT_LAGS = (3, 6)  # between the ladder's rungs, for slow cameras
CELLS, MOST_CELL_LEVELS, GROUPS = 96, 256, 64
PAIRS_ENOUGH, OVERLAP = 200_000, 4


def choose_lags(blocks: Blocks, period: float | None) -> list[int]:
    """Up to a little past where q has forgotten."""
    spread = variance(blocks.sample, np.ones(len(blocks.drawn)), period)
    longest = min(np.quantile(blocks.room, 0.9), np.diff(blocks.cuts).mean())
    lags, correlations = [], []
    for lag in sorted([*lag_ladder(max(longest, 2)), *(by for by in SHORT_LAGS if by <= longest)]):
        change = blocks.steps(lag, period)
        change = np.sin(np.pi * change / period) * period / np.pi if period else change
        lags.append(lag)
        correlations.append(1 - np.mean(change**2) / (2 * spread) if len(change) else np.nan)
        if len(lags) >= 6 and correlations[-2] < FORGOTTEN * np.fmax.reduce(correlations):
            break
    return lags


def choose_strides(lags: Array, frames: int) -> Array:
    """Long pairs that overlap almost wholly tell the same, so a long recording skips some."""
    return np.asarray((lags // OVERLAP).clip(1, max(frames // PAIRS_ENOUGH, 1)))


def choose_binning(
    blocks: Blocks, period: float | None, bins: int | None, span: Span | None
) -> Binning:
    """Bins leave out values far out in the tails, so that those stretch nothing."""
    sample, frames = np.sort(blocks.sample), len(blocks.values)
    least = int(np.clip(0.75 * frames ** (1 / 3), 6, 40))
    if period:
        # The circle is cut where the recording's own convention cuts it.
        start = -period / 2 if sample[0] < -0.01 * period else 0.0
        extent = near = start, start + period
        sample = np.sort((sample - start) % period + start)
    else:
        extent = float(np.nanmin(blocks.values)), float(np.nanmax(blocks.values))
        low, high = np.quantile(sample, [0.005, 0.995])
        margin = (high - low) / 2 or np.inf
        near = tuple(sample[(sample >= low - margin) & (sample <= high + margin)][[0, -1]])
    levels = find_levels(sample)
    shown = choose_bins(
        span or near,
        exact=bool(span or period),
        bins=bins,
        levels=levels,
        least=least,
        most=int(np.clip(frames / 50, 2 * least, MOST_CELL_LEVELS)),
    )
    if levels is not None and len(levels) <= MOST_CELL_LEVELS:
        if not period:
            levels = find_levels(np.append(sample, extent))
        if levels is not None:
            return Binning(
                shown, choose_cells(shown, extent, np.sign, levels, bool(period)), GROUPS
            )

    # Cells narrow as the cube root of the density, which suits both wells and wide tails.
    shares = (1 - np.cos(np.linspace(0, np.pi, 65))) / 2
    knots = np.array([extent[0], *sample[(shares[1:-1] * len(sample)).astype(int)], extent[1]])
    gain = np.append(0, (np.diff(knots) ** 2 * np.diff(shares)) ** (1 / 3)).cumsum()
    gain *= CELLS / gain[-1]
    cells = choose_cells(shown, extent, lambda q: np.interp(q, knots, gain), None, bool(period))
    return Binning(shown, cells, GROUPS)
