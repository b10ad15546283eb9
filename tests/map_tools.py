"""Point sets for the diffusion map, and the dense float64 calculation that is its oracle."""

from functools import cache

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from swarm_core import StickSlip
from swarm_core.models.protocol import advance


@cache
def model_states(n, seed=1):
    """Features of independent stick-slip groups, and their R."""
    model, rng = StickSlip(), np.random.default_rng(seed)
    state, _ = advance(model, model.initial(n, rng), np.array([1_500]), [], rng)
    return model.features(state).astype(np.float64), model.observe(state)["R"]


def swiss_roll(n):
    rng = np.random.default_rng(1)
    angle = 1.5 * np.pi * (1 + 2 * rng.random(n))
    return np.c_[angle * np.cos(angle), 21 * rng.random(n), angle * np.sin(angle)], angle


def sheet_in_100_d(n):
    rng = np.random.default_rng(1)
    hidden = rng.normal(size=(n, 3)) * [1, 0.7, 0.5]
    return np.tanh(hidden @ rng.normal(0, 0.5, (3, 100))) + rng.normal(0, 0.1, (n, 100))


def gaussian(n, features=3, seed=1):
    return np.random.default_rng(seed).normal(size=(n, features))


def dense_kernel(rows, columns, sigma):
    return np.exp(-cdist(rows, columns, "sqeuclidean") / sigma**2)


def dense_walk(points, sigma, alpha=0.0):
    """The Markov matrix and its stationary weights."""
    kernel = dense_kernel(points, points, sigma)
    weights = kernel.sum(axis=1) ** -alpha
    kernel *= np.outer(weights, weights)
    degrees = kernel.sum(axis=1)
    return kernel / degrees[:, None], degrees / degrees.sum()


def dense_map(points, sigma, alpha=0.0):
    """All eigenvalues and eigenvectors but the trivial pair."""
    walk, stationary = dense_walk(points, sigma, alpha)
    root = np.sqrt(stationary)[:, None]
    values, vectors = eigh(root * walk / root.T, driver="evd")
    return values[-2::-1], vectors[:, -2::-1] / root


def assert_matches_dense(result, points, value_error=1e-5, vector_error=1e-4):
    values, vectors = dense_map(points, result.attrs["sigma"], result.attrs["alpha"])
    count = result.sizes["component"]
    np.testing.assert_allclose(result["eigenvalues"], values[:count], rtol=0, atol=value_error)
    steps = -np.diff(values, prepend=1, append=0)
    separated = np.minimum(steps[:-1], steps[1:]) > 0.02 * np.minimum(values, 1 - values)
    for component in np.flatnonzero(separated[:count]):
        ours, theirs = result["embedding"].values[:, component], vectors[:, component]
        assert 1 - abs(ours @ theirs) / np.linalg.norm(ours) / np.linalg.norm(theirs) < vector_error
