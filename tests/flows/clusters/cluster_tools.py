"""Tasks that workers can import, and ways to look at a cluster from outside."""

import ctypes
import os
import resource
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import psutil
from dask import delayed

from swarm_flows.clusters.launch import open_cluster


def opened(profile, logs, notes=None, holds_gil=False):
    notify = (notes if notes is not None else []).append
    return open_cluster(profile, logs=logs, holds_gil=holds_gil, notify=notify)


def results(session, tasks):
    """Each task's result as it finishes."""
    with session.stream() as stream:
        for task in tasks:
            stream.submit(task)
        while stream.awaited:
            yield from (result for _, result in stream.arrived())


def eventually(condition, seconds=180):
    """The condition's first true value. The limit only stops a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def stored_square(folder, number, seconds=0.0):
    """Like the product's tasks, this stores its result and skips stored work."""
    path = Path(folder, f"square-{number}")
    if not path.exists():
        time.sleep(seconds)
        path.touch()
    return number * number


def squares(folder, count, seconds=0.0):
    return [delayed(stored_square)(str(folder), number, seconds) for number in range(count)]


def held(folder):
    """Note this process in `folder`, and run until a file named "go" is there."""
    Path(folder, f"pid-{os.getpid()}").touch()
    while not Path(folder, "go").exists():
        time.sleep(0.05)
    return "done"


def holders(folder):
    return {int(path.name.removeprefix("pid-")) for path in Path(folder).glob("pid-*")}


def crash():
    os.kill(os.getpid(), signal.SIGKILL)


def segfault(depth=40):
    """From so deep that faulthandler's dump is longer than any quoted part of the log."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    return segfault(depth - 1) if depth else ctypes.string_at(0)


def chatter():
    print("a model's print")
    with warnings.catch_warnings(action="always"):
        warnings.warn("a model's warning", stacklevel=1)


def fail(error):
    raise error


def blas_threads():
    import scipy.linalg  # noqa: F401
    from threadpoolctl import threadpool_info

    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def listeners(pids):
    return {
        tuple(link.laddr)
        for pid in pids
        for link in psutil.Process(pid).net_connections("inet")
        if link.status == psutil.CONN_LISTEN
    }


# A user's script, with no __main__ guard.
_SCRIPT = """
import signal, sys
from pathlib import Path
sys.path.append({tests!r})
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
from dask import delayed
from flows.clusters.cluster_tools import held, results
from swarm_flows.clusters.launch import open_cluster
from swarm_flows.clusters.profiles import load_profile

print("started")
try:
    profile = load_profile("profile.toml")
    with open_cluster(profile, logs=Path("logs"), holds_gil=False, notify=len) as session:
        list(results(session, [delayed(held)(".") for _ in range(2)]))
except KeyboardInterrupt as stop:
    sys.exit(128 + stop.signal_number)
"""


def start_script(folder, profile, **environment):
    """Start a driver whose tasks never end, in a process group of its own like a shell's."""
    (folder / "profile.toml").write_text(profile)
    (folder / "script.py").write_text(_SCRIPT.format(tests=str(Path(__file__).parents[2])))
    return psutil.Popen(
        [sys.executable, "-W", "error", "-W", "ignore::ResourceWarning", "script.py"],
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
