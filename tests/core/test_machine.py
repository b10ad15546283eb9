import os
import re
import subprocess
import sys

import pytest

from swarm_core import machine

MB = 2**20
TASK = "job_7/step_batch/task_0"
# What /proc/self/cgroup says, and the files under /sys/fs/cgroup.
LIMITED = {
    "version 2 under SLURM": (
        f"0::/slurm/{TASK}",
        {
            "slurm/memory.max": 900 * MB,
            "slurm/job_7/memory.max": 300 * MB,
            "slurm/job_7/cpu.max": "250000 100000",
            f"slurm/{TASK}/memory.max": "max",
            f"slurm/{TASK}/cpu.max": "max 100000",
            "slurm/job_8/memory.max": MB,
        },
    ),
    "version 1 under SLURM": (
        f"5:memory:/slurm/{TASK}\n3:cpu,cpuacct:/slurm/{TASK}\n2:cpuset:/other\n0::/",
        {
            "memory/memory.limit_in_bytes": 2**63 - 4096,
            "memory/slurm/job_7/memory.limit_in_bytes": 300 * MB,
            "cpu/cpu.cfs_quota_us": -1,
            "cpu/cpu.cfs_period_us": 100000,
            "cpu/slurm/job_7/cpu.cfs_quota_us": 300000,
            "cpu/slurm/job_7/cpu.cfs_period_us": 100000,
            "cpu/other/cpu.cfs_quota_us": 100000,
            "cpu/other/cpu.cfs_period_us": 100000,
        },
    ),
    "a container that sees its own group as the root": (
        "0::/docker/a:b",
        {"memory.max": 300 * MB, "cpu.max": "300000 100000"},
    ),
}


@pytest.fixture(autouse=True)
def sixteen_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)


@pytest.mark.parametrize("case", LIMITED)
def test_the_tightest_limit_above_the_process_holds(tmp_path, case):
    membership, files = LIMITED[case]
    for name, content in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert (machine.usable_cores(), machine.usable_memory()) == (3, 300 * MB)


def test_without_cgroups_the_machine_is_the_limit():
    assert machine.usable_cores() == 16
    assert machine.usable_memory() == machine.psutil.virtual_memory().total


def test_a_processors_name_is_short_and_tells_instruction_sets_apart():
    def elsewhere(**variables):
        code = "from swarm_core.machine import processor; print(end=processor())"
        command = [sys.executable, "-c", code]
        return subprocess.check_output(command, env=os.environ | variables, text=True)

    assert re.fullmatch(r"[\w.-]{10,40}", machine.processor())
    assert elsewhere() == machine.processor() != elsewhere(NUMBA_CPU_FEATURES="-fma")
