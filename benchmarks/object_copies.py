"""What one copy of a Mesa model costs, beside one of its own steps: object_copies.py"""

import time

import numpy as np
from mesa import examples

from swarm_core import ObjectModel

EXAMPLES = {
    "BoidFlockers, 100 agents": lambda seed: examples.BoidFlockers(100, seed=seed),
    "Schelling, 20 × 20": lambda seed: examples.Schelling(20, 20, homophily=0.7, seed=seed),
    "BoltzmannWealth, 100 agents": lambda seed: examples.BoltzmannWealth(seed=seed),
    "VirusOnNetwork, 100 nodes": lambda seed: examples.VirusOnNetwork(100, seed=seed),
}
REPLICAS, REPEATS = 8, 5


class Example(ObjectModel):
    def __init__(self, create):
        self.create = create

    def measure(self, model):
        return {"agents": len(model.agents)}


def milliseconds(work, *arguments):
    """For one replica, the best of several tries."""
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        work(*arguments)
        times.append(time.process_time() - start)
    return 1e3 * min(times) / REPLICAS


def step_directly(create, steps):
    for seed in range(REPLICAS):
        model = create(seed)
        for _ in range(steps):
            model.step()


if __name__ == "__main__":
    print("| Model | Its own step | A copy | 100 steps and a copy, over 100 of its own | Room |")
    for name, create in EXAMPLES.items():
        model, rng = Example(create), np.random.default_rng(0)
        start = model.initial(REPLICAS, rng)
        warm, _ = model.advance(start, np.array([20]), [], rng)
        own = milliseconds(step_directly, create, 100) - milliseconds(step_directly, create, 0)
        copy = milliseconds(model.advance, warm, np.array([0]), [], rng)
        run = milliseconds(model.advance, start, np.array([100]), [], rng)
        row = start["object"].shape[1] // 1024
        print(f"| {name} | {own / 100:.2f} ms | {copy:.1f} ms | {run / own:.1f} | {row} kB |")
