"""Two exact ways to step the two-choice model."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.jit import kernel


@kernel()
def jump(
    counts: Array, at: Array, out: Array, rng: np.random.Generator, cumulative: Array, guide: Array
) -> None:
    """Draw each step from its distribution. ``guide`` says where to start looking in that."""
    n, row = len(cumulative) - 1, 0
    for step in range(1, at[-1] + 1):
        for r in range(len(counts)):
            old, u = counts[r], rng.random()
            new = guide[old, int(u * guide.shape[1])]
            while cumulative[old, new] <= u:
                new += 1
            counts[r] = new
        if step == at[row]:
            for r in range(len(counts) if len(out) else 0):
                out[0, row, r] = (2 * counts[r] - n) / n
            row += 1


@kernel()
def gillespie(
    counts: Array, at: Array, out: Array, rng: np.random.Generator, rates: Array, dt: float
) -> None:
    """Follow every switch."""
    n = rates.shape[1] - 1
    for r in range(len(counts)):
        k = counts[r]
        switch = rng.standard_exponential() / (rates[0, k] + rates[1, k])
        for row in range(len(at)):
            while switch < at[row] * dt:
                k += 2 * (rng.random() * (rates[0, k] + rates[1, k]) < rates[0, k]) - 1
                switch += rng.standard_exponential() / (rates[0, k] + rates[1, k])
            if len(out):
                out[0, row, r] = (2 * k - n) / n
        counts[r] = k
