"""Choose bins and lags for a recording, and reduce it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from swarm_core.arguments import check_lags, check_passage, check_range, whole_number
from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.grid import Grid, Lattice
from swarm_core.increments import lag_ladder
from swarm_core.inference.variables import Axes
from swarm_core.limits import MOST_BINS
from swarm_core.recordings.cleaning import clean
from swarm_core.recordings.objects import as_recording
from swarm_core.reduction.coarse import reduce_tallies
from swarm_core.reduction.verdict import Advice, Finding, not_converged
from swarm_core.series.tallying import Tracks, tally_blocks

LEAST_PAIRS = 100
FORGOTTEN = 0.3  # the autocorrelation past which longer lags tell little
LEAST_BLOCK, LEAST_RECORD = 5, 10  # relaxation times

ADVICE = Advice(
    more_data="Record for longer, or add tracks.",
    longer_lags="Record for longer and with fewer gaps, so that longer lags can be used.",
    shorter_lags="Record at a higher frame rate.",
    other_variable="Try another variable: this one may depend on a hidden one, such as a velocity.",
)


def estimate(
    series: Any,
    dt: float | None = None,
    *,
    lag: int | Sequence[int] | None = None,
    bins: int | None = None,
    range: Sequence[float] | None = None,
    passage: Sequence[Sequence[float]] | None = None,
    period: float | None = None,
    missing: Sequence[float] | None = (),
    name: str | None = None,
    units: str | None = None,
    time_units: str | None = None,
) -> xr.Dataset:
    """Drift, diffusion, free energy and kinetics, with errors and a verdict, as in /coarse.

    `series` is a 1-D array, a list of them or a 2-D array (one track a row), or a DataArray or
    pandas Series,
    whose time coordinate gives `dt`. NaN and inf are gaps. By default the lags are chosen from
    the data and tracking noise is taken out; a single `lag` gives the plain estimates there.

    >>> from scipy.signal import lfilter
    >>> x = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=200_000))
    >>> round(estimate(x, dt=0.5).relaxation_time.item())  # -0.5 / ln 0.9 = 4.7
    5
    """
    given = as_recording(series, dt, name=name, units=units, time_units=time_units, period=period)
    cleaned = clean(given, missing)
    dt, name, units, time_units = given.dt, given.name, given.units, given.time_units
    ranges = None if passage is None else check_passage(passage)

    tracks = Tracks(cleaned.recording)
    sample = tracks.values[tracks.present]
    if len(sample) <= LEAST_PAIRS:
        raise InputError(f"too short: {len(sample)} values, and more than {LEAST_PAIRS} are needed")
    if np.ptp(sample) <= 1e-12 * np.abs(sample).max():
        raise InputError(f"the series is constant (at {sample[0]:g}), so it has no dynamics")
    cuts, whole_tracks = tracks.blocks()
    ladder, memory = _scan(tracks, cuts)
    lags = np.array(ladder if lag is None else check_lags(np.atleast_1d(lag).tolist(), "lag"))
    grid = _grid(sample, len(tracks.values), bins, None if range is None else check_range(range))

    tallies = tally_blocks(tracks, cuts, grid, lags.clip(max=len(tracks.values)), ranges)
    if not tallies["occupancy"][..., 1:-1].any():
        raise InputError(f"no value lies in the range from {grid.low:g} to {grid.high:g}")
    pairs = tallies["count"].sum(axis=(0, 2))
    usable = int((pairs >= LEAST_PAIRS).sum())
    if usable < (1 if lag is None else len(lags)):
        raise InputError(
            f"too short: {pairs[usable]:.0f} pairs of values are {lags[usable]} frames apart with "
            f"no gap between them, and {LEAST_PAIRS} are needed"
        )
    for by_lag in ("count", "displacement", "squared_displacement", "transitions"):
        tallies[by_lag] = tallies[by_lag][:, :usable]
    if not tallies["squared_displacement"].any():
        raise InputError("every track is constant, so the series has no dynamics")

    pieces = len(tracks) if whole_tracks else len(cuts) - 1
    length = len(tracks.values) / pieces
    name = name or "q"
    axes = Axes(grid, lags[:usable], dt, name, name, units or "1", time_units)
    result = reduce_tallies(
        tallies,
        axes,
        ADVICE,
        memory,
        lambda relaxation: _doubt(length / relaxation, pieces, whole_tracks),
    )
    for remark in cleaned.remarks:
        result["verdict"].values[()] += f"\n{remark}"
    samples = int(tallies["occupancy"].sum())
    return result.assign_attrs(tracks=len(tracks), samples=samples, blocks=len(cuts) - 1)


def _scan(tracks: Tracks, cuts: Array) -> tuple[list[int], float]:
    """Lags up to where the series has forgotten, and a rough relaxation time, from a sample."""
    values = tracks.values
    variance = values[tracks.present].var()
    longest = min(np.diff(tracks.starts).max() / 4, np.diff(cuts).mean())
    lags, memory = [], 1.0
    for lag in lag_ladder(max(longest, 2)):
        start = tracks.present[tracks.present + lag < len(values)]
        change = values[start + lag] - values[start]
        change = change[np.isfinite(change)]
        lags.append(lag)
        correlation = 1 - np.mean(change**2) / (2 * variance) if len(change) else 0.0
        if 0.05 < correlation < 1:
            memory = -lag / np.log(correlation)
        if correlation < FORGOTTEN and len(lags) >= 4:
            break
    return lags, float(memory)


def _grid(sample: Array, size: int, bins: int | None, span: tuple[float, float] | None) -> Grid:
    """Values far out in the tails go to the overflow bins, so that they stretch nothing."""
    low, high = np.quantile(sample, [0.005, 0.995])
    margin = (high - low) / 2 or np.inf
    near = sample[(sample >= low - margin) & (sample <= high + margin)]
    least = int(np.clip(0.75 * size ** (1 / 3), 6, 40))
    return Grid.choose(
        span or (float(near.min()), float(near.max())),
        exact=span is not None,
        bins=None if bins is None else whole_number("bins", bins, 2, MOST_BINS),
        lattice=Lattice.of(near),
        least=least,
        most=int(np.clip(size / 50, 2 * least, 256)),
    )


def _doubt(length: float, pieces: int, whole_tracks: bool) -> Finding | None:
    """`length` is that of a track or block, in relaxation times."""
    if length * pieces < LEAST_RECORD:
        reason = f"the recording spans only {length * pieces:.2g} relaxation times"
        return not_converged(reason, ADVICE, fatal=True)
    if whole_tracks and length < 1:
        reason = "tracks are shorter than the relaxation time, so they may show where they began"
        return not_converged(reason, ADVICE)
    if not whole_tracks and length < LEAST_BLOCK:
        reason = f"a block spans only {length:.2g} relaxation times, so the errors are too small"
        return not_converged(reason, ADVICE)
    return None
