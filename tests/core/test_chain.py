"""The discretised diffusion, against dense linear algebra and theory."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.linalg import expm

from random_problems import correlated
from swarm_core.dynamics.chain import Chain
from swarm_core.dynamics.passage import passage_times


def random_chain(seed, period):
    rng = np.random.default_rng(seed)
    nodes, links = rng.uniform(0.5, 1.5, 30).cumsum() / 50, 29 + bool(period)
    return Chain(
        nodes, rng.normal(0.1, 0.5, (2, links)), rng.uniform(1e-4, 3e-4, (2, links)), period
    )


def generator(up, down):
    return np.roll(np.diag(up), 1, 1) + np.roll(np.diag(down), -1, 1) - np.diag(up + down)


def in_potential(energy, reach, diffusion):
    nodes = np.linspace(-reach, reach, 301)
    return Chain(nodes, np.diff(energy(nodes))[None], np.full((1, 300), diffusion))


@pytest.mark.parametrize("period", [None, 0.7])
@pytest.mark.parametrize("seed", range(4))
def test_a_random_chain_against_its_dense_generator(seed, period):
    chain, lags = random_chain(seed, period), np.array([1, 2, 4, 10, 20, 50, 100])
    functions = np.array([np.cos(9 * chain.nodes), chain.nodes])
    found, times = chain.expect(functions[:, None], lags), chain.relaxation_time()
    for k, rates in enumerate(zip(*chain.rates, strict=True)):
        dense = generator(*rates)
        exact = np.array([functions @ expm(lag * dense).T for lag in lags])
        np.testing.assert_allclose(found[:, :, k], exact, atol=2e-3)
        np.testing.assert_allclose(chain.probability[k] @ dense, 0, atol=1e-12)
        assert times[k] == pytest.approx(1 / np.sort(-np.linalg.eigvals(dense).real)[1])


def test_the_coefficients_of_the_motion_and_of_one_step():
    chain = in_potential(lambda x: x**2 / 2, 8, 0.3)
    core, decay = np.abs(chain.nodes) < 3, np.exp(-0.3)
    for stepped, pull, spread in [(False, 0.3, 0.3), (True, 1 - decay, (1 - decay**2) / 2)]:
        drift, diffusion = chain.coefficients(stepped)
        np.testing.assert_allclose(drift[0, core], -pull * chain.nodes[core], atol=1e-3)
        np.testing.assert_allclose(diffusion[0, core], spread, rtol=3e-3)


@pytest.mark.parametrize("barrier", [3, 15, 25])
def test_times_over_a_barrier(barrier):
    def energy(x):
        return barrier * (x**2 - 1) ** 2

    def behind(x):
        return np.exp(energy(x)) * quad(lambda y: np.exp(-energy(y)), -2, x)[0]

    chain, exact = in_potential(energy, 1.7, 1e-6), quad(behind, -1, 1)[0] / 1e-6
    found = passage_times(chain, np.array([[-np.inf, -1], [1, np.inf]]))
    np.testing.assert_allclose(found, exact, rtol=0.02)
    # Two states describe a low barrier only roughly.
    assert chain.relaxation_time() == pytest.approx(exact / 2, rel=0.08 if barrier == 3 else 0.02)


@pytest.mark.parametrize("frames", [3, 50])
def test_passages_as_seen_once_a_frame(frames):
    x = correlated(4_000_000, frames, np.random.default_rng(0))
    visits = np.sign(x[np.abs(x) >= 1])
    counted = len(x) / np.count_nonzero(np.diff(visits))
    chain = in_potential(lambda x: x**2 / 2, 6, 1 / frames)
    found = passage_times(chain, np.array([[-np.inf, -1], [1, np.inf]]))
    np.testing.assert_allclose(found, counted, rtol=0.015)
