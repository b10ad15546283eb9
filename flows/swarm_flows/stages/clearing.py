"""Remove what a store holds for settings that it no longer has. Stored sampling always stays."""

import shutil
import uuid
from collections.abc import Sequence

from swarm_core.errors import InputError
from swarm_core.sampling.effort import usual_bursts
from swarm_flows.stages.coarse import Sampled
from swarm_flows.stages.diffusion_map import discard_passes
from swarm_flows.stages.tasks import Job
from swarm_flows.store.receipts import stage_of
from swarm_flows.store.root import read_root, update_root
from swarm_flows.store.shelf import fingerprint
from swarm_flows.study import MAP

# Groups, and the stages whose receipts go with them.
RESULTS = (
    ("populations", "bursts", "coarse", "reference"),
    ("reduce", "refit", "gather", "reference"),
)
TABLES = {"reference": (("direct_runs",), ("direct",)), MAP: (("map_states", MAP), ("states", MAP))}


def clear_abandoned_tables(job: Job) -> None:
    """Those that were begun with other settings. One that has finished cannot have changed."""
    config, begun = job.study.resolved(), read_root(job.store).get("begun_tables", {})
    now = {
        table: fingerprint(config[table], config["model"]) for table in TABLES if table in config
    }
    for table in begun:
        if begun[table] != now.get(table):
            _clear(job, *TABLES[table])
            if table == MAP:
                discard_passes(job.store)
    if now != begun:
        update_root(job.store, begun_tables=now)


def clear_outdated_results(job: Job, points: list[Sampled]) -> None:
    """The store is not complete from here until it is finished."""
    store, config, root = job.store, job.study.resolved(), read_root(job.store)
    grown = [one.grown for one in points if one.grown]
    basis = fingerprint(config, list(config.get("sweep", ())), [one.goal for one in grown])
    if root.get("basis") == basis:
        update_root(store, complete=False)
        return
    coarse = job.study.config.coarse
    tallied = {one.work.point.shelf.folder.name: one.goal * coarse.populations for one in grown}
    for name, before in root.get("tallied", {}).items() if root["complete"] else ():
        if tallied.get(name, before) < before and not coarse.precision:
            raise InputError(
                f"{store} has already gone on further than these settings do, and is left as it "
                f"is; set coarse.steps to {-(-before // coarse.populations)} or more"
            )
    growths = [one.work.growth for one in grown]
    chosen = {
        "coarse.steps": min((by.plan.steps for by in growths), default=0),
        "coarse.bursts": min((usual_bursts(len(by.layout.binning.q)) for by in growths), default=0),
    }
    # A new id, so that an earlier report is not taken for this one's.
    update_root(store, complete=False, basis=None, store_id=uuid.uuid4().hex)
    _clear(job, *RESULTS)
    update_root(store, config=config, basis=basis, chosen=chosen, tallied=tallied)


def _clear(job: Job, groups: Sequence[str], stages: Sequence[str]) -> None:
    layouts = [f"layout-{group}" for group in groups]
    for key in job.receipts.signed():
        if key in layouts or stage_of(key) in stages:
            (job.receipts.folder / key).unlink()
    for group in job.store.iterdir():
        if group.name in groups:
            shutil.rmtree(group)
