"""Machine profiles: which cluster a study runs on. Nothing here imports Dask."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from swarm_core.durations import to_seconds
from swarm_core.errors import InputError
from swarm_core.machine import usable_cores, usable_memory
from swarm_flows.bundled import locate
from swarm_flows.settings import Table, read_toml, unknown, validate

# sbatch options that would change what a job runs, or hide it or its log from the driver.
_RESERVED = (
    "wrap", "job-name", "output", "error", "chdir", "array", "wait", "test-only",
    "partition", "account", "time", "mem", "cpus-per-task", "nodes", "ntasks", "quiet",
)  # fmt: skip


def to_bytes(text: str) -> int:
    """Units are powers of 1024, as in SLURM, however they are spelled.

    >>> to_bytes("1.5 GB") == to_bytes("1536M")
    True
    """
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([MGT])(?:i?B)?", text, re.IGNORECASE | re.ASCII)
    if not match or float(match[1]) == 0:
        raise ValueError(f'write a size above zero, such as "500MB" or "16GB", not {text!r}')
    return int(float(match[1]) * 1024 ** (2 + "MGT".index(match[2].upper())))


def _plain(text: str) -> str:
    if not text or not text.isprintable() or set(text) & set("\"'\\"):
        raise ValueError(f"write one line without quotes or backslashes, not {text!r}")
    return text


def _sbatch_option(text: str) -> str:
    match = re.fullmatch(r"--([a-z][a-z-]*)(=.+)?", _plain(text))
    if not match:
        raise ValueError(f'write one long option each, such as "--qos=short", not {text!r}')
    for name in _RESERVED:
        if name.startswith(match[1]):  # sbatch accepts abbreviations
            raise ValueError(f"--{name} is set by swarm-flows or by a key of its own; remove it")
    return text


def _lines(given: Any) -> Any:
    return given.splitlines() if isinstance(given, str) else given


Count = Annotated[int, Field(strict=True, ge=1, le=10_000)]
Bytes = Annotated[int, BeforeValidator(lambda given: to_bytes(str(given)))]
Seconds = Annotated[int, BeforeValidator(lambda given: to_seconds(str(given)))]
Plain = Annotated[str, AfterValidator(_plain)]
SbatchOptions = tuple[Annotated[str, AfterValidator(_sbatch_option)], ...]


class LocalProfile(Table):
    """Workers on this machine."""

    kind: Literal["local"] = "local"
    workers: Annotated[Count, Field(le=1024)] = Field(default_factory=usable_cores)
    processes: StrictBool | None = None
    dashboard: StrictBool = False

    @property
    def slots(self) -> int:
        return self.workers

    @property
    def memory_per_slot(self) -> int:
        return usable_memory() // self.workers


class DriverJob(Table):
    """The batch job that `submit` sends. Its queue and options default to the workers'."""

    cores: Count = 2
    memory: Bytes = to_bytes("4GB")
    walltime: Seconds | None = None
    queue: Plain | None = None
    options: SbatchOptions | None = None


class SlurmProfile(Table):
    """Worker jobs on a SLURM cluster, with one single-threaded worker for each core."""

    kind: Literal["slurm"] = "slurm"
    jobs: Count = 2
    cores: Count = 1
    memory: Bytes = to_bytes("4GB")
    walltime: Seconds = 3600
    lifetime: Seconds | None = None
    startup_timeout: Seconds = 180
    queue: Plain | None = None
    account: Plain | None = None
    interface: Plain | None = None
    prologue: Annotated[tuple[str, ...], BeforeValidator(_lines)] = ()
    options: SbatchOptions = ()
    driver: DriverJob = Field(default_factory=DriverJob)
    dashboard: StrictBool = False

    @model_validator(mode="after")
    def _retires_in_time(self) -> Self:
        if self.lifetime is not None and self.lifetime > self.walltime:
            raise ValueError('lifetime is longer than walltime (a bare number is minutes: "90s"?)')
        return self

    @property
    def working_seconds(self) -> float:
        """How long a job takes new tasks. The rest of its walltime lets the last ones finish."""
        margin = min(max(self.walltime / 10, 60), self.walltime / 3)
        return self.lifetime or self.walltime - margin

    @property
    def slots(self) -> int:
        return self.jobs * self.cores

    @property
    def memory_per_slot(self) -> int:
        return self.memory // self.cores


class SchedulerProfile(Table):
    """A Dask scheduler that is already running."""

    kind: Literal["scheduler"] = "scheduler"
    address: str
    tls_ca_file: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not re.fullmatch(r"(tls|tcp)://[^\s/]+:\d{1,5}", self.address):
            raise ValueError(f"address: write tls://HOST:PORT, not {self.address!r}")
        if self.address.startswith("tls") and not (self.tls_ca_file and self.tls_cert):
            raise ValueError("a tls:// address needs tls_ca_file and tls_cert")
        if self.address.startswith("tcp") and (self.tls_ca_file or self.tls_cert or self.tls_key):
            raise ValueError("TLS files need a tls:// address")
        return self

    @property
    def slots(self) -> None:
        return None

    @property
    def memory_per_slot(self) -> None:
        return None


Profile = LocalProfile | SlurmProfile | SchedulerProfile
_KINDS: dict[str, type[Profile]] = {
    "local": LocalProfile,
    "slurm": SlurmProfile,
    "scheduler": SchedulerProfile,
}


def load_profile(name_or_path: str | Path) -> Profile:
    """The profile in that file, or the bundled one of that name."""
    path = locate(name_or_path, "cluster")
    given = read_toml(path)
    if "kind" not in given:
        raise InputError(f'{name_or_path}: a profile needs kind = "local", "slurm" or "scheduler"')
    if (kind := str(given["kind"])) not in _KINDS:
        raise InputError(f"{name_or_path}: {unknown('kind', kind, _KINDS)}")
    for key in ("tls_ca_file", "tls_cert", "tls_key"):
        if isinstance(given.get(key), str):
            given[key] = path.parent / Path(given[key]).expanduser()
            if not given[key].is_file():
                raise InputError(f"{name_or_path}: {key}: no such file: {given[key]}")
    profile: Profile = validate(_KINDS[kind], given, str(name_or_path))
    return profile
