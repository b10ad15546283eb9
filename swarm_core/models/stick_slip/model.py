"""The one-dimensional model of Frewen et al. (2011): a group with one informed agent."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.models.base import SMALLEST, KernelModel, for_kernel
from swarm_core.models.protocol import Records, State

MAX_AGENTS = 100_000
LARGEST_SMALL_GROUP = 40  # larger groups outgrow the default reach, and the small kernel's shortcut


@dataclass(frozen=True, kw_only=True)
class StickSlip(KernelModel):
    """Agents on a line that avoid near neighbours and follow farther ones. Agent 0 is informed.

    The state is ``position`` and ``heading`` (±1), each over (replica, agent).
    """

    n_agents: int = 10
    p_inf: float = 0.2
    p_flip: float = 0.001
    dt: float = 0.1
    l_zod: float = 0.1
    l_zoa: float = 4.0
    speed: float = 0.85
    speed_std: float = 0.025
    rule: Literal["sum", "printed"] = "sum"

    labels: ClassVar = {
        "R": ("informed agent's lead over the centroid", "length"),
        "centroid": ("centroid of the group", "length"),
        "informed_position": ("position of the informed agent", "length"),
        "naive_heading": ("heading of one naive agent", "1"),
        "polarisation": ("mean heading", "1"),
    }

    def __post_init__(self) -> None:
        self._count("n_agents", 2, MAX_AGENTS)
        self._numbers("p_inf", "p_flip", low=0, high=1)
        self._numbers("dt", "l_zod", "speed", low=SMALLEST)
        self._numbers("l_zoa", "speed_std", low=0)
        if self.rule not in ("sum", "printed"):
            raise InputError(f"rule must be 'sum' or 'printed', not {self.rule!r}")

    def initial(self, n: int, rng: np.random.Generator) -> State:
        shape = (n, self.n_agents)
        return {
            "position": rng.random(shape),
            "heading": 2 * rng.integers(2, size=shape, dtype=np.int8) - 1,
        }

    def observe(self, state: State) -> Records:
        position, heading = state["position"], state["heading"]
        centroid = np.einsum("ra->r", position) / self.n_agents
        return {
            "R": position[:, 0] - centroid,
            "centroid": centroid,
            "informed_position": position[:, 0].copy(),
            "naive_heading": heading[:, 1].astype(float),
            "polarisation": np.einsum("ra->r", heading, dtype=float) / self.n_agents,
        }

    def features(self, state: State) -> Array:
        """The naive agents' signed offsets from the informed one, sorted."""
        position = state["position"]
        return np.sort(position[:, 1:] - position[:, :1], axis=1)

    def agents(self, state: State) -> State:
        return {
            "position": state["position"][..., None].copy(),
            "heading": state["heading"][..., None].astype(float),
            "informed": np.tile(np.arange(self.n_agents) == 0, (len(state["position"]), 1)),
        }

    @cached_property
    def _rules(self) -> tuple[float, ...]:
        from swarm_core.models.stick_slip.rules import Rules

        rules = Rules(
            p_inf=self.p_inf,
            flip_rate=-math.log1p(-self.p_flip) if self.p_flip < 1 else math.inf,
            zod=self.l_zod,
            reach=self.l_zod + self.l_zoa,
            stride=self.speed * self.dt,
            stride_std=self.speed_std * self.dt,
            strongest_pull=1.0 if self.rule == "printed" else float(self.n_agents),
        )
        return tuple(rules)  # numba takes a plain tuple far faster than a named one

    def _run(
        self, state: State, at: Array, slots: Array, out: Array, rng: np.random.Generator
    ) -> State:
        from swarm_core.kernels.lane_random import new_stream
        from swarm_core.models.stick_slip import large_groups, small_groups

        position = for_kernel(state, "position", np.float64, self.n_agents)
        heading = for_kernel(state, "heading", np.int8, self.n_agents)
        done = np.zeros(len(position), np.int64)
        arguments = position, heading, done, at, slots, out, new_stream(rng), self._rules
        if self.n_agents > LARGEST_SMALL_GROUP or not small_groups.run(*arguments):
            large_groups.run(*arguments, np.argsort(position, axis=1))
        return {"position": position, "heading": heading}
