from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter

from swarm_core import DoubleWell, InputError, estimate, simulate

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the real data is not here")


def relaxing(size, frames=50, seed=0):
    """An Ornstein–Uhlenbeck series of unit variance: V = -x / frames and D = 1 / frames."""
    decay = np.exp(-1 / frames)
    kicks = np.random.default_rng(seed).normal(size=size)
    kicks[..., 0] /= np.sqrt(1 - decay**2)
    return lfilter([np.sqrt(1 - decay**2)], [1, -decay], kicks)


def relative_error(found, truth):
    core = abs(found.q) < 2
    return float(np.sqrt(((found - truth)[core] ** 2).mean() / (truth[core] ** 2).mean()))


@pytest.mark.parametrize(("noise", "gaps", "tolerance"), [(0, 0, 0.03), (0.2, 0.1, 0.03)])
def test_ornstein_uhlenbeck_through_noise_and_gaps(noise, gaps, tolerance):
    rng = np.random.default_rng(1)
    series = relaxing(2_000_000) + noise * rng.normal(size=2_000_000)
    series[rng.random(len(series)) < gaps] = np.nan
    result = estimate(series, dt=0.1)
    assert relative_error(result.drift, -result.q / 5) < tolerance
    assert relative_error(result.diffusion, 0 * result.q + 1 / 5) < tolerance
    assert result.noise == pytest.approx(noise, abs=0.015)
    assert result.relaxation_time == pytest.approx(5, rel=0.02)
    assert result.converged
    assert result.good_coordinate


def test_the_plain_estimates_match_a_plain_loop_over_each_track():
    rng = np.random.default_rng(2)
    tracks = [relaxing(size, 5, seed) for seed, size in enumerate([700, 90, 1500])]
    for track in tracks:
        track[rng.integers(len(track), size=20)] = rng.choice([np.nan, np.inf, -np.inf], 20)
    result = estimate(tracks, dt=0.5, lag=[1, 3], range=(-1, 1), bins=4)
    for lag in (1, 3):
        pairs = [t[[i, i + lag]] for t in tracks for i in range(len(t) - lag)]
        start, end = np.array([pair for pair in pairs if np.isfinite(pair).all()]).T
        for k, low in enumerate([-1, -0.5, 0, 0.5]):
            change = (end - start)[(start >= low) & (start < low + 0.5)]
            found = result.sel(lag=lag).isel(q=k)
            assert found["count"] == len(change)
            assert found.drift_by_lag == pytest.approx(change.mean() / (0.5 * lag))
            assert found.diffusion_by_lag == pytest.approx((change**2).mean() / lag)


def test_stated_errors_match_the_scatter():
    results = xr.concat(
        [estimate(relaxing(60_000, 20, seed), lag=[1, 2, 4, 10], bins=12, range=(-3, 3))
         for seed in range(40)],
        "seed",
    )  # fmt: skip
    for name in ("drift", "diffusion", "free_energy", "relaxation_time"):
        ratio = results[f"{name}_stderr"].mean("seed") / results[name].std("seed", ddof=1)
        assert 0.7 < ratio.median() < 1.4, name


def test_passage_times_of_a_two_state_chain():
    switches = np.random.default_rng(3).random((20, 20_000)) < 0.02
    result = estimate(switches.cumsum(axis=1) % 2, dt=2, passage=[[-1, 0], [1, 2]])
    assert (abs(result.passage_time - 100) < 4 * result.passage_time_stderr).all()
    assert (result.passage_time_stderr < 3).all()
    assert result.q.values.tolist() == [0, 1]


def test_units_and_offsets_change_nothing():
    series = relaxing(50_000, 20)
    plain, scaled = estimate(series, bins=30), estimate(1e-9 * series + 1e-3, dt=1e6, bins=30)
    assert scaled.relaxation_time / 1e6 == pytest.approx(plain.relaxation_time.item(), rel=1e-3)
    assert scaled.mean_diffusion * 1e24 == pytest.approx(plain.mean_diffusion.item(), rel=1e-3)


def test_a_data_array_brings_its_time_step_and_name():
    tracks = relaxing((10, 3000), 10)
    array = xr.DataArray(tracks.T, {"time": 0.25 * np.arange(3000)}, ("time", "fish"), "angle")
    result = estimate(array)
    np.testing.assert_array_equal(result.drift, estimate(list(tracks), dt=0.25).drift)
    assert result.attrs["variable"] == "angle"
    with pytest.raises(InputError, match="time coordinate steps by"):
        estimate(array, dt=1)
    assert estimate(array.drop_isel(time=7)).samples == tracks.size - 10


def test_a_stray_value_is_a_gap_and_is_reported():
    series = relaxing(20_000, 10)
    clean = estimate(series)
    series[5000] = 1e6
    stray = estimate(series)
    assert stray.q.max() < 10
    assert "1 of them, such as 1e+06" in stray.verdict.item()
    assert stray.mean_diffusion == pytest.approx(clean.mean_diffusion.item(), rel=0.05)


def test_a_random_walk_has_a_diffusion_and_no_free_energy():
    result = estimate(np.random.default_rng(4).normal(size=100_000).cumsum())
    assert result.mean_diffusion == pytest.approx(0.5, rel=0.03)
    assert result.free_energy.isnull().all()
    assert "no free energy" in result.verdict.item()


def test_white_noise_has_no_drift_or_diffusion():
    result = estimate(np.random.default_rng(5).normal(size=20_000))
    assert result.diffusion.isnull().all()
    assert not result.good_coordinate


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        (np.ones(1000), {}, "constant"),
        ([np.ones(500), np.zeros(500)], {}, "constant"),
        (np.arange(20.0), {}, "too short"),
        ([], {}, "too short"),
        (np.full(1000, np.nan), {}, "too short"),
        ([np.array([k, np.nan]) for k in range(500)], {}, "too short"),
        (relaxing(1000), {"lag": 5000}, "5000 frames apart"),
        (relaxing(1000), {"lag": 0}, "a lag must be"),
        (relaxing(1000), {"dt": -1}, "dt must be"),
        (["a", "b"], {}, "real numbers"),
        (np.zeros((2, 3, 400)), {}, "1-D"),
    ],
)
def test_refusals(series, options, message):
    with pytest.raises(InputError, match=message):
        estimate(series, **options)


@needs_data
def test_the_fish():
    """Data: Jhawar et al., Nature Physics 16, 488 (2020)."""
    series = np.genfromtxt(DATA / "etroplus_polarisation_N15.csv", delimiter=",")[:, 0]
    plain, default = estimate(series, 0.12, lag=1), estimate(series, 0.12)
    assert plain["count"].sum() == 24_617
    assert plain.drift_slope == pytest.approx(-0.121, abs=5e-4)
    assert plain.mean_diffusion == pytest.approx(0.0393, abs=5e-5)
    assert default.mean_diffusion_by_lag.sel(lag=2) == pytest.approx(0.0219, abs=5e-5)
    assert default.check_failed.sel(check="correlation")  # it dips below zero
    assert default.drift.isnull().all()


@pytest.mark.parametrize("noise", [0, 0.05])
def test_relaxation_within_a_well_is_not_taken_for_noise(noise):
    model = DoubleWell(barrier=3, dt=0.002)
    x = simulate(model, replicas=32, steps=100_000, burn_in=5_000, every=5, seed=1).x
    result = estimate(x + noise * np.random.default_rng(0).normal(size=x.shape))
    assert result.mean_diffusion == pytest.approx(1, rel=0.04)
    slope = result.sel(q=0.6, method="nearest")
    assert slope.drift == pytest.approx(12 * (slope.q - slope.q**3).item(), rel=0.08)
    assert result.noise == pytest.approx(noise, abs=0.02)


@pytest.mark.parametrize("window", [3, 10, 15])
def test_smoothing_is_seen_past(window):
    result = estimate(np.convolve(relaxing(400_000), np.ones(window) / window, "valid"))
    assert result.mean_diffusion == pytest.approx(1 / 50, rel=0.07)


def test_noise_as_large_as_the_signal():
    result = estimate(relaxing(1_000_000) + np.random.default_rng(1).normal(size=1_000_000))
    assert result.noise == pytest.approx(1, rel=0.01)
    assert result.mean_diffusion == pytest.approx(1 / 50, rel=0.06)


def test_a_trackers_zeros_are_glitches():
    series = 500 + 20 * relaxing(200_000)
    series[np.random.default_rng(0).integers(len(series), size=400)] = 0
    assert estimate(series).mean_diffusion == pytest.approx(400 / 50, rel=0.03)


def test_a_pandas_index_tells_the_time_and_the_missing_rows():
    series = pd.Series(relaxing(5000, 10), index=0.5 * np.arange(5000))
    np.testing.assert_array_equal(estimate(series).drift, estimate(series.values, 0.5).drift)
    kept = series.reset_index(drop=True)[lambda x: x > -1]
    gapped = series.where(series > -1).values[kept.index[0] : kept.index[-1] + 1]
    np.testing.assert_array_equal(estimate([kept], lag=1).drift, estimate(gapped, lag=1).drift)
    with pytest.raises(InputError, match="one column"):
        estimate(series.reset_index())
