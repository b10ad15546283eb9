"""What the scheduler spends on each task, with tasks that do nothing."""

import json
import time
from pathlib import Path

from dask import delayed

from swarm_flows.clusters.launch import open_cluster
from swarm_flows.clusters.profiles import LocalProfile


def driver_seconds(session, tasks):
    """Processor time of the driver, which holds the scheduler."""
    start = time.process_time()
    with session.stream() as stream:
        for _ in range(tasks):
            stream.submit(delayed(int, pure=False)())
        while stream.awaited:
            list(stream.arrived())
    return time.process_time() - start


if __name__ == "__main__":
    profile = LocalProfile(workers=2, processes=True)
    with open_cluster(profile, logs=Path(), holds_gil=True, notify=print) as session:
        driver_seconds(session, 16)
        print(json.dumps({"task_ms": 1e3 * driver_seconds(session, 2000) / 2000}))
