"""Mean passage times of a diffusion that is looked at once in each step."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.dynamics.chain import Chain

# A walk that is only looked at now and then overshoots a level by this many of its steps
# (Siegmund 1979).
OVERSHOOT = 0.5826
NODES_A_STEP = 1.5


def transition_matrix(chain: Chain, lag: float) -> Array:
    """Over (version, from, to)."""
    columns = chain.expect(np.eye(len(chain.nodes))[:, None], np.array([lag]))[0]
    return np.asarray(np.moveaxis(columns, 0, -1))


def passage_times(chain: Chain, ranges: Array, reach: Array | float = 0) -> Array:
    """From entering one of two ranges to entering the other, in steps, over (version, direction).

    Each end of the `ranges` is widened by its `reach`.
    """
    nodes, lag, outward = chain.nodes, 1.0, np.array([-1, 1])
    ranges = ranges + outward * reach
    if chain.discrete:
        inside = (_share(chain, ranges, 1e-6 * chain.widths) > 0).astype(float)
    else:
        # Steps that the nodes cannot resolve are made longer, and the overshoot is handed back.
        ends = np.nan_to_num(ranges).clip(nodes[0], nodes[-1])
        step = np.sqrt(2 * np.interp(ends, nodes[: len(chain.gaps)], chain.diffusion[0]))
        coarseness = NODES_A_STEP * np.interp(ends, nodes, chain.widths) / step
        lag = max(float(coarseness.max(where=ends == ranges, initial=0)) ** 2, 1)
        inside = _share(chain, ranges + outward * OVERSHOOT * step * (lag**0.5 - 1), chain.widths)
    neither = 1 - inside.sum(axis=0)
    if not inside.any(axis=1).all() or neither.min() < -1e-9:
        return np.full((len(chain.rise), 2), np.nan)
    # The weight that last visited each range, from the chain run backward, whose rows sum to 1.
    probability, forward = chain.probability, transition_matrix(chain, lag)
    backward = forward.swapaxes(1, 2) * probability[:, None, :] / probability[:, :, None]
    system = np.eye(len(nodes)) - neither[:, None] * backward
    labelled = probability[..., None] * np.linalg.solve(system, inside.T[None])
    flux = (labelled * (forward @ inside[::-1].T)).sum(axis=1)
    return np.asarray(lag * labelled.sum(axis=1) / flux)


def exit_time(chain: Chain, start: float, low: float, high: float) -> Array:
    """The mean steps from `start` to `low` or `high`, either of which may be infinite."""
    nodes, (up, down) = chain.nodes, chain.rates
    if chain.period:
        nodes = np.concatenate([nodes + turns * chain.period for turns in range(-2, 3)])
        up, down = np.tile(up, 5), np.tile(down, 5)
    first, here, last = (
        int(np.abs(nodes - q).argmin()) if np.isfinite(q) else beyond
        for q, beyond in ((low, -1), (start, 0), (high, len(nodes)))
    )
    if not first < here < last:
        return np.full(len(up), np.nan)
    # Each side is folded in from its end by sums alone, which keep their digits over any barrier.
    leak, wait = np.zeros(len(up)), np.ones(len(up))
    for span, inward, outward in (
        (range(first + 1, here), up, down),
        (range(last - 1, here, -1), down, up),
    ):
        lost, spent = np.ones(len(up)), np.zeros(len(up))
        for node in span:
            rate = inward[:, node] + outward[:, node] * lost
            lost, spent = outward[:, node] * lost / rate, (1 + outward[:, node] * spent) / rate
        leak, wait = leak + outward[:, here] * lost, wait + outward[:, here] * spent
    return np.asarray(wait / leak)


def _share(chain: Chain, ranges: Array, widths: Array) -> Array:
    """How much of each node's stretch lies in each range, over (range, node)."""
    turns = (chain.period or 0) * np.arange(-1, 2)[:, None, None] if chain.period else 0
    low, high = (chain.nodes + way * widths / 2 for way in (-1, 1))
    if chain.period:
        ranges = np.where(np.isfinite(ranges), ranges, [low[0], high[-1]])
    overlap = np.minimum(high + turns, ranges[:, 1:]) - np.maximum(low + turns, ranges[:, :1])
    return np.asarray(overlap.clip(min=0).reshape(-1, 2, len(low)).sum(axis=0) / widths)
