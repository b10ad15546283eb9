"""What the scheduler spends on each task and each dependency, with tasks that do nothing."""

import json
import time
from pathlib import Path

from dask import delayed

from swarm_flows.clusters.launch import open_cluster
from swarm_flows.clusters.profiles import LocalProfile


def driver_seconds(session, first, second):
    """Processor time of the driver, which holds the scheduler, for two layers wholly joined."""
    early = [delayed(int, pure=False)() for _ in range(first)]
    late = [delayed(max, pure=False)(0, 0, *early) for _ in range(second)]
    start = time.process_time()
    list(session.run(early + late))
    return time.process_time() - start


if __name__ == "__main__":
    profile = LocalProfile(workers=2, processes=True)
    with open_cluster(profile, logs=Path(), holds_gil=True, notify=print) as session:
        driver_seconds(session, 8, 8)
        task = driver_seconds(session, 0, 2000) / 2000
        dependency = (driver_seconds(session, 128, 128) - 256 * task) / 128**2
    print(json.dumps({"task_ms": 1e3 * task, "dependency_ms": 1e3 * dependency}))
