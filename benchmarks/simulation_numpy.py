"""Time a model that is written in NumPy, in blocks of as many replicas as suit NumPy best.

Usage: simulation_numpy.py MODEL N_AGENTS STEPS EVERY. Prints the time and size of the fastest
block, and the last values of all blocks.
"""

import json
import sys
import time
from runpy import run_path

import numpy as np

from harness import HERE

CLASSES = {"stick_slip": "StickSlip", "locusts": "Locusts", "zonal": "Zonal", "vicsek": "Vicsek"}
# With fewer pairs the interpreter's overhead shows, and with more they outgrow the cache.
PAIRS_IN_BLOCK = 64_000
ENOUGH_SECONDS = 1.5


def first_observable(model, replicas, steps, every, rng):
    state, series = model.initial(replicas, rng), []
    for _ in range(steps // every):
        for _ in range(every):
            state = model.step(state, rng)
        series.append(next(iter(model.observe(state).values())))
    return series


def main(name, n, steps, every):
    file = HERE.parent / "tests" / "numpy_models.py" if name in CLASSES else HERE / "users_rules.py"
    model = run_path(str(file))[CLASSES.get(name, f"{name}InNumPy")](n_agents=n)
    replicas, rng = max(1, PAIRS_IN_BLOCK // n**2), np.random.default_rng(0)
    # After freeing a large array, glibc stops handing memory back to the system at every step.
    np.empty(2**21)
    times, last = [], []
    while len(times) < 2 or sum(times) < ENOUGH_SECONDS:
        start = time.process_time()
        series = first_observable(model, replicas, steps, every, rng)
        times.append(time.process_time() - start)
        last += series[-1].tolist()
    print(json.dumps({"seconds": min(times), "replicas": replicas, "last": last}))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
