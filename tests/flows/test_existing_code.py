"""The Mesa model of docs/existing-code.md, as a file that is not installed."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from commands import swarm_flows
from swarm_core import simulate
from swarm_flows.model_source import ModelSource

PAGE = (Path(__file__).parents[2] / "docs" / "existing-code.md").read_text()


@pytest.fixture
def voting(tmp_path):
    for text, name in re.findall(r"^```\w+\n(# (\w+\.\w+)\n.*?)^```", PAGE, re.M | re.S):
        (tmp_path / name).write_text(text)
    return ModelSource.find("voters.py:Voting", tmp_path).build({})


def test_the_example_simulates(voting):
    assert simulate(voting, replicas=8, steps=50, seed=1).right.std("replica")[-1] > 0


@pytest.mark.slow
def test_workers_resume_its_stored_objects_and_find_the_exact_free_energy(voting, tmp_path):
    (tmp_path / "two.toml").write_text('kind = "local"\nworkers = 2\n')
    command = shlex.split(re.search(r"^swarm-flows (.*)", PAGE, re.M)[1])
    command += ["--cluster=two.toml", "--no-report", "--set=coarse.interval=20"]
    swarm_flows(*command, cwd=tmp_path)
    swarm_flows(*command, "--set=coarse.steps=600", cwd=tmp_path)
    with xr.open_datatree(tmp_path / "voters.zarr", engine="zarr") as tree:
        resumed = tree["coarse"].to_dataset().load()

    n, k = voting.n, np.arange(voting.n + 1)
    up = (n - k) * (voting.whim + (1 - voting.whim) * k / n)  # by symmetry, down is its reverse
    gap = resumed.free_energy.values + np.log(np.cumprod([1, *(up[:-1] / up[::-1][1:])]))
    assert np.abs(gap - gap.mean()).max() < 4 * resumed.free_energy_stderr.max() < 0.4
