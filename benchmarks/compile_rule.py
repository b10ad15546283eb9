"""Time the first steps of two rules: compile_rule.py EMPTY_FOLDER_FOR_THE_CACHE"""

import json
import os
import sys
import time

import swarm_core

if __name__ == "__main__":
    os.environ["NUMBA_CACHE_DIR"], seconds = sys.argv[1], {}
    simulate = swarm_core.simulate
    for turn, rule in ("first", swarm_core.Vicsek()), ("next", swarm_core.Zonal(dimensions=3)):
        start = time.perf_counter()
        simulate(rule, 1, 1)
        seconds[turn] = time.perf_counter() - start
    print(json.dumps(seconds))
