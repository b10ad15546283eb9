"""What every benchmark shares: peers' environments, isolated measurements, rows of the table."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
PEERS = Path(os.environ.get("SWARM_FLOWS_PEERS", HERE / ".peers"))
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


class Row(NamedTuple):
    case: str
    ours: str
    other: str = ""
    ratio: str = ""


def peer_python(name, *requirements):
    """The interpreter of a peer's own environment, which is made on first use."""
    python = PEERS / name / "bin" / "python"
    ready = PEERS / name / "ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS / name], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        ready.touch()
    return python


def measure(script, *arguments, python=sys.executable, cores=1):
    """Run a script of this folder in a fresh process, pinned to that many cores.

    Returns the JSON object on its last line of output, plus its `peak_mb`.
    """
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    environment |= dict.fromkeys(THREAD_LIMITS, str(cores))
    allowed = sorted(os.sched_getaffinity(0))[-cores:]
    with subprocess.Popen(
        [python, HERE / script, *map(str, arguments)],
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{script} {arguments} failed")
    return json.loads(output.splitlines()[-1]) | {"peak_mb": usage.ru_maxrss / 1024}
