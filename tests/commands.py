"""Run the real command, and compare the stores that it leaves."""

import subprocess
import sys

import xarray as xr

COMMAND = [sys.executable, "-W", "error::UserWarning", "-m", "swarm_flows"]

# Every stage, in about a second.
SMALL = """
[model]
name = "stick_slip"
[coarse]
range = [-0.6, 0.9]
bins = 15
walkers = 256
steps = 1500
bursts = 16000
lags = [2, 20, 50, 100]
passage = [[-inf, 0.0], [0.5, inf]]
[reference]
replicas = 16
steps = 10000
trace_steps = 400
[diffusion_map]
samples = 300
sigma = 0.5
"""


def swarm_flows(*arguments, cwd, check=True):
    done = subprocess.run([*COMMAND, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    assert (done.returncode == 0) == check, done.stderr
    assert "Warning" not in done.stderr
    assert "Traceback" not in done.stderr
    return done


def assert_same_arrays(one, other):
    with xr.open_datatree(one, engine="zarr") as a, xr.open_datatree(other, engine="zarr") as b:
        assert a.children
        xr.testing.assert_equal(a, b)
