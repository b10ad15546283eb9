import os
from pathlib import Path

import pytest

from flows.clusters.cluster_tools import eventually
from slurm.slurm_tools import REAL, cancel, jobs


@pytest.fixture(autouse=True)
def empty_queue():
    """These tests cancel every job that they see, so they run in the sandbox only, one by one."""
    conf = os.environ.get("SLURM_CONF")
    if not conf or "ClusterName=multinode\n" not in Path(conf).read_text():
        pytest.fail("run the SLURM tests inside the sandbox: see .ci/slurm-multinode.sh")
    yield
    try:
        eventually(lambda: not jobs(), seconds=15)
    finally:
        if left := jobs():
            cancel(*left)


@pytest.fixture
def wrap(tmp_path_factory, monkeypatch):
    """Put a site's script in front of a command. It has `$real`, and a folder of its own."""
    folder = tmp_path_factory.mktemp("wrappers")
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def write(name, script):
        (folder / name).write_text(f"#!/bin/bash\ncd {folder}\nreal={REAL[name]}\n{script}\n")
        (folder / name).chmod(0o755)
        return folder

    return write
