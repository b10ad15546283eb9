"""Estimate a study's tasks, memory and disk before it starts, and refuse what cannot fit."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from swarm_core.diffusion_map.settings import map_batches
from swarm_core.errors import InputError
from swarm_core.limits import MOST_CELLS, MOST_GROUPS
from swarm_core.machine import usable_memory
from swarm_core.models.trial import feature_count
from swarm_flows.clusters.profiles import Profile
from swarm_flows.config import REFERENCE_BATCHES
from swarm_flows.study import MAP, Study

# What the survey usually chooses, where the config does not say.
USUAL_BINS, USUAL_LAGS, USUAL_STEPS, USUAL_WALKERS = (
    120,
    (1, 2, 4, 10, 20, 50, 100, 200),
    4_000,
    4_096,
)
LIBRARY_BYTES = 350_000_000
MOST_STEPS_PER_SLOT = 1e13  # days of the fastest kernel
THREADED_STEPS = (
    1_500_000_000  # past this, separate processes repay the time that they take to start
)

MOST_BURST_TASKS = 128  # for each point, which bounds the number of files
# Steps of a compiled model: about 3 and 30 times a task's own cost in reading and writing.
LEAST_TASK_STEPS, AMPLE_TASK_STEPS = 10_000_000, 100_000_000
AMPLE_TASKS = 24
PLAIN_MODEL_COST = 20


def bins_per_task(bins: int, steps_per_bin: int, compiled: bool) -> int:
    """Tiny bins share a task. Each has its own random stream, so the results do not change."""
    cost = steps_per_bin * (1 if compiled else PLAIN_MODEL_COST)
    wanted = min(max(bins * cost // AMPLE_TASKS, LEAST_TASK_STEPS), AMPLE_TASK_STEPS)
    return min(bins, max(wanted // cost, math.ceil(bins / MOST_BURST_TASKS)))


@dataclass(frozen=True)
class Size:
    """Steps, memory and disk are each split by the settings that drive them."""

    tasks: dict[str, int]
    steps: dict[str, float]
    memory: dict[str, float]  # of one task
    driver_memory: float
    disk: dict[str, float]
    compiled: bool

    @classmethod
    def of(cls, study: Study) -> Self:
        config, points, state = study.config, len(study.points), study.state_bytes()
        effort = config.coarse.effort()
        bins, lags = max(effort.bins or 0, USUAL_BINS), effort.lags or USUAL_LAGS
        populations, walkers = effort.populations, effort.walkers or USUAL_WALKERS
        shown = effort.bins or USUAL_BINS
        each_bin = math.ceil(effort.bursts_per_population(shown) * shown / bins)
        per_bin = each_bin * populations * lags[-1]
        kept = bins * effort.kept(bins, each_bin, state) * state
        block = bins_per_task(bins, per_bin, study.compiled)
        transitions = 4 * populations * len(lags) * bins * min(bins, MOST_GROUPS)
        occupancy = 16 * populations * MOST_CELLS * bins

        tasks = {
            "survey": points,
            "sample": points * populations,
            "bursts": points * math.ceil(bins / block),
            "reduce": points,
            "gather": 1,
        }
        sampling = "coarse.walkers, coarse.steps or the model's size"
        bursting = "coarse.bursts, coarse.bins or coarse.lags"
        reducing = "coarse.bins, coarse.lags or coarse.populations"
        steps = {
            sampling: 1.4 * points * populations * walkers * (effort.steps or USUAL_STEPS),
            bursting: float(points * bins * per_bin),
        }
        memory = {
            sampling: 3.0 * kept + walkers * (4 * state + 8 * (effort.interval or 32)),
            bursting: 2.0 * populations * kept * block / bins + 4_096 * 3 * state,
            reducing: transitions * (2 + 8 / len(lags)) + 4.0 * occupancy,
        }
        disk = {reducing: points * (populations * kept + transitions / 4)}
        driver_memory = 0.0
        if reference := config.reference:
            replicas = reference.batch_replicas * REFERENCE_BATCHES
            frames = replicas * (reference.steps // reference.every + 1)
            cause = "reference.replicas or reference.steps"
            tasks |= {"direct": REFERENCE_BATCHES, "reference": 1}
            steps[cause] = replicas * (reference.burn_in + reference.steps)
            memory[cause], disk[cause] = 56.0 * frames + replicas * state, 16.0 * frames
        if table := config.diffusion_map:
            width = feature_count(study.model())
            cause = "diffusion_map.samples"
            tasks = {"states": map_batches(table.samples), MAP: 1} | tasks
            steps[cause] = table.samples * (table.every + table.burn_in / 2)
            disk[cause] = table.samples * (state + 8 * width + 16 * table.components)
            driver_memory = 3 * disk[cause] + 2_000.0 * table.samples
        return cls(tasks, steps, memory, driver_memory, disk, study.compiled)

    @property
    def needs_processes(self) -> bool:
        return not self.compiled or sum(self.steps.values()) > THREADED_STEPS

    def check(self, profile: Profile | None, store: Path) -> None:
        slots, room = (profile.slots, profile.memory_per_slot) if profile else (None, None)
        if room and (needed := max(self.memory.values()) + LIBRARY_BYTES) > room:
            raise InputError(
                f"too big: a task needs about {gigabytes(needed)} of memory and a worker has "
                f"{gigabytes(room)}; lower {_largest(self.memory)}, or give each worker more"
            )
        if self.driver_memory > usable_memory():
            raise InputError(
                f"too big: the diffusion map needs about {gigabytes(self.driver_memory)} of memory "
                f"and there is {gigabytes(usable_memory())}; lower diffusion_map.samples"
            )
        if slots and (steps := sum(self.steps.values())) > MOST_STEPS_PER_SLOT * slots:
            raise InputError(
                f"too big: {steps:.1g} steps of the model is past the limit of "
                f"{MOST_STEPS_PER_SLOT:.0g} for each worker; lower {_largest(self.steps)}"
            )
        folder = next(place for place in store.resolve().parents if place.exists())
        free = shutil.disk_usage(folder).free
        if not store.exists() and (needed := sum(self.disk.values())) > free:
            raise InputError(
                f"too big: the store needs about {gigabytes(needed)} and {folder} has "
                f"{gigabytes(free)} free; lower {_largest(self.disk)}, or choose another --out"
            )


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _largest(by_cause: dict[str, float]) -> str:
    return max(by_cause, key=by_cause.__getitem__)
