"""A result's fitted equation, as a model to evaluate and simulate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from swarm_core.arguments import check_passage
from swarm_core.arrays import Array
from swarm_core.coordinates.coordinate import Quantity
from swarm_core.dynamics.chain import Chain
from swarm_core.dynamics.passage import passage_times
from swarm_core.errors import InputError
from swarm_core.kernels.jit import kernel
from swarm_core.models.protocol import Records, State

TABLE = 4_096
MOST_SUBSTEPS = 400
SUBSTEP = 0.01  # of the time to relax within a well


@dataclass(frozen=True)
class CoarseSDE:
    """dq = V(q) dt + √(2 D(q)) dW, free of noise and fast modes. It is itself a model.

    A step is one of the model that was analysed, or one frame of the recording. q stays within
    the values that were sampled, and is reflected at their ends.

    Attributes:
        chain: The equation and its jackknife replicates, with times in steps.
        dt: The time of one step.
        quantity: The name, units and period of q.
        stepped: Whether V and D are those of an Euler step of `dt`, as for a model.
    """

    chain: Chain
    dt: float
    quantity: Quantity
    stepped: bool

    @classmethod
    def from_dataset(cls, result: xr.Dataset | xr.DataTree) -> Self:
        """The equation of a `result` of `analyse` or `estimate`, or of a store's /coarse.

        >>> from scipy.signal import lfilter
        >>> from swarm_core import estimate
        >>> x = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=200_000))
        >>> CoarseSDE.from_dataset(estimate(x)).drift([-2, 2]).round(1)  # x ln 0.9
        array([ 0.2, -0.2])
        """
        result = result.to_dataset() if isinstance(result, xr.DataTree) else result
        if "sde_q" not in getattr(result, "data_vars", ()):
            raise InputError("this is no coarse result with a fitted equation; compute it again")
        if swept := [str(dim) for dim in result["sde_q"].dims if dim != "node"]:
            raise InputError(f"choose one point of the sweep first, with .sel({swept[0]}=...)")
        if not (count := int(result["sde_q"].count())):
            raise InputError(f"this result has no equation. {result['verdict'].item()}")
        period = result["sde_period"].fillna(0).item() or None
        dt = result["lag_time"].values[0] / result["lag"].values[0]
        rise, diffusion = (
            result[name].values[:, : count - (not period)] for name in ("sde_rise", "sde_diffusion")
        )
        nodes, discrete = result["sde_q"].values[:count], bool(result["sde_discrete"] == 1)
        chain = Chain(nodes, rise, diffusion * dt, period, discrete)
        about = result["q"].attrs
        quantity = Quantity(result.attrs["variable"], about["long_name"], about["units"], period)
        return cls(chain, float(dt), quantity, bool(result["sde_step"] > 0))

    def drift(self, q: ArrayLike) -> Array:
        """V at each value of `q`; NaN outside those that were sampled."""
        return self._at(q, self._coefficients[0]) / self.dt

    def diffusion(self, q: ArrayLike) -> Array:
        """D at each value of `q`; NaN outside those that were sampled."""
        return self._at(q, self._coefficients[1]) / self.dt

    def free_energy(self, q: ArrayLike) -> Array:
        """−ln of the stationary density at each value of `q`, in kT above its minimum."""
        energy = -np.log(self._best.probability[0] / self._best.widths)
        return self._at(q, energy - energy.min())

    def relaxation_time(self) -> float:
        """The time of the slowest mode."""
        return float(self._best.relaxation_time()[0] * self.dt)

    def passage_times(self, ranges: Sequence[Sequence[float]]) -> Array:
        """The mean time from the first of two [low, high] `ranges` to the second, and back."""
        return np.asarray(passage_times(self._best, np.array(check_passage(ranges)))[0] * self.dt)

    def replicates(self) -> list[Self]:
        """The n jackknife replicates. Whatever is computed from the equation has a standard error
        of √(n − 1) times its standard deviation over these."""
        return [replace(self, chain=self.chain.version(k)) for k in range(1, len(self.chain.rise))]

    @property
    def labels(self) -> dict[str, tuple[str, str]]:
        return {self.quantity.name: (self.quantity.long_name, self.quantity.units)}

    @property
    def periods(self) -> dict[str, float]:
        return {self.quantity.name: self.chain.period} if self.chain.period else {}

    def initial(self, n: int, rng: np.random.Generator) -> State:
        """`n` draws from the stationary density."""
        chain = self._best
        node = rng.choice(len(chain.nodes), n, p=chain.probability[0])
        q = chain.nodes[node] + chain.widths[node] * (rng.random(n) - 0.5)
        return {"q": q.clip(*self._ends)}

    def observe(self, state: State) -> Records:
        return {self.quantity.name: state["q"].copy()}

    def step(self, state: State, rng: np.random.Generator) -> State:
        return self.advance(state, np.array([1]), (), rng)[0]

    def advance(
        self, state: State, at: Array, record: Sequence[str], rng: np.random.Generator
    ) -> tuple[State, Records]:
        """Many steps at once, with the contract of a model's `advance`."""
        substeps, pull, kick = self._scheme
        q, counts = np.array(state["q"], dtype=float), substeps * np.diff(at, prepend=0)
        path = _euler(q, counts, pull, kick, *self._ends, bool(self.chain.period), rng)
        return {"q": q}, dict.fromkeys(record, path)

    @cached_property
    def _best(self) -> Chain:
        return self.chain.version(0)

    @cached_property
    def _coefficients(self) -> Array:
        return np.array(self._best.coefficients(self.stepped))[:, 0]

    @cached_property
    def _ends(self) -> tuple[float, float]:
        nodes, widths, period = self._best.nodes, self._best.widths, self.chain.period
        low = float(nodes[0] - widths[0] / 2)
        return low, low + period if period else float(nodes[-1] + widths[-1] / 2)

    @cached_property
    def _scheme(self) -> tuple[int, Array, Array]:
        """Substeps to a step, and tables of each one's mean and standard deviation."""
        drift, diffusion = self._coefficients
        stiffness = np.abs(np.gradient(drift, self._best.nodes)) @ self._best.probability[0]
        substeps = 1 if self.stepped else math.ceil(np.clip(stiffness / SUBSTEP, 1, MOST_SUBSTEPS))
        q = np.linspace(*self._ends, TABLE)
        pull, spread = (self._at(q, by) / substeps for by in (drift, 2 * diffusion))
        return substeps, pull, np.sqrt(spread.clip(min=0))

    def _at(self, q: ArrayLike, by_node: Array) -> Array:
        q, period = np.asarray(q, dtype=float), self.chain.period
        values = np.interp(q, self._best.nodes, by_node, period=period)
        sampled = bool(period) | ((q >= self._ends[0]) & (q <= self._ends[1]))
        return np.where(sampled, values, np.nan)


@kernel()
def _euler(
    q: Array,
    counts: Array,
    pull: Array,
    kick: Array,
    low: float,
    high: float,
    periodic: bool,
    rng: np.random.Generator,
) -> Array:
    """Advance q in place, and give it after each count of substeps."""
    path, scale = np.empty((len(counts), len(q))), (len(pull) - 1) / (high - low)
    for row in range(len(counts)):
        for _ in range(counts[row]):
            for i in range(len(q)):
                place = min(max(int((q[i] - low) * scale + 0.5), 0), len(pull) - 1)
                moved = q[i] + pull[place] + kick[place] * rng.standard_normal()
                if periodic:
                    q[i] = low + (moved - low) % (high - low)
                else:
                    q[i] = min(max(moved, 2 * low - moved), max(2 * high - moved, low), high)
        for i in range(len(q)):
            path[row, i] = q[i]
    return path
