"""Submit, list and cancel the jobs of one name, on whichever clusters sbatch puts them."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from swarm_flows.clusters.slurm_commands import Unanswered, slurm

ENDED_BY_OTHERS = {"CANCELLED", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL"}
_ENDED = {"COMPLETED", "FAILED", "OUT_OF_MEMORY", "TIMEOUT", "DEADLINE", "GONE", *ENDED_BY_OTHERS}
_NEVER_CLEARS = re.compile(
    "Partition(Config|TimeLimit|NodeLimit|M..Nodes)|PerJob|PerNode|QOSMin|MaxMemPerLimit"
    "|BadConstraints|InvalidQOS|(Account|QOS)NotAllowed|DependencyNeverSatisfied"
)
# A site's wrapper may print other lines too, or drop --parsable.
_ANSWER = re.compile(
    r"^\s*(?:Submitted batch job )?(\d+)(?:(?:;| on cluster )([\w.-]+))?\s*$", re.M | re.ASCII
)
_ROW = re.compile(r"^(\d+)\|([A-Z_]+)\|([^|\n]*)\|(.*)$", re.M)


@dataclass(frozen=True)
class Job:
    id: str
    cluster: str = ""  # the default one
    state: str = "PENDING"
    partitions: str = ""
    reason: str = "None"

    @property
    def ended(self) -> bool:
        return self.state in _ENDED

    @property
    def cancel_command(self) -> list[str]:
        return ["scancel", *_on(self.cluster), self.id]

    @property
    def never_starts(self) -> bool:
        # With a list of partitions, the reason may hold for only one of them.
        sure = self.state == "PENDING" and "," not in self.partitions
        return sure and bool(_NEVER_CLEARS.search(self.reason))


class NamedJobs:
    """If sbatch names clusters, `memo` lists them for other processes, one a line."""

    def __init__(self, name: str, memo: Path) -> None:
        self.memo = memo
        self.selection = [f"--user={os.getuid()}", f"--name={name}"]
        self._clusters: set[str] = set()
        with suppress(OSError):
            self._clusters = set(memo.read_text(errors="replace").splitlines())

    def submit(self, options: Sequence[str], script: str) -> Job:
        try:
            answer = slurm("sbatch", "--parsable", *options, script=script)
        except Unanswered:
            self._remember(asked_clusters(options))
            raise
        found = {Job(*match) for match in _ANSWER.findall(answer)}
        found = {job for job in found if job.cluster} or found
        self._remember([job.cluster for job in found] or asked_clusters(options))
        if len(found) != 1:
            raise Unanswered(f"sbatch's answer does not name one job: {answer.strip()[-200:]!r}")
        return found.pop()

    def listed(self) -> dict[str, Job]:
        """By id, with those that ended in the last few minutes."""
        options = ["--noheader", "--all", "--states=all", "--format=%i|%T|%P|%r", *self.selection]
        return {
            job_id: Job(job_id, cluster, *fields)
            for cluster in self._clusters or {""}
            for job_id, *fields in _ROW.findall(slurm("squeue", *_on(cluster), *options))
        }

    def unfinished(self) -> list[Job]:
        return [job for job in self.listed().values() if not job.ended]

    def cancel_all(self) -> None:
        for cluster in self._clusters or {""}:
            slurm("scancel", *_on(cluster), *self.selection)

    def _remember(self, clusters: list[str]) -> None:
        if new := set(clusters) - self._clusters:
            self._clusters |= new
            if any(self._clusters):
                self.memo.write_text("".join(f"{name}\n" for name in sorted(self._clusters)))


def asked_clusters(options: Sequence[str]) -> list[str]:
    """Those that sbatch is told to choose from, if any."""
    given = [option.partition("=")[2] for option in options if option.startswith("--clusters=")]
    names = given[-1] if given else os.environ.get("SBATCH_CLUSTERS", "")
    return list(filter(None, names.split(",")))


def _on(cluster: str) -> list[str]:
    return [f"--clusters={cluster}"] if cluster else []
