"""Time `simulate`, or short calls of `advance`. Prints the best of three timed runs.

Usage: simulation_ours.py simulate|advance MODEL N_AGENTS REPLICAS STEPS EVERY first|all
"""

import json
import sys
import time
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from swarm_core import simulate
from swarm_core.models import BUILT_IN
from swarm_core.models.trial import observables

sys.path.append(str(Path(__file__).parents[1] / "tests"))
AS_USERS_WRITE_THEM = {"stick_slip_rule": "rules:StickSlipRule"}


def main(call, name, n, replicas, steps, every, record):
    model = resolve_name((BUILT_IN | AS_USERS_WRITE_THEM).get(name, f"users_rules:{name}"))(
        n_agents=n
    )
    names = observables(model)[: 1 if record == "first" else None]
    simulate(model, 1, 1)
    times = []
    for seed in range(3):
        start = time.process_time()
        if call == "simulate":
            last = simulate(model, replicas, steps, every=every, seed=seed, record=names)[names[0]]
            last = last.values[:, -1]
        else:
            rng, at = np.random.default_rng(seed), np.array([every])
            state = model.initial(replicas, rng)
            for _ in range(steps // every):
                state, records = model.advance(state, at, names, rng)
            last = records[names[0]][-1]
        times.append(time.process_time() - start)
    print(json.dumps({"seconds": min(times), "last": last.tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:7]), sys.argv[7])
