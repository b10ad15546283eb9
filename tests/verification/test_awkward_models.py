"""Models that are no plain diffusion on a line give the truth, or nothing."""

import numpy as np
import pytest
from scipy import stats

import swarm_flows
from awkward_models import (
    Angle,
    Consensus,
    Jumps,
    Locusts,
    Mill,
    Runaway,
    Squares,
    TwoModes,
    WideTails,
)
from random_problems import passed
from support import rms_error
from swarm_core import analyse

slow = pytest.mark.slow
SMALL = {"walkers": 256, "bursts": 1024}


def zeros(drift):
    q, v = drift.dropna("q").q.values, drift.dropna("q").values
    return (q[:-1] - v[:-1] * np.diff(q) / np.diff(v))[np.diff(np.sign(v)) != 0]


@slow
def test_locusts_have_two_wells():
    """The truth is from long direct simulation."""
    result = analyse(Locusts(), passage=[[-np.inf, -0.7], [0.7, np.inf]])
    assert passed(result)
    np.testing.assert_allclose(zeros(result.drift), [-0.94, 0, 0.94], atol=0.08)
    # The equation holds from 10 steps on, and its error must cover the wells of a single step.
    for well in (-0.94, 0.94):
        assert abs(result.drift.interp(q=well)) < 3 * result.drift_stderr.interp(q=well)
    assert result.relaxation_time == pytest.approx(255, rel=0.04)
    np.testing.assert_allclose(result.passage_time, 617, rtol=0.04)
    one_step = result.sel(lag=1)
    assert one_step.drift_by_lag.interp(q=0.675) == pytest.approx(0.072, abs=0.008)
    np.testing.assert_allclose(
        one_step.diffusion_by_lag.interp(q=[0, 0.93]), [0.026, 0.018], rtol=0.08
    )
    np.testing.assert_allclose(zeros(one_step.drift_by_lag)[[0, -1]], [-0.94, 0.94], atol=0.02)


@slow
def test_a_sweep_of_locusts_is_fitted_from_one_lag(tmp_path):
    config = {
        "model": {"name": "awkward_models:Locusts"},
        "coarse": SMALL,
        "sweep": {"model.n_agents": [10, 20, 30]},
    }
    coarse = swarm_flows.run(config, tmp_path / "s.zarr", report=False)["coarse"].ds
    assert coarse.good_coordinate.all() and not np.ptp(coarse.drift_lags.values[:, 0])
    assert (coarse.mean_diffusion.diff("n_agents") < 0).all()


@pytest.mark.parametrize("periods", [pytest.param({}, marks=slow), {"x": 2 * np.pi}])
def test_an_angle_gets_every_estimate(periods):
    model = Angle()
    model.periods = periods
    result = analyse(model, passage=[[-0.5, 0.5], [2.6, 3.7]], **({} if not periods else SMALL))
    q = result.q
    assert passed(result) and result.passage_time.notnull().all()
    assert result.relaxation_time == pytest.approx(11.2, rel=0.05)
    assert np.sqrt(((result.drift + 4 * np.sin(2 * q) + 0.5 * np.sin(q)) ** 2).mean()) < 0.15
    assert np.sqrt(((result.diffusion - 1) ** 2).mean()) < 0.02
    assert ("taken for an angle" in result.verdict.item()) == (not periods)


def test_two_modes_fail_the_check_at_long_lags():
    result = analyse(TwoModes(), **SMALL)
    assert not result.good_coordinate and result.check_failed.sel(check="correlation")
    assert "failed: correlation" in result.verdict.item()
    assert np.isnan(result.relaxation_time) and result.drift.isnull().all()
    assert result.free_energy.notnull().any()


@slow
def test_wide_tails_are_stationary():
    result = analyse(WideTails())
    exact = -stats.t(5, scale=2 / np.sqrt(5)).logpdf(result.q)
    assert passed(result) and np.isnan(result.escape_time)
    assert rms_error(result.free_energy, result.q, exact - exact.min()) < 0.04
    assert result.relaxation_time == pytest.approx(0.99, rel=0.03)


@slow
def test_a_mill_is_a_long_lived_state_and_no_escape():
    result = analyse(Mill(), range=(0, 1), walkers=256, bursts=256)
    assert (result.q[0], result.q[-1]) == (0.005, 0.995)
    assert np.isnan(result.escape_time)
    assert result.drift_by_lag.sel(q=0.305).notnull().all()
    lifetime = result.verdict.item().partition("It lasts ")[2].split()[0]
    assert 450 < float(lifetime) < 900


def test_consensus_is_timed_from_the_start():
    result = analyse(Consensus(), **SMALL)
    assert abs(result.escape_time - 7.96) < 3 * result.escape_time_stderr < 0.15
    assert abs(result.escape_above - 0.527) < 3 * result.escape_above_stderr < 0.02
    assert "from the model's start" in result.verdict.item()


def test_an_overflow_is_an_escape():
    result = analyse(Runaway(), **SMALL)
    assert abs(result.escape_time - 405) < 3 * result.escape_time_stderr < 60
    assert result.mean_diffusion == pytest.approx(1, rel=0.015)


def test_jumps_have_a_relaxation_time():
    assert analyse(Jumps(), **SMALL).relaxation_time == pytest.approx(0.99, rel=0.05)


def test_uneven_levels_keep_their_values():
    result = analyse(Squares(), **SMALL)
    np.testing.assert_array_equal(result.q, np.arange(21) ** 2)
    assert result.q_mean == pytest.approx(105, abs=0.7)
