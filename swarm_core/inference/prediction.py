"""What a fitted equation says, with replicates first and times in steps."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from swarm_core.arrays import Array
from swarm_core.dynamics.chain import Chain
from swarm_core.inference.equation import Equation
from swarm_core.inference.fit import Fit
from swarm_core.inference.jackknife import as_scatter, weighted_mean
from swarm_core.inference.measured import DOOMED, Measured
from swarm_core.inference.windows import FEWEST_BLOCKS, MOST_LOST


@dataclass(frozen=True)
class Prediction:
    """Drift and diffusion are over one step if `stepped`. `bias` adds to the replicates."""

    fit: Fit
    measured: Measured
    stepped: bool
    bias: Array | float = 0.0

    @property
    def lags(self) -> Array:
        """Those that were fitted."""
        return self.fit.windows.lags

    @cached_property
    def equation(self) -> Equation:
        return self.fit.windows.splines.equation(self.fit.profiles + self.bias)

    @cached_property
    def confined(self) -> Equation:
        """The equation without the nodes from which most walkers escape."""
        return self._within(self.measured.lost[-1] <= DOOMED)

    @cached_property
    def coefficients(self) -> tuple[Array, Array]:
        """Drift and diffusion at the nodes."""
        return self.equation.chain.coefficients(self.stepped)

    @cached_property
    def weight(self) -> Array:
        """The probability of each node, as fitted."""
        inner = self.confined.chain
        weight = np.zeros_like(self.equation.blur)
        weight[:, np.isin(self.equation.chain.nodes, inner.nodes)] = inner.probability
        return weight

    @cached_property
    def mean_diffusion(self) -> Array:
        return weighted_mean(self.coefficients[1], self.weight)

    @cached_property
    def well(self) -> tuple[float, float]:
        """The variance within a typical well, and the time to relax in it."""
        chain = self.confined.chain
        weight = chain.probability[0, : len(chain.gaps)]
        curvature = weight * (chain.rise[0] / chain.gaps) ** 2
        return float(1 / curvature.sum()), float(1 / (curvature @ chain.diffusion[0]))

    @cached_property
    def mean_blur(self) -> Array:
        return weighted_mean(self.equation.blur, self.weight)

    @cached_property
    def relaxation_time(self) -> Array:
        """Without the far tails that few blocks saw, where the splines might hide a trap."""
        return self._seen_by(FEWEST_BLOCKS, DOOMED).relaxation_time()

    @cached_property
    def stated_relaxation_time(self) -> Array:
        """With an error that also covers how much it owes to the last stretch of the tails."""
        blocks = len(self.fit.profiles) - 1
        shorter = self._seen_by(blocks / 2, MOST_LOST).version(0).relaxation_time()
        return self.relaxation_time + as_scatter(self.relaxation_time[0] - shorter[0], blocks, 2)

    @cached_property
    def slow_share(self) -> Array:
        """The share of the observed variance that is not blur."""
        centred, total = self._signal
        return np.asarray((centred**2 * self.confined.chain.probability).sum(axis=(0, 2)) / total)

    @cached_property
    def correlation(self) -> Array:
        """Of the observed q at every measured lag, over (replicate, lag)."""
        (centred, total), chain = self._signal, self.confined.chain
        later = chain.expect(centred, self.measured.increments.lags)
        return np.asarray((later * centred * chain.probability).sum(axis=(1, 3)).T / total[:, None])

    @cached_property
    def _signal(self) -> tuple[Array, Array]:
        """The mean observation at each node, about the overall mean, and the observed variance."""
        chain = self.confined.chain
        functions = self.confined.observed(chain.nodes.mean())
        means = (functions * chain.probability).sum(axis=-1)
        centred = functions - means[..., None]
        if chain.period:
            return centred, 1 - (means**2).sum(axis=0)
        return centred[:1], means[1] - means[0] ** 2

    @cached_property
    def window_energies(self) -> tuple[Array, Array]:
        """The free energy, measured and predicted, at the resolution of the fit's windows."""
        windows, probability = self.fit.windows, self.measured.statics.probability
        masses = windows.smoothed(probability), windows.expected(self.confined, 1)[2]
        lasting = windows.smoothed(probability[0] * self.measured.lost[-1]) < 0.1 * masses[0][0]
        measured, predicted = (
            -np.log(np.where(lasting, by, np.nan) / windows.widths) for by in masses
        )
        return measured - np.nanmin(measured[0], initial=np.inf), predicted

    def share_of_bins(self, edges: Array, blurred: bool) -> Array:
        """The probability between rising `edges`, over (replicate, bin), with the blur or not."""
        chain, blur = self.confined.chain, self.confined.blur[0] * blurred
        turns = (chain.period or 0) * np.arange(-1, 2) if chain.period else np.zeros(1)
        # A node stands for its whole stretch. A negative blur is the mirror of a positive one.
        own = (chain.widths * (0.05 if chain.discrete else 0.5)) ** 2

        def spread_by(variance: Array) -> Array:
            apart = edges[:, None, None] - chain.nodes[:, None] - turns
            below = ndtr(apart / np.sqrt(own + variance)[:, None]).sum(axis=-1)
            return np.asarray(chain.probability @ np.diff(below, axis=0).T)

        mixture = self.confined.mixture
        wider = sum(share * spread_by(blurred * part[0].clip(min=0)) for share, part in mixture)
        return np.nan_to_num(wider * (spread_by(0 * blur) / spread_by(-blur.clip(max=0))))

    def _seen_by(self, blocks: float, most_lost: float) -> Chain:
        seen = (self.measured.increments.count_by_block[:, 0] > 0).sum(axis=0) >= blocks
        return self._within(seen & (self.measured.lost[-1] <= most_lost)).chain

    def _within(self, cells: Array) -> Equation:
        """Cut to the span of these cells. A ring stays whole."""
        whole, mesh = self.equation, self.fit.windows.mesh
        kept = np.flatnonzero(np.interp(mesh.nodes, mesh.centres, cells[mesh.members]) > 0.5)
        if mesh.period or not 3 <= len(kept) < len(mesh.nodes):
            return whole
        first, last = kept[[0, -1]]
        chain, blur = whole.chain.between(first, last), whole.blur[:, first : last + 1]
        return replace(whole, chain=chain, blur=blur)
