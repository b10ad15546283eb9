"""Passage times counted in a recording, and in its double simulated from the fitted equation.

Gaps, short tracks and noise bias a count. They bias the double's count alike.
"""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.dynamics.passage import transition_matrix
from swarm_core.inference.jackknife import leave_one_out, widely_seen
from swarm_core.inference.prediction import Prediction
from swarm_core.kernels.jit import kernel
from swarm_core.recordings.counting import Blocks

MOST_FRAMES = 2_000_000  # that are compared


def counted_times(blocks: Blocks, ranges: Array) -> tuple[Array, float]:
    """In frames, over (replicate, direction); and the share of frames seen and timed."""
    dwell, arrivals = _count(blocks.values, blocks.starts, blocks.cuts, ranges)
    return _times(dwell, arrivals), float(
        dwell.sum() / len(blocks.values) * np.isfinite(blocks.values).mean()
    )


def compared_times(blocks: Blocks, ranges: Array, prediction: Prediction) -> tuple[Array, Array]:
    """As counted in the recording and in its double, looking once in each first fitted lag."""
    stride, equation = int(prediction.lags[0]), prediction.equation
    chain, cells = equation.chain, prediction.measured.increments.cells
    values = np.ascontiguousarray(blocks.values[::stride])
    starts, cuts = (-(-by // stride) for by in (blocks.starts, blocks.cuts))
    counted = _times(*_count(values, starts, cuts, ranges))
    if len(values) > MOST_FRAMES:
        values, starts = values[:MOST_FRAMES], np.append(starts[starts < MOST_FRAMES], MOST_FRAMES)
        cuts = np.linspace(0, MOST_FRAMES, len(cuts)).astype(int)

    rng = np.random.default_rng(0)
    moves = transition_matrix(chain.version(0), stride)[0].clip(min=0)
    chances = np.vstack([moves, chain.probability[0]]).cumsum(axis=1)
    node = _walk(np.nan_to_num(chances / chances[:, -1:]), starts, rng.random(len(values)))
    shares, parts = zip(*equation.mixture, strict=True)
    blur = np.array(parts)[rng.choice(len(shares), len(node), p=shares), 0, node]
    rounded = cells.axis.levels is not None
    if rounded and equation.levels is None:  # the blur holds the rounding too
        blur = blur - np.diff(cells.axis.edges).min() ** 2 / 12
    double = chain.nodes[node] + np.sqrt(blur.clip(min=0)) * rng.standard_normal(len(node))
    if rounded:
        double = cells.centres[cells.locate(double)]
    elif chain.period:
        double = (double - cells.axis.edges[0]) % chain.period + cells.axis.edges[0]
    double[np.isnan(values)] = np.nan
    return counted, _times(*_count(double, starts, cuts, ranges))


def _times(dwell: Array, arrivals: Array) -> Array:
    return np.where(widely_seen(arrivals), leave_one_out(dwell) / leave_one_out(arrivals), np.nan)


@kernel()
def _count(values: Array, starts: Array, cuts: Array, ranges: Array) -> tuple[Array, Array]:
    """Frames since a visit to each range, and arrivals in the other, over (block, range)."""
    dwell, arrivals = np.zeros((len(cuts) - 1, 2)), np.zeros((len(cuts) - 1, 2))
    block = 0
    for track in range(len(starts) - 1):
        label = -1
        for i in range(starts[track], starts[track + 1]):
            while i >= cuts[block + 1]:
                block += 1
            now = label
            for k in range(2):
                now = k if ranges[k, 0] <= values[i] <= ranges[k, 1] else now
            if label >= 0:
                dwell[block, label] += 1
                arrivals[block, label] += now != label
            label = now
    return dwell, arrivals


@kernel()
def _walk(chances: Array, starts: Array, draws: Array) -> Array:
    """Nodes of a chain with these cumulative rows. Each track starts from the last row."""
    path = np.empty(len(draws), np.int32)
    for track in range(len(starts) - 1):
        node = len(chances) - 1
        for i in range(starts[track], starts[track + 1]):
            row, node = chances[node], min(node, len(chances) - 2)
            while node > 0 and row[node - 1] > draws[i]:
                node -= 1
            while node < len(row) - 1 and row[node] <= draws[i]:
                node += 1
            path[i] = node
    return path
