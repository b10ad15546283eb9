"""Say what a run would do, and do none of it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from swarm_flows.clusters.profiles import Profile
from swarm_flows.clusters.submit import job_scripts
from swarm_flows.places import logs_folder
from swarm_flows.sizing import LIBRARY_BYTES, Size, gigabytes
from swarm_flows.store.root import check_reusable
from swarm_flows.store.status import status
from swarm_flows.study import Study


def describe_run(
    study: Study, store: Path, profile: Profile, submitted: Sequence[str] | None
) -> Iterator[str]:
    size = Size.of(study)
    size.check(profile, store)
    found = status(store) if check_reusable(store, study.identity()) else None
    yield f"Store    {store} ({found['state'] if found else 'new'})"
    yield f"Cluster  {profile.kind}" + (
        f", {profile.slots} tasks at a time" if profile.slots else ""
    )
    yield ""
    yield f"{'Stage':<14}{'Tasks':>8}{'Stored':>8}"
    for stage, guess in size.tasks.items():
        known = (found["stages"] if found else {}).get(stage, {"done": 0, "total": None})
        total = known["total"] or (f"~{guess}" if stage == "bursts" else guess)
        yield f"{stage:<14}{total:>8}{known['done']:>8}"
    yield ""
    yield "Estimates, which assume usual values for what the survey has yet to choose:"
    yield f"  model steps      {sum(size.steps.values()):.1g}"
    yield f"  memory per task  {gigabytes(max(size.memory.values()) + LIBRARY_BYTES)}"
    yield f"  disk             {gigabytes(sum(size.disk.values()))}"
    for title, script in job_scripts(profile, submitted, logs_folder(store)).items():
        yield f"\n--- {title} ---\n{script.rstrip()}"
