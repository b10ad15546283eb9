import os
from pathlib import Path

import pytest

from flows.clusters.cluster_tools import eventually
from slurm.slurm_tools import cancel, jobs


@pytest.fixture(autouse=True)
def empty_queue():
    """These tests cancel every job that they see, so they run in the sandbox only, one by one."""
    conf = os.environ.get("SLURM_CONF")
    if not conf or "ClusterName=sandbox\n" not in Path(conf).read_text():
        pytest.fail("run the SLURM tests inside the sandbox: see .ci/slurm-sandbox.sh")
    yield
    try:
        eventually(lambda: not jobs(), seconds=15)
    finally:
        if left := jobs():
            cancel(*left)
