"""Local linear regression on the map's coordinates: it finds harmonics, and inverts the map."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.diffusion_map.points import draw

SAMPLE = 600
HARMONIC_BELOW = 0.4
MOST_REGRESSORS = 8


def neighbours_needed(dimensions: int) -> int:
    return 10 + 2 * dimensions


def local_linear(offsets: Array) -> Array:
    """Weights (query, neighbour) that read a local linear fit at each query.

    `offsets` is (query, neighbour, coordinate): where the neighbours lie relative to the query.
    """
    squares = np.einsum("qnc,qnc->qn", offsets, offsets)
    reach = np.maximum(squares.max(axis=1, keepdims=True), 1e-300)
    closeness = np.exp(-2 * squares / reach)
    closeness /= closeness.sum(axis=1, keepdims=True)
    offsets = offsets / np.sqrt(reach)[..., None]
    mean = closeness[:, None] @ offsets
    centred = offsets - mean
    weighted = centred * closeness[..., None]
    # The ridge flattens directions in which the neighbours do not spread.
    spread = centred.mT @ weighted + 1e-4 * np.eye(offsets.shape[2])
    weights: Array = closeness - (weighted @ np.linalg.solve(spread, mean.mT))[..., 0]
    return weights


def independence(vectors: Array, stationary: Array, rng: np.random.Generator) -> Array:
    """For each component, the share of its spread that the earlier independent ones leave open.

    This is the leave-one-out test of Dsilva, Talmon, Coifman and Kevrekidis (2018), on a sample.
    """
    rows, chance = draw(stationary, SAMPLE, rng)
    sample, mass = vectors[rows], stationary[rows] / chance
    shares = np.ones(vectors.shape[1])
    squares = np.diag(np.full(len(rows), np.inf))
    independent: list[int] = []
    near, weights = np.zeros((len(rows), 0), int), np.zeros((len(rows), 0))  # these predict 0
    for component, values in enumerate(sample.T):
        # A mode that lives on points outside the sample cannot be judged, so it stands.
        if (variance := mass @ values**2) < 0.1:
            continue
        errors = values - (weights * values[near]).sum(axis=1)
        shares[component] = min(np.sqrt(mass @ errors**2 / variance), 1)
        if shares[component] >= HARMONIC_BELOW and len(independent) < MOST_REGRESSORS:
            independent.append(component)
            count = min(neighbours_needed(len(independent)), len(rows) - 1)
            squares += np.subtract.outer(values, values) ** 2
            near = squares.argpartition(count, axis=1)[:, :count]
            known = sample[:, independent]
            weights = local_linear(known[near] - known[:, None])
    return shares
