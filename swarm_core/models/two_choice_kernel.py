"""Gillespie's algorithm for the two-choice model."""

import numpy as np

from swarm_core.jit import kernel
from swarm_core.model import Array


@kernel()
def run(
    counts: Array, at: Array, out: Array, rng: np.random.Generator, rates: Array, dt: float
) -> None:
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
