"""Say what a run would do, and do none of it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from swarm_core.durations import duration_text
from swarm_flows.clusters.profiles import Profile, SlurmProfile
from swarm_flows.clusters.submit import job_scripts
from swarm_flows.places import logs_folder
from swarm_flows.sizing import LIBRARY_BYTES, Size, gigabytes
from swarm_flows.store.extending import difference
from swarm_flows.store.root import check_reusable, is_finished
from swarm_flows.store.status import status
from swarm_flows.study import Study


def check_run(study: Study, store: Path, profile: Profile, submitted: bool) -> Size:
    """Refuse what the run itself would refuse."""
    size = Size.of(study)
    in_job = profile.driver.memory if submitted and isinstance(profile, SlurmProfile) else None
    size.check(profile, store, in_job)
    check_reusable(store, study.identity())
    return size


def describe_run(
    study: Study, store: Path, profile: Profile, submitted: Sequence[str] | None
) -> Iterator[str]:
    size = check_run(study, store, profile, submitted is not None)
    scripts = job_scripts(profile, submitted, logs_folder(store))
    found = status(store) if check_reusable(store, study.identity()) else None
    yield f"Store    {store} ({found['state'] if found else 'new'})"
    yield f"Cluster  {profile.kind}" + (
        f", {profile.slots} tasks at a time" if profile.slots else ""
    )
    yield ""
    if found and not difference(found["config"], study.resolved()):
        yield f"{'Stage':<14}{'Tasks':>8}{'Stored':>8}"
        for stage, count in found["stages"].items():
            yield f"{stage:<14}{count['total'] or '':>8}{count['done']:>8}"
        yield ""
    if is_finished(store, study.identity()):
        yield "Nothing is left to do."
    else:
        yield from _estimates(study, store, size)
    for title, script in scripts.items():
        yield f"\n--- {title} ---\n{script.rstrip()}"


def _estimates(study: Study, store: Path, size: Size) -> Iterator[str]:
    from swarm_flows.forecast import LONGEST_MEMORY, forecast

    ahead, coarse = forecast(study, store, size), study.config.coarse
    hours = " to ".join(dict.fromkeys(f"{seconds / 3600:.2g}" for seconds in ahead.seconds))
    times = " to ".join(dict.fromkeys(map(duration_text, ahead.seconds)))
    yield "Still to do, with the model as timed on this machine:"
    yield f"  model steps      {' to '.join(dict.fromkeys(f'{by:.1e}' for by in ahead.steps))}"
    yield f"  CPU time         {times} ({hours} CPU hours)"
    yield f"  memory per task  {gigabytes(max(size.memory.values()) + LIBRARY_BYTES)}"
    yield f"  disk             {gigabytes(sum(size.disk.values()))}"
    yield f"  files            about {ahead.files:,.0f}"
    if ahead.unsurveyed:
        yield (
            f"The range is for a q that forgets in 1 to {LONGEST_MEMORY:,} steps. The survey will "
            "tell, and a dry run after it is more exact."
        )
    if coarse.budget:
        yield f"The budget stops the sampling after {coarse.budget}."
    elif coarse.precision and ahead.unassessed:
        yield "Reaching the precision may take more, which is known once this much is done."
    elif not coarse.precision:
        yield "A run that has not converged by then goes on, up to four times as long."
