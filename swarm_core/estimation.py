"""The coarse result of a recording."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from swarm_core.arguments import check_lags, check_passage, check_range, whole_number
from swarm_core.errors import InputError
from swarm_core.inference.reduction import reduce_tallies
from swarm_core.inference.variables import Axes
from swarm_core.limits import MOST_BINS
from swarm_core.recordings.cleaning import clean
from swarm_core.recordings.counting import Blocks, count_pairs
from swarm_core.recordings.evidence import RecordedSource
from swarm_core.recordings.objects import as_recording
from swarm_core.recordings.scales import choose_binning, choose_lags, choose_strides

LEAST_PAIRS = 100


def estimate(
    series: Any,
    dt: Any = None,
    *,
    lag: int | Sequence[int] | None = None,
    bins: int | None = None,
    range: Sequence[float] | None = None,
    passage: Sequence[Sequence[float]] | None = None,
    period: float | None = None,
    missing: float | Sequence[float] | None = None,
    name: str | None = None,
    units: str | None = None,
    time_units: str | None = None,
) -> xr.Dataset:
    """Drift, diffusion, free energy and kinetics of recorded tracks, with errors and a verdict.

    Args:
        series: A 1-D array, a 2-D array with one track a row, a pandas Series, a DataArray, or a
            list of tracks. NaN and inf are gaps.
        dt: The time between frames, if no time coordinate tells it.
        lag: Lags in frames, in place of the automatic ones. One alone gives the plain estimates
            at that lag, noise included.
        bins: The number of bins in which the results are given.
        range: Their lowest and highest edge. Values outside still count in the fit.
        passage: Two [low, high] ranges, for the mean passage time each way.
        period: The period, if the quantity is an angle.
        missing: Values that stand for a gap.
        name: The quantity's name.
        units: Its units.
        time_units: The units of `dt`.

    Returns:
        A Dataset like a store's /coarse. What failed its checks is NaN.

    >>> from scipy.signal import lfilter
    >>> x = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=200_000))
    >>> round(estimate(x, dt=0.5).relaxation_time.item())  # -0.5 / ln 0.9 = 4.7
    5
    """
    ranges = None if passage is None else np.array(check_passage(passage))
    bins = None if bins is None else whole_number("bins", bins, 2, MOST_BINS)
    span = None if range is None else check_range(range)
    asked = None if lag is None else check_lags(np.atleast_1d(lag).tolist(), "lag")
    given = as_recording(series, dt, name=name, units=units, time_units=time_units, period=period)
    cleaned = clean(given, missing)
    recording = cleaned.recording
    (quantity,) = recording.quantities

    blocks = Blocks.of(recording)
    sample = blocks.sample
    if len(sample) <= LEAST_PAIRS:
        raise InputError(f"too short: {len(sample)} values, and more than {LEAST_PAIRS} are needed")
    if np.ptp(sample) <= 1e-12 * np.abs(sample).max():
        raise InputError(f"the series is constant (at {sample[0]:g}), so it has no dynamics")
    binning = choose_binning(blocks, quantity.period, bins, span)
    lags = np.array(asked or choose_lags(blocks, quantity.period))
    strides = np.ones_like(lags) if asked else choose_strides(lags, len(blocks.values))
    tallies = count_pairs(blocks, binning, lags, strides)
    pairs = tallies["count"].sum(axis=(0, 2))
    if (scarce := pairs < LEAST_PAIRS).any():
        if asked or scarce.all():
            raise InputError(
                f"too short: {pairs[scarce][0]:.0f} pairs of values are {lags[scarce][0]} frames "
                f"apart in one track, and {LEAST_PAIRS} are needed"
            )
        lags, strides = lags[~scarce], strides[~scarce]
        tallies = count_pairs(blocks, binning, lags, strides)
    occupancy = tallies["occupancy"]
    if not binning.by_bin(occupancy).any():
        low, *_, high = binning.bins.axis.edges
        raise InputError(f"no value lies in the range from {low:g} to {high:g}")
    if not tallies["squared_displacement"].any():
        raise InputError("every track is constant, so the series has no dynamics")

    axes = Axes(binning, lags, recording.dt, quantity, recording.time_units)
    source = RecordedSource(blocks, tallies, ranges, cleaned.remarks)
    return reduce_tallies(tallies, axes, source).assign_attrs(
        tracks=len(recording.starts) - 1,
        samples=int(occupancy.sum()),
        blocks=len(blocks),
        **{f"cleaned_{cause}": count for cause, count in cleaned.counts.items()},
    )
