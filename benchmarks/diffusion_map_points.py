"""Write a set of points for the diffusion-map benchmark: NAME COUNT FILE"""

import sys

import numpy as np

from swarm_core import StickSlip
from swarm_core.models.protocol import advance

GROUPS = 5_000


def model_states(n, rng):
    model = StickSlip()
    state, _ = advance(model, model.initial(GROUPS, rng), np.array([2_000]), [], rng)
    features = []
    for _ in range(-(-n // GROUPS)):
        state, _ = advance(model, state, np.array([101]), [], rng)
        features.append(model.features(state))
    return np.concatenate(features)[:n].astype(np.float64)


def swiss_roll(n, rng):
    angle = 1.5 * np.pi * (1 + 2 * rng.random(n))
    return np.column_stack([angle * np.cos(angle), 21 * rng.random(n), angle * np.sin(angle)])


def sheet_in_100_d(n, rng):
    """Five hidden coordinates, bent into 100 noisy features."""
    hidden = rng.normal(size=(n, 5)) * [1, 0.8, 0.6, 0.5, 0.4]
    return np.tanh(hidden @ rng.normal(0, 0.5, (5, 100))) + rng.normal(0, 0.1, (n, 100))


if __name__ == "__main__":
    name, count, path = sys.argv[1:]
    make = {"model states": model_states, "swiss roll": swiss_roll, "100-D": sheet_in_100_d}[name]
    np.save(path, make(int(count), np.random.default_rng(1)))
    print("{}")
