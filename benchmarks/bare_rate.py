"""A model's steps a second with nothing around it: bare_rate.py CONFIG"""

import json
import sys
import time

import numpy as np

from swarm_core.model import advance
from swarm_flows.study import load_study

if __name__ == "__main__":
    model, rng = load_study(sys.argv[1]).model(), np.random.default_rng(0)
    rates = []
    for replicas in 512, 4096:
        state, steps, start = model.initial(replicas, rng), 0, None
        while not start or time.perf_counter() - start < 2:
            state, _ = advance(model, state, np.array([1000]), [], rng)
            steps, start = (steps + 1000, start) if start else (0, time.perf_counter())
        rates.append(replicas * steps / (time.perf_counter() - start))
    print(json.dumps({"rate": max(rates)}))
