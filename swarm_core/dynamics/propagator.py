"""exp(τL) f for many birth–death generators L at once, which vary along the last axis."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.jit import kernel

# exp(z) ≈ Σ WEIGHTS[k] / (1 − POLE z)^(k+1), to third order, and zero for the stiffest modes.
# Unlike eigenvectors, it keeps its digits 100 kT up, and on a ring that carries a current.
POLE = 0.4358665215084590
WEIGHTS = np.linalg.solve([[1, 1, 1], [1, 2, 3], [1, 3, 6]], [1, 1 / POLE, 1 / (2 * POLE**2)])


@kernel()
def propagate(up: Array, down: Array, functions: Array, lags: Array, steps: Array) -> Array:
    """The expectation of each function after each rising lag, over (lag, function, node, chain).

    `up` and `down` are the rates over (node, chain); the last node's `up` leads to the first.
    `steps` is the number of time steps from each lag's predecessor.
    """
    count, nodes, chains = functions.shape
    result = np.zeros((len(lags), count, nodes, chains))
    factors = np.zeros((4, nodes, chains))
    stage = np.empty((nodes, chains))
    for k in range(len(lags)):
        _factorise(up, down, POLE * (lags[k] - (lags[k - 1] if k else 0)) / steps[k], factors)
        for f in range(count):
            total = result[k, f]
            for step in range(steps[k]):
                source = total if step else result[k - 1, f] if k else functions[f]
                for i in range(nodes):
                    for c in range(chains):
                        stage[i, c], total[i, c] = source[i, c], 0.0
                for weight in WEIGHTS:
                    _solve(factors, stage, weight, total)
    return result


@kernel()
def _factorise(up: Array, down: Array, time: float, factors: Array) -> None:
    """Of 1 − time L. The last node is set apart, so that the others form an open chain."""
    scale, below, above, border = factors[0], factors[1], factors[2], factors[3]
    last, chains = len(up) - 1, up.shape[1]
    for i in range(last):
        for c in range(chains):
            rise, fall = time * up[i, c], time * down[i, c]
            scale[i, c] = 1 / (1 + rise + fall * (1 - above[i - 1, c] if i else 1.0))
            below[i, c], above[i, c] = fall * scale[i, c], rise * scale[i, c]
            border[i, c] = below[i, c] * (border[i - 1, c] if i else 1.0)
    for c in range(chains):
        border[last, c] = 1.0
    for i in range(last - 1, -1, -1):
        for c in range(chains):
            border[i, c] += above[i, c] * border[i + 1, c]
    for c in range(chains):
        rise, fall = time * up[last, c], time * down[last, c]
        scale[last, c] = 1 / (1 + rise * (1 - border[0, c]) + fall * (1 - border[last - 1, c]))
        below[last, c], above[last, c] = fall * scale[last, c], rise * scale[last, c]


@kernel()
def _solve(factors: Array, u: Array, weight: float, total: Array) -> None:
    """Divide `u` by the factorised matrix in place, and add a multiple of it to `total`."""
    scale, below, above, border = factors[0], factors[1], factors[2], factors[3]
    last, chains = len(u) - 1, u.shape[1]
    for c in range(chains):
        u[0, c] *= scale[0, c]
    for i in range(1, last):
        here, before, own, pull = u[i], u[i - 1], scale[i], below[i]
        for c in range(chains):
            here[c] = own[c] * here[c] + pull[c] * before[c]
    for i in range(last - 2, -1, -1):
        here, after, pull = u[i], u[i + 1], above[i]
        for c in range(chains):
            here[c] += pull[c] * after[c]
    end = u[last]
    for c in range(chains):
        end[c] = (
            scale[last, c] * end[c] + below[last, c] * u[last - 1, c] + above[last, c] * u[0, c]
        )
        total[last, c] += weight * end[c]
    for i in range(last):
        here, pull, summed = u[i], border[i], total[i]
        for c in range(chains):
            here[c] += pull[c] * end[c]
            summed[c] += weight * here[c]
