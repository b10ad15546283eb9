"""Time one command: command_once.py FOLDER EMPTY_CACHE ARGUMENT...

Memory is the peak of the sum over the driver and its workers.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil

if __name__ == "__main__":
    folder, empty_cache, *arguments = sys.argv[1:]
    environment = os.environ | ({"NUMBA_CACHE_DIR": empty_cache} if empty_cache else {})
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start, driver_peak, total_peak = time.perf_counter(), 0, 0
    command = [sys.executable, "-m", "swarm_flows", *arguments]
    driver = psutil.Popen(command, cwd=folder, env=environment, **silent)
    while True:
        with suppress(psutil.Error):
            sizes = [one.memory_info().rss for one in (driver, *driver.children(recursive=True))]
            driver_peak, total_peak = max(driver_peak, sizes[0]), max(total_peak, sum(sizes))
        with suppress(psutil.TimeoutExpired):
            status = driver.wait(timeout=0.1)
            break
    seconds = time.perf_counter() - start
    found = {"seconds": seconds, "driver_mb": driver_peak / 1e6, "total_mb": total_peak / 1e6}
    print(json.dumps(found | {"status": status}))
