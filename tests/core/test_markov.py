import numpy as np
import pytest

from swarm_core.dynamics.markov import quasi_stationary, stationary


@pytest.mark.parametrize("seed", range(5))
def test_matches_the_leading_eigenvector(seed):
    flux = np.random.default_rng(seed).random((12, 12)) ** 4
    values, vectors = np.linalg.eig((flux / flux.sum(axis=1, keepdims=True)).T)
    leading = vectors[:, values.real.argmax()].real
    np.testing.assert_allclose(stationary(flux), leading / leading.sum(), rtol=1e-9)


def test_keeps_its_digits_200_kt_up():
    up = np.exp(-5.0)
    chain = np.diag(np.full(40, up / 2), 1) + np.diag(np.full(40, 0.5), -1)
    chain += np.diag(1 - chain.sum(axis=1))
    solved = stationary(chain)
    np.testing.assert_allclose(solved / solved[0], up ** np.arange(41), rtol=1e-10)


def test_states_with_no_way_back_get_nothing():
    flux = np.array([[5, 5, 1], [2, 2, 0], [0, 0, 1.0]])
    np.testing.assert_allclose(stationary(flux), [0.5, 0.5, 0])


def test_what_escapes_is_put_back_by_weight():
    chain = np.array([[0.9, 0.1, 0.0], [0.3, 0.6, 0.1]])
    values, vectors = np.linalg.eig(chain[:, :2].T)
    exact = vectors[:, values.argmax()] / vectors[:, values.argmax()].sum()
    np.testing.assert_allclose(quasi_stationary(exact[:, None] * chain), exact)
