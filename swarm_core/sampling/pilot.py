"""The survey's plain runs, in independent groups that can be run side by side."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.models.protocol import State, join, take
from swarm_core.models.trial import state_layout
from swarm_core.sampling.effort import Effort
from swarm_core.sampling.restriction import Restriction
from swarm_core.sampling.streams import stream

FRAMES = 64
FEWEST_GROUPS, LEAST_PER_GROUP = 4, 8
GROUP_BYTES = 16_000  # of state; NumPy steps a smaller group no faster

Leg = tuple[State, Array]  # the state at its end, and q over (frame, replica)


class Pilot:
    """Runs from the model's start. Leg k has 64 frames, 2ᵏ steps apart; leg -1 is the start.

    Each leg of each group has its own stream, and is run when it is first asked for.
    """

    def __init__(self, restriction: Restriction, effort: Effort, seed: int) -> None:
        self.restriction, self.seed = restriction, seed
        state_bytes = state_layout(restriction.model).itemsize
        self.replicas = effort.plain_runs(state_bytes)
        self.groups = FEWEST_GROUPS
        while self.replicas / self.groups >= 2 * max(LEAST_PER_GROUP, GROUP_BYTES / state_bytes):
            self.groups *= 2
        self.legs: dict[tuple[int, int], Leg] = {}

    def leg(self, number: int) -> Leg:
        """Of all the groups."""
        states, frames = zip(*(self.of_group(k, number) for k in range(self.groups)), strict=True)
        return join(states), np.hstack(frames)

    def of_group(self, group: int, number: int) -> Leg:
        if (group, number) not in self.legs:
            self.legs[group, number] = self.run(group, number)
        return self.legs[group, number]

    def run(self, group: int, number: int) -> Leg:
        rng, size = stream(self.seed, "pilot", group, number + 1), self.replicas // self.groups
        if number < 0:
            state = self.restriction.model.initial(size, rng)
            return state, self.restriction.value(state)[None].copy()
        state = take(self.of_group(group, number - 1)[0], np.arange(size))
        return self.restriction.trace(state, 2**number * np.arange(1, FRAMES + 1), rng)
