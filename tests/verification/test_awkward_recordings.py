"""Recordings as trackers leave them give the truth, or nothing."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat
from scipy.signal import lfilter

from random_problems import correlated, cubic_well, passed, record
from recorded_series import interpolated
from swarm_core import TwoChoice, estimate, simulate
from swarm_flows.readers.series import read_series

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the real data is not here")
ACROSS = [[-np.inf, -1], [1, np.inf]]
SHAPE, DT = (8, 20_000), 0.04  # with a relaxation time of 2 and a diffusion of 0.5


def stream(seed=0):
    return np.random.default_rng(seed)


def is_near(result, name, truth, tolerance):
    """Within three stated errors, which are themselves within the relative tolerance."""
    error = result[f"{name}_stderr"]
    return bool(((abs(result[name] - truth) < 3 * error) & (error < tolerance * truth)).all())


def stretches(share):
    return (stream(1).random((SHAPE[0], SHAPE[1] // 20)) < share).repeat(20, axis=1)


@pytest.fixture(scope="module")
def plain():
    return correlated(SHAPE, 2 / DT, stream())


FLAWS = {
    "none": lambda x: x,
    "short tracks": lambda x: x[:, :19_980].reshape(-1, 60),
    "half lost": lambda x: np.where(stream(1).random(SHAPE) < 0.5, np.nan, x),
    "every other frame lost": lambda x: np.where(np.arange(SHAPE[1]) % 2, np.nan, x),
    "noise": lambda x: x + 0.2 * stream(1).normal(size=SHAPE),
    "rounding": lambda x: np.round(x / 0.3) * 0.3,
    "smoothing": lambda x: lfilter(np.ones(4) / 4, 1, x)[:, 4:],
    "a code": lambda x: np.where(stream(1).random(SHAPE) < 0.03, -9999, x),
    "interpolation": lambda x: interpolated(x, stretches(0.3)).round(5),
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_no_flaw_biases_an_estimate(plain, flaw):
    result = estimate(FLAWS[flaw](plain), DT, passage=ACROSS)
    assert passed(result)
    assert is_near(result, "mean_diffusion", 0.5, 0.04)
    assert is_near(result, "relaxation_time", 2, 0.05)
    assert is_near(result, "passage_time", 7.05, 0.05)
    core = result.sel(q=slice(-2, 2))
    assert np.polyfit(core.q, core.free_energy, 2)[0] == pytest.approx(0.5, abs=0.025)


def test_noise_is_taken_out_of_the_free_energy():
    x = correlated((8, 100_000), 20, stream()) + 0.5 * stream(1).normal(size=(8, 100_000))
    core = estimate(x).sel(q=slice(-2, 2))
    assert np.polyfit(core.q, core.free_energy, 2)[0] == pytest.approx(1 / 2, abs=0.015)
    assert np.polyfit(core.q, core.free_energy_measured, 2)[0] == pytest.approx(0.4, abs=0.015)


def test_a_range_biases_nothing(plain):
    result = estimate(plain, DT, range=(1.5, 2.5))
    assert is_near(result, "relaxation_time", 2, 0.05)
    assert is_near(result, "mean_diffusion", 0.5, 0.04)
    assert result.probability_outside == pytest.approx(0.94, abs=0.01)


def test_zeros_are_gaps_and_are_counted(plain):
    lost = stretches(0.03)
    result = estimate(np.where(lost, 0, plain + 3), DT)
    assert is_near(result, "mean_diffusion", 0.5, 0.02)
    assert result.cleaned_codes == lost.sum()
    assert f"{lost.sum():,} of them" in result.verdict.item()


def test_copies_have_one_tracks_errors(plain):
    copies, one = estimate(np.tile(plain[0], (10, 1)), DT), estimate(plain[0], DT)
    assert copies.mean_diffusion_stderr == one.mean_diffusion_stderr
    assert "copies" in copies.verdict.item()


def test_differenced_noise():
    noise = 0.1 * np.diff(stream(1).normal(size=(4, 25_001)))
    result = estimate(correlated((4, 25_000), 10 / 0.12, stream()) + noise, 0.12)
    assert passed(result) and is_near(result, "mean_diffusion", 0.1, 0.04)


def test_inertia_with_noise():
    shape, decay = (4, 25_000), np.exp(-0.12 / 8)
    x = np.sqrt(8) * lfilter([1 - decay], [1, -decay], correlated(shape, 1 / 0.12, stream()))
    x += 0.7 * correlated(shape, 8 / 0.12, stream(1)) + 0.2 * stream(2).normal(size=shape)
    result = estimate(x, 0.12)
    if passed(result):
        assert is_near(result, "mean_diffusion", 0.18, 0.12)
    else:
        assert result.diffusion.isnull().all()


def test_five_levels():
    result = estimate(2 * np.round(correlated(100_000, 20, stream()) / 2).clip(-2, 2))
    assert passed(result) and is_near(result, "mean_diffusion", 0.05, 0.1)


def test_a_slow_camera():
    land = cubic_well()
    x = record(land, 0.5, 20, 10_000, stream()) + 0.2 * stream(1).normal(size=(20, 10_000))
    result = estimate(x, 0.5)
    core = result.sel(q=slice(-1.2, 1.2))
    assert passed(result)
    assert np.sqrt(((core.drift - core.q + core.q**3) ** 2).mean()) < 0.05
    assert np.sqrt(((core.diffusion / (0.2 + 0.1 * core.q**2) - 1) ** 2).mean()) < 0.12


@pytest.mark.parametrize("period", [None, 2 * np.pi])
def test_a_heading_that_turns_sharply_now_and_then(period):
    rng, shape = stream(), (8, 20_000)
    turns = rng.normal(0, 0.1, shape) + (rng.random(shape) < 0.005) * rng.uniform(
        -np.pi, np.pi, shape
    )
    result = estimate((turns.cumsum(axis=1) + np.pi) % (2 * np.pi) - np.pi, DT, period=period)
    assert passed(result) and is_near(result, "mean_diffusion", 0.33, 0.05)
    assert is_near(result, "relaxation_time", 4, 0.05)
    assert abs(result.drift).max() < 0.1  # a tenth of what a well half a radian wide would give


def test_ninety_frames_a_second_stamped_in_hundredths(tmp_path):
    frames = np.arange(100_000)
    x = correlated(len(frames), 90, stream()).round(4)
    table = pd.DataFrame({"frame": frames, "time": (frames / 90).round(2), "x": x})
    table.to_csv(tmp_path / "x.csv", index=False)
    assert is_near(estimate(read_series([tmp_path / "x.csv"])), "mean_diffusion", 1, 0.02)


def test_every_fifth_frame(plain):
    frames = pd.RangeIndex(0, SHAPE[1], 5, name="frame")
    result = estimate([pd.Series(track[::5], frames) for track in plain], DT)
    assert is_near(result, "mean_diffusion", 0.5, 0.06)


def test_a_trial_that_starts_with_a_trend_is_told_to_drop_it(plain):
    result = estimate(plain + 3 * np.exp(-np.arange(SHAPE[1]) / 1500), DT)
    assert "Drop the start" in result.verdict.item()
    assert np.isnan(result.relaxation_time)


def test_a_chain_on_uneven_levels_gets_its_own_rates():
    levels, draws, k = np.array([0, 1, 2, 4, 7, 12.0]), stream().random((5_000, 40)), 0
    path = np.array([k := np.clip(k + (by < 0.04) - (by > 0.95), 0, 5) for by in draws]).T
    up, down = 0.04 * np.diff(levels, append=12), 0.05 * np.diff(levels, prepend=0)
    result = estimate(levels[path[:, 500:]])
    np.testing.assert_allclose(result.drift, up - down, atol=0.025)
    np.testing.assert_allclose(result.diffusion, (up**2 / 0.04 + down**2 / 0.05) / 2, rtol=0.15)


def test_wells_that_noise_makes_have_a_straight_drift():
    result = estimate(simulate(TwoChoice(), 16, 50_000, 2_000, seed=1).q)
    assert passed(result) and is_near(result, "relaxation_time", 50, 0.04)
    assert np.sqrt(((result.drift + 0.02 * result.q) ** 2).mean()) < 0.002


@needs_data
@pytest.mark.parametrize("part", [np.real, np.imag, np.abs, np.angle])
def test_no_fish_gets_a_drift_at_odds_with_its_relaxation_time(part):
    """Data: Jhawar et al., Nature Physics 16, 488 (2020)."""
    files = sorted((DATA / "fish").glob("*.mat"))
    assert len(files) == 7
    for trial in map(loadmat, files):
        result = estimate(part(trial["vel_x"] + 1j * trial["vel_y"]).ravel(), 0.12)
        if passed(result):
            # The slope gives the mean rate of all the modes, which is at least the slowest.
            assert 0.9 < -result.drift_slope * result.relaxation_time < 1.5
        else:
            assert result.check_failed.any()
