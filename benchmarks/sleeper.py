"""A model that sleeps in place of computing, so that two cores can stand in for many."""

import time
from pathlib import Path

import numpy as np


class Sleeper:
    """An exact Ornstein–Uhlenbeck process, which adds each of its sleeps to a `ledger` file."""

    dt = 1.0

    def __init__(self, ledger, seconds_a_step, memory):
        self.ledger, self.seconds_a_step, self.memory = Path(ledger), seconds_a_step, memory

    def initial(self, n, rng):
        return {"x": np.zeros(n)}

    def step(self, state, rng):
        return self.advance(state, [1], [], rng)[0]

    def advance(self, state, at, record, rng):
        x, path = state["x"], []
        for decay in np.exp(-np.diff(at, prepend=0) / self.memory):
            x = decay * x + np.sqrt(1 - decay**2) * rng.standard_normal(len(x))
            path.append(x)
        time.sleep(seconds := self.seconds_a_step * len(x) * at[-1])
        with self.ledger.open("a") as file:
            print(seconds, file=file)
        return {"x": x}, dict.fromkeys(record, np.array(path))

    def observe(self, state):
        return state
