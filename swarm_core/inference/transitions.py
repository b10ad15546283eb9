"""The joint probability of a pair's two ends, and the stationary state that it implies."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.dynamics.markov import stationary
from swarm_core.inference.increments import Increments
from swarm_core.inference.jackknife import each_replicate, stderr
from swarm_core.inference.statics import energy_of
from swarm_core.inference.tallies import Tallies
from swarm_core.kernels.jit import kernel

SQUARINGS = 4  # the long run is this many doublings of the longest lag


class Transitions:
    """`joint` is over (replicate, lag, start group, end group)."""

    def __init__(self, tallies: Tallies, increments: Increments) -> None:
        self._binning, self._probability = increments.binning, increments.probability
        self._count = increments.count[0]
        self._started = tallies["started"].sum(axis=0) if "started" in tallies else None
        each_pair = increments.weight / increments.count.clip(min=1)
        self.joint = _weighted(tallies["transitions"], each_pair, self._binning.groups)

    def steadiest_density(self) -> tuple[int, Array]:
        """The index of the lag whose stationary vector is most precise, and that vector.

        It is over (replicate, cell); within a group, cells keep their shares.
        """
        candidates = range(0, self.joint.shape[1], 1 + self.joint.shape[1] // 6)
        densities = {k: each_replicate(stationary, self.joint[:, k]) for k in candidates}
        held = self._binning.by_group(self._probability)

        def scatter(k: int) -> float:
            energy = energy_of(densities[k][:, held[0] > 0])
            return float(np.log(np.nan_to_num(stderr(energy), nan=10).clip(1e-9, 10)).mean())

        best = min(densities, key=scatter)
        scale = np.where(held > 0, densities[best] / held, 0)
        return best, self._probability * scale[:, self._binning.groups]

    def lost(self) -> Array:
        """The share of pairs from each cell that escape by each lag, and lastly in the long run.

        Escapes that follow a return to the bulk are left out of the last.
        """
        if self._started is None or (self._started == self._count).all():
            return np.zeros((len(self._count) + 1, self._count.shape[1]))
        kept = np.where(self._started > 0, self._count / self._started, 0)
        held = self._binning.by_group(self._probability[0])
        staying = self._binning.by_group(self._probability[0] * kept[-1]) / held
        chain = np.nan_to_num(self.joint[0, -1] * (staying / self.joint[0, -1].sum(1))[:, None])
        lasting = np.linalg.matrix_power(chain, 2**SQUARINGS).sum(axis=1)
        lasting = np.nan_to_num(lasting / (lasting @ held)).clip(max=1)
        return np.asarray(1 - np.vstack([kept, lasting[self._binning.groups]]))


@kernel()
def _weighted(transitions: Array, each_pair: Array, groups: Array) -> Array:
    """Counts over (block, lag, cell, group), left out block by block, weighted and grouped."""
    blocks, lags, cells, size = transitions.shape
    joint, total = np.zeros((blocks + 1, lags, size, size)), np.empty(size)
    for k in range(lags):
        for cell in range(cells):
            for end in range(size):
                total[end] = 0.0
            for block in range(blocks):
                for end in range(size):
                    total[end] += transitions[block, k, cell, end]
            for replicate in range(blocks + 1):
                row, own = joint[replicate, k, groups[cell]], transitions[replicate - 1, k, cell]
                weight, dropped = each_pair[replicate, k, cell], min(replicate, 1)
                for end in range(size):
                    row[end] += weight * (total[end] - dropped * own[end])
    return joint
