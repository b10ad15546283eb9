"""Run a study, stage by stage, from wherever its store has got to."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray as xr
from distributed import Client

from swarm_core.sampling.survey import Plan
from swarm_flows.clusters.profiles import Profile, load_profile
from swarm_flows.on_demand import on_demand
from swarm_flows.places import store_path
from swarm_flows.progress import Progress
from swarm_flows.sizing import Size
from swarm_flows.stages.coarse import CoarseStages, stored_plan, survey_tasks
from swarm_flows.stages.diffusion_map import MapStages
from swarm_flows.stages.reference import ReferenceStages
from swarm_flows.stages.tasks import Job, Runner
from swarm_flows.store.finishing import finish
from swarm_flows.store.groups import open_store
from swarm_flows.store.root import writing
from swarm_flows.study import MAP, Overrides, Study, load_study


def run(
    config: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    client: Client | None = None,
    *,
    cluster: str | Path = "local",
    overrides: Overrides = (),
    report: bool = True,
) -> xr.DataTree:
    """Run or resume a study, and return its store.

    `config` is a path, a bundled name or a dict of tables, and `overrides` changes it as `--set`
    does. The work goes to your own `client`, which is left open, or else to the `cluster` profile.
    """
    study = load_study(config, overrides)
    store = store_path(out, study.name)
    execute(study, store, client or load_profile(cluster), Progress())
    if report:
        from swarm_flows.report import ensure_report

        ensure_report(store)
    return open_store(store)


def execute(study: Study, store: Path, where: Profile | Client, progress: Progress) -> None:
    size = Size.of(study)
    size.check(None if isinstance(where, Client) else where, store)
    job = Job(study, store.resolve())
    about: dict[str, Any] = {"name": study.name, "stages": dict.fromkeys(size.tasks)}
    if study.source.text:
        about["model_source"] = study.source.text.decode(errors="replace")
    with writing(store, study.identity(), **about):
        with on_demand(where, store, size.needs_processes, progress) as session:
            _run_stages(Runner(job, session, progress))
        finish(job.store)


def _run_stages(runner: Runner) -> None:
    job, config = runner.job, runner.job.study.config
    mapping = config.diffusion_map and MapStages(job, config.diffusion_map)
    if mapping and job.study.variable == MAP:
        mapping.run(runner)
    runner.run(survey_tasks(job))
    if mapping and job.study.variable != MAP:
        if job.study.sweep or isinstance(stored_plan(job, 0), Plan):
            mapping.run(runner)
        else:
            runner.progress.note("No diffusion map: the model has no steady states to map.")
            mapping = None

    coarse = CoarseStages.after_survey(job)
    stages: list[CoarseStages | ReferenceStages] = [coarse]
    if config.reference:
        stages.insert(0, ReferenceStages(job, config.reference, coarse.layout, bool(mapping)))
    for stage in stages:
        stage.create_groups()
    runner.run([task for stage in stages for task in stage.tasks()])
    runner.run(coarse.refit_tasks())
    runner.run_here(coarse.gather_task())
