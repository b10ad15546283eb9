"""The stationary vector of a Markov chain, accurate in its smallest entries too."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.jit import kernel


def stationary(flux: Array) -> Array:
    """Probabilities for a chain whose rows are in proportion to those of the square `flux`.

    Only the states that lead to and from the heaviest row take part; the others get zero.
    """
    probability = np.zeros(len(flux))
    flux = np.ascontiguousarray(flux, dtype=float)
    root = int(flux.sum(axis=1).argmax())
    members = np.flatnonzero(_reached(flux, root) & _reached(flux.T.copy(), root))
    if len(members) == 1:
        probability[root] = 1.0
        return probability
    chain = flux[np.ix_(members, members)]
    solved = _eliminate(chain / chain.sum(axis=1, keepdims=True))
    probability[members] = solved / solved.sum()
    return probability


def quasi_stationary(flux: Array) -> Array:
    """As `stationary`, where an extra last column holds the flux that escapes for good.

    What escapes is put back in proportion to the rows' weights, as the populations do.
    """
    weight = flux.sum(axis=1)
    return stationary(flux[:, :-1] + np.outer(flux[:, -1], weight / weight.sum()))


@kernel()
def _reached(flux: Array, root: int) -> Array:
    seen = np.zeros(len(flux), np.bool_)
    queue = np.empty(len(flux), np.int64)
    seen[root], queue[0] = True, root
    head, tail = 0, 1
    while head < tail:
        for state in range(len(flux)):
            if flux[queue[head], state] > 0 and not seen[state]:
                seen[state], queue[tail] = True, state
                tail += 1
        head += 1
    return seen


@kernel()
def _eliminate(chain: Array) -> Array:
    """Grassmann–Taksar–Heyman elimination, which never subtracts and so loses no digits."""
    size = len(chain)
    for last in range(size - 1, 0, -1):
        leaving = 0.0
        for column in range(last):
            leaving += chain[last, column]
        for row in range(last):
            if chain[row, last] > 0:
                chain[row, last] /= leaving
                for column in range(last):
                    chain[row, column] += chain[row, last] * chain[last, column]
    solved = np.zeros(size)
    solved[0] = 1.0
    for state in range(1, size):
        for row in range(state):
            solved[state] += solved[row] * chain[row, state]
        if solved[state] > 1e100:
            for row in range(state + 1):
                solved[row] *= 1e-100
    return solved
