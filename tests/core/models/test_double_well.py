import numpy as np
import pytest
from scipy import stats

from swarm_core import DoubleWell, simulate


def test_replicas_settle_into_the_boltzmann_distribution():
    model = DoubleWell(barrier=2, tilt=0.7, diffusion=2, dt=1e-3)
    x = simulate(model, replicas=8000, steps=1, burn_in=6000, seed=1).x.values[:, 0]
    grid = np.linspace(-3, 3, 60_001)
    weight = np.exp(-model.potential(grid)).cumsum()
    assert stats.kstest(x, lambda x: np.interp(x, grid, weight / weight[-1])).pvalue > 1e-3


def heun(model, x, kick):
    def drift(x):
        slope = (model.potential(x + 1e-6) - model.potential(x - 1e-6)) / 2e-6
        return -model.diffusion * model.dt * slope

    return x + kick + (drift(x) + drift(x + drift(x) + kick)) / 2


def test_a_step_is_heuns():
    model, rng = DoubleWell(tilt=3, diffusion=1.5), np.random.default_rng(2)
    found = model.step(model.lift(1.4, 200_000, rng), rng)["x"]
    kicks = np.sqrt(2 * model.diffusion * model.dt) * rng.standard_normal(200_000)
    assert stats.ks_2samp(found, heun(model, 1.4, kicks)).pvalue > 1e-3


@pytest.mark.parametrize("parameters", [{}, {"tilt": 2}, {"barrier": 5}])
def test_the_default_step_barely_biases_the_barrier(parameters):
    # The scheme's own stationary distribution, by quadrature on a grid.
    model, x = DoubleWell(**parameters), np.linspace(-1.7, 1.7, 681)
    spread = np.sqrt(2 * model.diffusion * model.dt)
    kicks = np.linspace(-10, 10, 801) * spread
    chance = np.zeros((len(x), len(x)))
    for row, start in zip(chance, x, strict=True):
        ends = heun(model, start, kicks)
        density = stats.norm.logpdf(kicks, scale=spread) - np.log(np.gradient(ends, kicks))
        row[:] = np.exp(np.interp(x, ends, density, left=-np.inf, right=-np.inf))
    # Grassmann, Taksar and Heyman's elimination has no subtractions, so small weights stay exact.
    for k in range(len(x) - 1, 0, -1):
        chance[:k, k] /= chance[k, :k].sum()
        chance[:k, :k] += np.outer(chance[:k, k], chance[k, :k])
    weight = np.ones(len(x))
    for k in range(1, len(x)):
        weight[k] = weight[:k] @ chance[:k, k]
    error = -np.log(weight) - model.potential(x)
    assert np.ptp(error[np.abs(x) <= 1]) < 0.05


def test_it_starts_in_the_left_well_and_lifts_anywhere():
    model, rng = DoubleWell(tilt=1), np.random.default_rng(0)
    assert model.initial(2, rng)["x"].tolist() == [-1, -1]
    assert model.observe(model.lift(0.3, 2, rng))["x"].tolist() == [0.3, 0.3]
    assert model.potential([-1, 0, 1]).tolist() == [-1, 15, 1]
