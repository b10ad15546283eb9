"""The diffusion-map stage: sample states of the model, then fit with kernel blocks as tasks."""

import math
import shutil
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import xarray as xr

from swarm_core.coordinates.state_map import map_states
from swarm_core.diffusion_map.settings import MapSettings, map_batches
from swarm_core.models.trial import state_layout
from swarm_core.sampling.snapshots import sample_states
from swarm_core.sampling.streams import stream
from swarm_flows.clusters.session import Session
from swarm_flows.config import MapTable
from swarm_flows.kernel_tasks import solve_on_cluster
from swarm_flows.progress import Progress
from swarm_flows.stages.packing import pack, unpack
from swarm_flows.stages.runner import Runner
from swarm_flows.stages.tasks import Job, Outcome, Strand
from swarm_flows.store.groups import Field, SharedGroup, write_group
from swarm_flows.store.receipts import BOOKS
from swarm_flows.study import MAP

CHATTY_POINTS = 20_000  # a smaller fit is over before its passes could be read


def fit(
    points: Any, settings: MapSettings, session: Session, store: Path | None, progress: Progress
) -> xr.Dataset:
    """Finished passes over the kernel are kept in the store until `discard_passes`."""
    return solve_on_cluster(
        points,
        settings,
        session.client,
        gather=session.completed,
        checkpoint=store and store / BOOKS / "passes",
        on_progress=progress.note if len(points) >= CHATTY_POINTS else None,
    )


def discard_passes(store: Path) -> None:
    shutil.rmtree(store / BOOKS / "passes", ignore_errors=True)


@dataclass(frozen=True)
class MapStages:
    job: Job
    table: MapTable

    @cached_property
    def states(self) -> SharedGroup:
        batches = map_batches(self.table.samples)
        sizes = {
            "batch": batches,
            "sample": math.ceil(self.table.samples / batches),
            "byte": state_layout(self.job.study.model()).itemsize,
        }
        fields = {"state": Field(tuple(sizes), "states to be mapped", dtype="u1", compress=False)}
        return SharedGroup(self.job.store, "map_states", fields, sizes, {"state": {"batch": 1}})

    def run(self, runner: Runner) -> Strand[None]:
        """The fit holds up the driver, so no other strand should be running."""
        runner.keys.append(self.states.create({}, {}))
        keys = [f"states-{k}" for k in range(self.states.sizes["batch"])]
        yield [runner.signed(key, partial(self._sample, k)) for k, key in enumerate(keys)]
        yield from runner.signed(MAP, partial(self._fit, runner, keys), here=True)
        discard_passes(self.job.store)

    def _sample(self, batch: int) -> Outcome:
        model, sizes = self.job.study.model(), self.states.sizes
        rng = stream(self.job.study.config.seed, "map states", batch)
        states = sample_states(model, sizes["sample"], self.table.every, self.table.burn_in, rng)
        packed = pack(states, state_layout(model), sizes["byte"])
        return Outcome(self.states.write({"state": packed}, batch=batch))

    def _fit(self, runner: Runner, sampled: list[str]) -> Outcome:
        for key in sampled:
            self.job.receipts.awaited(key)
        study, store = self.job.study, self.job.store
        model = study.model()
        rows = self.states.read("state")
        states = unpack(rows.reshape(-1, rows.shape[-1])[: self.table.samples], state_layout(model))
        settings = self.table.settings(study.config.seed)
        solve = partial(fit, session=runner.session(), store=store, progress=runner.progress)
        mapped = map_states(model, states, settings, solve, as_coordinate=study.variable == MAP)
        return Outcome(write_group(store, MAP, mapped))
