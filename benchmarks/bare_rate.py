"""A model's steps a second with nothing around it: bare_rate.py CONFIG [OBSERVABLE]

The observable, if one is named, is recorded at every step.
"""

import json
import sys
import time

import numpy as np

from swarm_core.models.protocol import advance
from swarm_flows.study import load_study

if __name__ == "__main__":
    model, rng = load_study(sys.argv[1]).model(), np.random.default_rng(0)
    record, rates = sys.argv[2:], []
    at = np.arange(1, 501) if record else np.array([500])
    for replicas in 512, 4096:
        state, steps, start = model.initial(replicas, rng), 0, None
        while not start or time.perf_counter() - start < 2:
            state, _ = advance(model, state, at, record, rng)
            steps, start = (steps + 500, start) if start else (0, time.perf_counter())
        rates.append(replicas * steps / (time.perf_counter() - start))
    print(json.dumps({"rate": max(rates)}))
