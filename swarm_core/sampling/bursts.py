"""Short bursts of the model, from the states that one population kept in every cell."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from swarm_core.arrays import Array
from swarm_core.inference.tallies import Tallies, moment_names, tally_pairs
from swarm_core.models.protocol import State, take
from swarm_core.sampling.layout import Layout
from swarm_core.sampling.restriction import Restriction
from swarm_core.sampling.rungs import BURST_RUNGS, up_to

MOST_PIECES_A_RUNG = 16  # more would make the stored tallies grow with the work


class Lifted(NamedTuple):
    states: State  # equally many of each cell in turn
    filled: Array  # whether each cell was ever visited


class Piece(NamedTuple):
    """The bursts of each cell with these numbers. They have one stream, and one set of tallies."""

    first: int
    stop: int


def pieces_up_to(bursts: int, layout: Layout) -> list[Piece]:
    """`bursts` is a rung. The pieces of a lower one are the first of these."""
    pieces = []
    for low, high in pairwise([0, *up_to(BURST_RUNGS, bursts)]):
        batches = (high - low) * layout.binning.cells.size // layout.batch
        count = max(min(batches, high - low, MOST_PIECES_A_RUNG), 1)
        pieces += [
            Piece(*ends)
            for ends in pairwise(low + (high - low) * k // count for k in range(count + 1))
        ]
    return pieces


def run_bursts(
    restriction: Restriction, lifted: Lifted, piece: Piece, layout: Layout, rng: np.random.Generator
) -> Tallies:
    """One block, over (lag, cell). A burst that is lost counts as `started` alone."""
    cells, groups, lags = layout.binning.cells, layout.binning.groups, np.array(layout.lags)
    names = moment_names(period := cells.axis.period)
    moments = np.zeros((len(lags), cells.size, len(names)))
    transitions = np.zeros((len(lags), cells.size, groups[-1] + 1))
    present = np.flatnonzero(lifted.filled).astype(np.int32)
    total = (piece.stop - piece.first) * len(present)
    batches = -(-total // layout.batch)
    for batch in range(batches):
        numbers = np.arange(total * batch // batches, total * (batch + 1) // batches)
        burst, rank = np.divmod(numbers, len(present))
        cell = present[rank]
        state = take(lifted.states, cell * layout.kept + (piece.first + burst) % layout.kept)
        start = restriction.value(state).copy()
        _, ends = restriction.trace(state, lags, rng)
        for k, end in enumerate(ends):
            tally_pairs(
                start, end, cell, cells.locate(end), 1, period or 0.0, groups,
                moments[k], transitions[k],
            )  # fmt: skip
    sums = {name: moments[..., k] for k, name in enumerate(names)} | {
        "transitions": transitions,
        "started": np.outer(np.full(len(lags), float(piece.stop - piece.first)), lifted.filled),
    }
    return Tallies.of({name: values[None] for name, values in sums.items()})
