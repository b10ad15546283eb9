"""Run a study, stage by stage, from wherever its store has got to."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import xarray as xr
from distributed import Client

from swarm_core.coordinates.binning import Binning
from swarm_flows.clusters.losses import WorkersDied
from swarm_flows.clusters.profiles import Profile, load_profile
from swarm_flows.on_demand import on_demand
from swarm_flows.places import store_path
from swarm_flows.progress import Progress
from swarm_flows.sizing import Size
from swarm_flows.stages.clearing import clear_abandoned_tables, clear_outdated_results
from swarm_flows.stages.coarse import sample_all
from swarm_flows.stages.diffusion_map import MapStages
from swarm_flows.stages.reduction import reduce_all
from swarm_flows.stages.reference import ReferenceStages
from swarm_flows.stages.runner import Runner
from swarm_flows.stages.tasks import Job, Strand
from swarm_flows.store.extending import ADDED_TABLES
from swarm_flows.store.finishing import finish
from swarm_flows.store.groups import open_store
from swarm_flows.store.root import is_finished, read_root, update_root, writing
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
    """Run, resume or extend a study, and return its store.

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
    identity = study.identity()
    if is_finished(store, identity):
        return
    size = Size.of(study)
    size.check(None if isinstance(where, Client) else where, store)
    job = Job(study, store.resolve())
    about: dict[str, Any] = {"name": study.name, "stages": dict.fromkeys(size.stages)}
    if study.source.text:
        about["model_source"] = study.source.text.decode(errors="replace")
    with writing(store, identity, **about):
        if not read_root(store)["complete"]:  # or else its results stand until they are replaced
            update_root(store, config=identity["config"])
        clear_abandoned_tables(job)
        with _blaming(study), on_demand(where, store, size.needs_processes, progress) as session:
            runner = Runner(job, session, progress, size.stages)
            try:
                runner.run(_stages(runner))
            finally:
                with suppress(OSError):  # a full disk has been reported already
                    runner.record()
        tables = [table for table in ADDED_TABLES if table in identity["config"]]
        finish(job.store, runner.keys, finished_tables=tables)


@contextmanager
def _blaming(study: Study) -> Iterator[None]:
    try:
        yield
    except WorkersDied as error:
        raise WorkersDied(f"in the model {study.config.model.name}, {error}") from None


def _stages(runner: Runner) -> Strand[None]:
    job, config = runner.job, runner.job.study.config
    mapping = config.diffusion_map and MapStages(job, config.diffusion_map)
    reference = config.reference and ReferenceStages(job, config.reference)
    if mapping and job.study.variable == MAP:
        yield from mapping.run(runner)
    (points, bins), *_ = yield [
        sample_all(runner),
        *([reference.simulate(runner)] if reference else []),
    ]
    if mapping and job.study.variable != MAP:
        if job.study.sweep or points[0].grown:
            yield from mapping.run(runner)
        else:
            runner.progress.note("No diffusion map: the model has no steady states to map.")
            mapping = None

    clear_outdated_results(job, points)
    runner.review_receipts()
    strands = [reduce_all(runner, points, bins)]
    if reference:
        layout = next((one for one in points if one.grown), points[0]).layout
        layout = replace(layout, binning=Binning(bins, layout.binning.cells))
        strands.append(reference.reduce(runner, layout, bool(mapping)))
    yield strands
