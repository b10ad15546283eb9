"""`analyse` and `CoarseSDE`, as the docs use them."""

import numpy as np
import pytest
import xarray as xr

from random_problems import correlated
from support import OrnsteinUhlenbeck
from swarm_core import CoarseSDE, DoubleWell, InputError, analyse, estimate, simulate

SMALL = {"walkers": 256, "bursts": 512}
ACROSS = [[-np.inf, -0.8], [0.8, np.inf]]


@pytest.fixture(scope="module")
def wells():
    return analyse(DoubleWell(barrier=3, tilt=0.5, dt=0.002), passage=ACROSS, **SMALL)


def test_the_equation_is_the_results_own(wells):
    sde = CoarseSDE.from_dataset(wells)
    known = wells.dropna("q", subset=["drift"])
    np.testing.assert_allclose(sde.drift(known.q), known.drift, rtol=1e-9)
    np.testing.assert_allclose(sde.diffusion(known.q), known.diffusion, rtol=1e-9)
    assert np.isnan(sde.drift(50.0))
    low = wells.q[wells.free_energy < 4]
    assert np.std(sde.free_energy(low) - wells.free_energy.sel(q=low)) < 0.05
    assert sde.relaxation_time() == pytest.approx(wells.relaxation_time.item(), rel=0.05)
    np.testing.assert_allclose(sde.passage_times(ACROSS), wells.passage_time, rtol=0.06)
    scatter = np.std([one.drift(known.q) for one in sde.replicates()], axis=0)
    np.testing.assert_allclose(np.sqrt(7) * scatter, known.drift_stderr, rtol=1e-6)


def test_it_is_a_model_with_the_same_slow_dynamics(wells):
    again = analyse(CoarseSDE.from_dataset(wells), passage=ACROSS, **SMALL)
    assert again.attrs["variable"] == "x" and again.good_coordinate
    np.testing.assert_allclose(again.passage_time, wells.passage_time, rtol=0.1)


def test_a_slow_cameras_equation_runs_between_the_frames_and_without_noise():
    rng = np.random.default_rng(0)
    x = correlated((16, 30_000), 3, rng) + 0.3 * rng.normal(size=(16, 30_000))
    sde = CoarseSDE.from_dataset(estimate(x, dt=0.5, name="speed", range=(0, 1)))
    run = simulate(sde, replicas=200, steps=1000, seed=1).speed
    assert run.time[0] == 0.5
    assert run.var() == pytest.approx(1, abs=0.03)
    assert (run * run.shift(time=3)).mean() == pytest.approx(np.exp(-1), abs=0.02)


def test_a_turning_angle_goes_on_turning():
    turns = np.random.default_rng(0).normal(3, 10, (8, 20_000))
    result = estimate(turns.cumsum(axis=1) % 360, period=360)
    assert result.relaxation_time == pytest.approx((360 / 2 / np.pi) ** 2 / 50, rel=0.03)
    sde = CoarseSDE.from_dataset(result)
    steps = np.diff(np.unwrap(simulate(sde, 100, 1000, seed=1).q, period=360))
    assert sde.periods == {"q": 360}
    assert (steps.mean(), steps.std()) == pytest.approx((3, 10), abs=0.12)


def test_no_equation_is_made_of_what_has_none(wells):
    noise = estimate(np.random.default_rng(0).normal(size=5_000))
    for result, message in [
        (noise, "no equation"),
        (xr.concat([wells, wells], "tilt", data_vars="all"), r"sel\(tilt="),
        (xr.Dataset(), "no coarse result"),
    ]:
        with pytest.raises(InputError, match=message):
            CoarseSDE.from_dataset(result)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (OrnsteinUhlenbeck, {}, "model object"),
        (OrnsteinUhlenbeck(), {"walker": 100}, "unknown setting 'walker'"),
        (OrnsteinUhlenbeck(), {"bins": 1}, "bins must be"),
        (OrnsteinUhlenbeck(), {"seed": -1}, "seed must be"),
        (OrnsteinUhlenbeck(), {"variable": "y"}, "no observable 'y'"),
        (OrnsteinUhlenbeck(), {"variable": "diffusion_map"}, "features"),
    ],
)
def test_analyse_refuses(model, options, message):
    with pytest.raises(InputError, match=message):
        analyse(model, **options)
