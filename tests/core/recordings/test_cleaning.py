"""What was never measured becomes a gap, and honest data is left alone."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_equal

import recorded_series as series
from recorded_series import carried_forward, interpolated, lost_frames, relaxing
from swarm_core import InputError
from swarm_core.coordinates.coordinate import Quantity
from swarm_core.recordings.cleaning import clean
from swarm_core.recordings.objects import as_recording

RNG = np.random.default_rng(0)
X = relaxing(RNG, (4, 10_000), 50)
RUNS, SINGLES = lost_frames(RNG, X.shape, 0.3, 20), lost_frames(RNG, X.shape, 0.03, 1)


def cleaned(values, missing=(), **options):
    return clean(as_recording(list(values), **options), missing)


def gaps(result):
    return np.isnan(result.recording.values[0])


def is_left_alone(values):
    try:
        return not cleaned(values).remarks
    except InputError:
        return False


def is_mended(values, lost):
    found, lost = gaps(cleaned(values)), lost.ravel()
    return (found & lost).sum() >= 0.9 * lost.sum() and (found & ~lost).sum() <= 0.1 * lost.sum()


@pytest.mark.parametrize("kind", series.HONEST)
def test_honest_data_is_left_alone(kind):
    assert all(is_left_alone(series.honest(kind, seed)) for seed in range(5))


@pytest.mark.slow
def test_rates_of_false_alarms_and_of_misses():
    seeds = range(1000, 1100)
    alone = [is_left_alone(series.honest(kind, seed)) for kind in series.HONEST for seed in seeds]
    assert np.mean(alone) > 0.993
    for flaw in series.FLAWS:
        assert np.mean([is_mended(*series.flawed(flaw, seed)) for seed in seeds]) > 0.88, flaw


@pytest.mark.parametrize(
    ("values", "code", "lost"),
    [
        (X + 3, 0, RUNS),
        (X, 0, SINGLES),
        (X, -9999, SINGLES),
        (X, 0, ~RUNS),
        (X, -9999, ~RUNS),
        (500 + 20 * X, 0, np.arange(X.size).reshape(X.shape) // 500 == 3),
        (np.round(X / 2) * 2, 99, SINGLES),
        (np.round(30 + 2 * X), 0, SINGLES),
        (1.0 * (X > 0), -9999, RUNS),
    ],
)
def test_codes(values, code, lost):
    values = np.where(lost, code, values)
    before = values.copy()
    result = clean(as_recording(values))
    assert_equal(gaps(result), lost.ravel())
    assert result.counts["codes"] == lost.sum()
    assert f"The value {code} recurs" in result.remarks[0]
    assert_equal(values, before)


def test_two_codes():
    result = cleaned(np.where(RUNS, 0, np.where(SINGLES, -9999, X)))
    assert_equal(gaps(result), (RUNS | SINGLES).ravel())


def test_a_code_that_is_also_a_level_leaves_no_hole():
    honest = X.round(1)
    found = gaps(cleaned(np.where(RUNS, 0, honest))).reshape(X.shape)
    assert found[RUNS].mean() > 0.85
    assert found[~RUNS & (honest == 0)].mean() < 0.1


def test_named_values():
    values = np.where(SINGLES, 0.1, X > 0).astype(np.float32)
    result = cleaned(values, [0.1, 7])
    assert result.counts["missing"] == gaps(result).sum() == SINGLES.sum()
    with pytest.raises(InputError, match="missing must be"):
        cleaned(X, ["lost"])


@pytest.mark.parametrize(
    "write",
    [np.asarray, np.float32, lambda x: x.round(5), lambda x: x.round(2)],
    ids=["whole", "float32", "5 decimals", "2 decimals"],
)
@pytest.mark.parametrize(
    ("cause", "fill"), [("interpolated", interpolated), ("held", carried_forward)]
)
def test_filled_stretches(cause, fill, write):
    values = write(fill(X, RUNS))
    assert is_mended(values, RUNS)
    assert cleaned(values).counts[cause] == pytest.approx(RUNS.sum(), rel=0.08)


@pytest.mark.parametrize("fill", [interpolated, carried_forward])
def test_single_filled_frames(fill):
    assert is_mended(fill(X, SINGLES).round(5), SINGLES)


def test_pixels_interpolated_after_rounding():
    assert is_mended(interpolated((100 * X).round(), RUNS), RUNS)


def test_glitches():
    values = X.copy()
    values[1, 500], values[2, 70:73], values[3, -1] = 1e6, [-12, -12.5, -12.2], 15
    result = cleaned(values)
    assert_equal(gaps(result), (values != X).ravel())
    assert "taken for gaps: 5 of them, such as 1e+06" in result.remarks[0]


def test_a_glitch_among_heavy_tails():
    values = np.random.default_rng(1).standard_t(3, (1, 50_000))
    values[0, 5] = 1e6
    assert_equal(np.flatnonzero(gaps(cleaned(values))), [5])


def test_copies_are_kept_once():
    holed = np.where(SINGLES, np.nan, X)
    result = cleaned(holed[[0, 1, 0, 0, 2, 1]])
    assert_equal(result.recording.tracks, list(holed[:3]))
    assert result.counts["copies"] == 3
    assert "exact copies" in result.remarks[0]
    assert is_left_alone(np.random.default_rng(2).choice([-1, 1], (5000, 12)).cumsum(axis=1))


@pytest.mark.parametrize("period", [2 * np.pi, 360, np.pi, 180, 1])
def test_angles_are_recognised(period):
    for seed in range(8):
        values = series.wrapped(np.random.default_rng(seed), period)
        if (abs(np.diff(values)) > period / 2).any():
            result = cleaned(values)
            assert result.recording.quantities[0].period == period
            assert len(result.remarks) == 1


def test_an_unusual_period_is_asked_for():
    hours = 3 * X % 24
    with pytest.raises(InputError, match="--period or period="):
        cleaned(hours)
    assert not cleaned(hours, period=24).remarks


def test_flaws_in_an_angle():
    heading = 100 * X
    for values, lost in [
        (np.where(SINGLES, -9999, heading % 360), SINGLES),
        (np.where(RUNS, 0, heading % 360), RUNS),
        (interpolated(heading, RUNS) % 360, RUNS),
    ]:
        assert is_mended(values, lost)
        assert cleaned(values).recording.quantities[0].period == 360


def test_each_quantity_is_cleaned_on_its_own():
    both = np.array([X.ravel(), np.where(SINGLES, -9999, X).ravel()])
    quantities = (Quantity("x", "x"), Quantity("y", "y"))
    result = clean(replace(as_recording(X), values=both, quantities=quantities))
    assert_equal(np.isnan(result.recording.values).sum(axis=1), [0, SINGLES.sum()])
    assert result.remarks[0].startswith("y: ")


@pytest.mark.parametrize(
    "values",
    [
        np.ones((1, 1000)),
        np.arange(1000.0)[None],
        np.where(np.arange(1000) % 2, np.nan, np.arange(1000))[None],
        [np.ones(500), np.zeros(500)],
        [[1, 2], *X[0, :200, None]],
        X * 1e-100,
        X * 1e100,
    ],
)
def test_degenerate_series_are_left_to_the_estimator(values):
    assert is_left_alone(values)


def test_spikes_within_the_range_are_gaps_but_lasting_jumps_are_not():
    rng = np.random.default_rng(3)
    leaps = (rng.random(X.shape) < 0.005) * rng.choice([-2.0, 2.0], X.shape) * X.std()
    gaps = np.isnan(cleaned(X + leaps).recording.values.reshape(X.shape))
    assert gaps[leaps != 0].mean() > 0.9 and gaps[leaps == 0].mean() < 1e-4
    assert not cleaned(X + leaps.cumsum(axis=-1)).counts["spikes"]
