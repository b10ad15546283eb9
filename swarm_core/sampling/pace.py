"""Time a model."""

import time

import numpy as np

from swarm_core.models.protocol import take
from swarm_core.sampling.restriction import Restriction

AMPLE_STEPS = 2_000_000  # for each second allowed; a fast model needs no longer


def measure_pace(restriction: Restriction, batch: int, every: int, seconds: float) -> float:
    """The seconds for a step of one replica in a `batch`, with q read `every` so many steps.

    It takes about that many `seconds`, besides compiling: a slow model gets a smaller batch.
    """
    rng, size, looks = np.random.default_rng(0), min(batch, 8), 1
    state, _ = restriction.trace(restriction.model.initial(size, rng), np.array([1]), rng)
    while True:
        state, start = take(state, np.arange(size) % min(batch, 8)), time.perf_counter()
        state, _ = restriction.trace(state, every * np.arange(1, looks + 1), rng)
        taken, steps = time.perf_counter() - start, size * every * looks
        if taken > seconds / 3 or steps > AMPLE_STEPS * seconds:
            return taken / steps
        size, looks = (min(4 * size, batch), looks) if size < batch else (size, 3 * looks)
