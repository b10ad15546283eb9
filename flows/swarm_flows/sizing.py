"""Estimate a study's steps, memory and disk before it starts, and refuse what cannot fit."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from swarm_core.errors import InputError
from swarm_core.limits import MOST_CELLS, MOST_GROUPS
from swarm_core.machine import usable_memory
from swarm_core.models.base import KernelModel
from swarm_core.models.trial import feature_count
from swarm_core.sampling.effort import Effort, batch_size, kept_states
from swarm_flows.clusters.profiles import LocalProfile, Profile
from swarm_flows.config import REFERENCE_BATCHES
from swarm_flows.study import MAP, Study

# What the survey usually finds, where the config does not say.
USUAL_BINS, USUAL_LAGS, USUAL_MEMORY = 120, 8, 500
LIBRARY_BYTES = 350_000_000
LOCAL_WORKER_BYTES = 110_000_000  # they share most of the libraries
RESULT_BYTES = 2_000_000  # that the driver holds for each point
MOST_STEPS_PER_SLOT = 1e13  # days of the fastest kernel
# Past this many steps, separate processes repay the time that they take to start.
THREADED_STEPS = 1_500_000_000

SAMPLING = "coarse.walkers, coarse.steps or the model's size"
BURSTING = "coarse.bursts, coarse.bins or coarse.lags"
REDUCING = "coarse.bins, coarse.lags or coarse.populations"


def guessed_steps(effort: Effort, state_bytes: int, memory: float) -> dict[str, float]:
    """Of one point that is not yet surveyed, if its q has that `memory` in steps."""
    usual = max(7 * memory, 2_000)
    walkers = effort.walkers or min(effort.most_walkers(state_bytes), max(2.4e7 / usual, 1_024))
    runs, bins = effort.plain_runs(state_bytes), effort.bins or USUAL_BINS
    survey = runs * max(120 * memory, 3_000) + effort.scouts(state_bytes) * max(5 * memory, 400)
    each = runs * 4 * memory + walkers * ((effort.steps or usual) + max(2.5 * memory, 1_000))
    lag = effort.lags[-1] if effort.lags else max(min(8 * memory, 200), 20, memory / 4)
    bursts = effort.bursts_per_population(bins) * bins * effort.populations
    return {SAMPLING: survey + effort.populations * each, BURSTING: bursts * lag}


@dataclass(frozen=True)
class Size:
    """Steps, memory and disk are each split by the settings that drive them."""

    points: int
    stages: list[str]
    steps: dict[str, float]
    memory: dict[str, float]  # of one task
    driver_memory: dict[str, float]
    disk: dict[str, float]
    nimble: bool  # whether the model is a built-in kernel

    @classmethod
    def of(cls, study: Study) -> Self:
        config, points = study.config, len(study.points)
        effort, state = config.coarse.effort(), max(map(study.state_bytes, study.points))
        bins, lags = max(effort.bins or 0, USUAL_BINS), len(effort.lags or ()) or USUAL_LAGS
        populations, walkers = effort.populations, effort.most_walkers(state)
        kept = bins * kept_states(bins, walkers, state) * state
        transitions = 4 * populations * lags * bins * min(bins, MOST_GROUPS)
        occupancy = 16 * populations * MOST_CELLS * bins
        # However few are asked for, each cell keeps several walkers.
        alive = max(walkers, effort.scouts(state), 6 * MOST_CELLS)

        stages = ["survey", "sample", "bursts", "reduce", "gather"]
        steps = {
            cause: points * each
            for cause, each in guessed_steps(effort, state, USUAL_MEMORY).items()
        }
        memory = {
            SAMPLING: 2.0 * kept + alive * (4 * state + 8 * (effort.interval or 32)),
            BURSTING: kept + 4.0 * batch_size(state) * state,
            REDUCING: transitions * (4 + 8 / lags) + 4.0 * occupancy,
        }
        disk = {
            SAMPLING: points * populations * (2.0 * kept + walkers * state),
            REDUCING: points * 2.0 * transitions,
        }
        driver_memory = {"the sweep's points": float(points * RESULT_BYTES)}
        if reference := config.reference:
            replicas = reference.batch_replicas * REFERENCE_BATCHES
            frames = replicas * (reference.steps // reference.every + 1)
            cause = "reference.replicas or reference.steps"
            stages += ["direct", "reference"]
            steps[cause] = replicas * (reference.burn_in + reference.steps)
            memory[cause], disk[cause] = 56.0 * frames + replicas * state, 16.0 * frames
        if table := config.diffusion_map:
            width = feature_count(study.model())
            cause = "diffusion_map.samples"
            stages += ["states", MAP]
            steps[cause] = table.samples * (table.every + table.burn_in / 2)
            disk[cause] = table.samples * (state + 8 * width + 16 * table.components)
            driver_memory[cause] = 3 * disk[cause] + 2_000.0 * table.samples
        nimble = not study.source.digest and isinstance(study.model(), KernelModel)
        return cls(points, stages, steps, memory, driver_memory, disk, nimble)

    @property
    def needs_processes(self) -> bool:
        """A user's model may crash, and any but a built-in kernel spends time holding the GIL."""
        return not self.nimble or math.fsum(self.steps.values()) > THREADED_STEPS

    def check(self, profile: Profile | None, store: Path, driver_room: int | None = None) -> None:
        """`driver_room` is the memory of the driver's job, if it is not to be this process."""
        slots, room = (profile.slots, profile.memory_per_slot) if profile else (None, None)
        idle, memory = LIBRARY_BYTES, self.memory
        if isinstance(profile, LocalProfile):  # its memory is pooled, and few reduce at once
            share = min(self.points / profile.slots, 1)
            idle, memory = LOCAL_WORKER_BYTES, memory | {REDUCING: share * memory[REDUCING]}
        if room and (needed := max(memory.values()) + idle) > room:
            raise InputError(
                f"too big: a task needs about {gigabytes(needed)} of memory and a worker has "
                f"{gigabytes(room)}; lower {_largest(memory)}, or give each worker more"
            )
        room = driver_room or usable_memory()
        if (needed := sum(self.driver_memory.values()) + LIBRARY_BYTES) > room:
            remedy = (
                "raise driver.memory" if driver_room else f"lower {_largest(self.driver_memory)}"
            )
            raise InputError(
                f"too big: the driver needs about {gigabytes(needed)} of memory and has "
                f"{gigabytes(room)}; {remedy}"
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
