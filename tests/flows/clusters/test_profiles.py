import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swarm_core.durations import to_seconds
from swarm_core.errors import InputError
from swarm_flows.clusters.profiles import SlurmProfile, load_profile


def load(tmp_path, text):
    (tmp_path / "profile.toml").write_text(text)
    return load_profile(tmp_path / "profile.toml")


def test_the_default_local_profile_sees_what_dask_sees():
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    profile = load_profile("local")
    assert profile.slots == CPU_COUNT
    assert profile.memory_per_slot == MEMORY_LIMIT // CPU_COUNT


def test_slurm_slots_share_their_jobs_memory(tmp_path):
    profile = load(tmp_path, 'kind = "slurm"\njobs = 3\ncores = 4\nmemory = "2 GiB"')
    assert (profile.slots, profile.memory_per_slot) == (12, 2**29)


@pytest.mark.parametrize("name", ["local", "slurm"])
def test_the_commented_keys_of_bundled_profiles_are_valid(tmp_path, name):
    import re

    from swarm_flows.bundled import locate

    text, keys = re.subn(
        r"(?m)^# (\w+ = )(?=[\"\[\d]|true *(#|$))", r"\1", locate(name, "cluster").read_text()
    )
    assert keys >= 2
    assert load(tmp_path, text).kind == name


def test_tls_files_are_found_beside_the_profile(tmp_path):
    (tmp_path / "all.pem").touch()
    text = 'kind = "scheduler"\naddress = "tls://127.0.0.1:1"\n'
    profile = load(tmp_path, text + 'tls_ca_file = "all.pem"\ntls_cert = "all.pem"')
    assert profile.tls_cert == tmp_path / "all.pem"
    assert profile.slots is None


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("workers = 2", "needs kind"),
        ('kind = "slrum"', "did you mean 'slurm'"),
        ('kind = "local"\nworker = 2', "did you mean 'workers'"),
        ('kind = "local"\nworkers = 0', "workers: .*greater"),
        ('kind = "local"\nworkers = true', "workers: .*integer"),
        ('kind = "local"\nworkers = 5000', "workers: .*1024"),
        ('kind = "slurm"\nmemory = 16', "memory: write a size"),
        ('kind = "slurm"\nwalltime = "soon"', "walltime: write a time"),
        ('kind = "slurm"\nwalltime = "0:00"', "walltime: write a time"),
        ('kind = "slurm"\nwalltime = "10m"\nlifetime = "1h"', "longer than walltime"),
        ('kind = "slurm"\nqueue = "a\\necho b"', "queue: write one line"),
        ('kind = "slurm"\naccount = "a\\" --qos=b"', "account: write one line"),
        ('kind = "slurm"\noptions = ["-q short"]', "options: write one long option"),
        ('kind = "slurm"\noptions = ["--qos=a\\n#SBATCH --hold"]', "options: write one line"),
        ('kind = "slurm"\noptions = ["--wra=ls"]', "--wrap is set by"),
        ('kind = "slurm"\n[driver]\noptions = ["--output=x"]', "driver.options: --output"),
        ('kind = "scheduler"\naddress = "127.0.0.1:1"', "tls://HOST:PORT"),
        ('kind = "scheduler"\naddress = "tls://127.0.0.1:1"', "needs tls_ca_file"),
        ('kind = "scheduler"\naddress = "tls://127.0.0.1:1"\ntls_key = "no"', "no such file"),
    ],
)
def test_a_bad_profile_gets_one_line(tmp_path, text, complaint):
    with pytest.raises(InputError, match=complaint) as refusal:
        load(tmp_path, text)
    assert "\n" not in str(refusal.value)


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.integers(1, 30 * 86400))
def test_jobs_retire_before_their_walltime_however_it_is_written(seconds):
    minutes, second = divmod(seconds, 60)
    hours, minute = divmod(minutes, 60)
    for text in (
        f"{seconds}s",
        f"{minutes}:{second}",
        f"{hours}:{minute:02}:{second:02}",
        f"{hours // 24}-{hours % 24}:{minute}:{second}",
    ):
        assert to_seconds(text) == seconds
    assert 0.66 * seconds < SlurmProfile(walltime=text).working_seconds <= 0.9001 * seconds


def test_profiles_and_job_scripts_load_without_dask():
    code = "import sys, swarm_flows.clusters.submit; sys.exit('dask' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
