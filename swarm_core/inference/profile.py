"""A free energy along q: the dips that its errors support, and where its extremes lie."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import stdtrit

from swarm_core.arrays import Array
from swarm_core.coordinates.binning import Binning
from swarm_core.inference.jackknife import as_scatter, stderr

FALSE_WELLS = 0.02  # the chance that noise alone makes one, anywhere in the range
FITTED_HEIGHTS, DEGREE = (1.0, 0.2), 4  # a polynomial is fitted to the bins within so many kT
POOLED = 3  # an error from few blocks may be small by chance, so those of nearby bins count too


@dataclass(frozen=True)
class Profile:
    """The bins that have an energy, in order. A circle is cut at its top, which both ends hold."""

    q: Array
    energy: Array  # over (replicate, bin)
    broken: Array  # whether an unknown stretch lies beside each bin
    width: float  # of a bin; 0 if q is discrete
    period: float | None

    @classmethod
    def of(cls, energy: Array, binning: Binning) -> Self:
        axis, known = binning.bins.axis, np.isfinite(energy).all(axis=0)
        bins, q = np.flatnonzero(known), binning.q[known]
        period, span = binning.cells.axis.period, axis.edges[-1] - axis.edges[0]
        period = period if period and span > period * (1 - 1e-6) else None  # a range may be an arc
        if period:
            top = int(energy[0, bins].argmax())
            bins = np.concatenate([bins[top:], bins[: top + 1]])
            q = np.concatenate([q[top:], q[: top + 1] + period])
        # A discrete q has no energy at the levels of a sweep's other points.
        skips = (np.diff(bins) % len(binning.q) > 1) & (not axis.levels)
        broken = np.append(skips, False) | np.append(False, skips)
        width = 0.0 if axis.levels else float(np.median(np.diff(axis.edges)))
        return cls(q, energy[:, bins], broken, width, period)

    def twice_round(self) -> Self:
        """Of a circle, so that the top lies inside."""
        q = np.append(self.q[:-1], self.q + (self.period or 0))
        energy, broken = (np.append(by[..., :-1], by, -1) for by in (self.energy, self.broken))
        return replace(self, q=q, energy=energy, broken=broken)

    def without_ripples(self, step: float) -> Self:
        """Dips that q crosses in a `step` or two hold nothing, as when it moves on a lattice."""
        apart = np.diff(self.q[_sure_dips(self.energy)])
        if not (close := apart[apart < 2 * step]).size:
            return self
        gaps = self.q[:, None] - self.q
        gaps = gaps - self.period * np.rint(gaps / self.period) if self.period else gaps
        window = np.exp(-2 * (gaps / np.median(close)) ** 2)  # leaves under 1% of a ripple
        return replace(self, energy=-np.log(np.exp(-self.energy) @ (window / window.sum(axis=0))))

    def bottoms(self) -> list[int]:
        """The lowest bin of each well."""
        energy, count = self.energy, len(self.q)
        if self.width and count > 2:
            # One odd bin is no well: it may hold one more of the values that q can take.
            around = np.arange(1, count - 1)[:, None] + np.array([-1, 0, 1])
            middle = np.take_along_axis(around, energy[0, around].argsort()[:, 1:2], 1)
            energy = energy[:, [0, *middle[:, 0], count - 1]]
        return _sure_dips(energy)

    def extreme(self, first: int, last: int, sign: int) -> tuple[Array, Array]:
        """The position and energy of the lowest point in those bins, or with -1 the highest."""
        height = sign * self.energy[:, first : last + 1]
        q, best, blocks = self.q[first : last + 1], int(height[0].argmin()), len(height) - 1
        if best in (0, len(q) - 1):
            return q[best] + as_scatter(self.width / np.sqrt(12), blocks, 0), sign * height[:, best]
        # Fewer bins would follow the noise, so they serve only if a polynomial misses the many.
        *wider, narrowest = (_around(height[0], best, reach) for reach in FITTED_HEIGHTS)
        near = next((by for by in wider if _is_smooth(q[by], height[:, by])), narrowest)
        place, value = _fitted(q[near], height[:, near])
        return place, sign * value


def _sure_dips(energy: Array) -> list[int]:
    """Dips are filled in, the shallowest first, until each that is left is beyond doubt."""
    count = energy.shape[1]
    sure = -stdtrit(len(energy) - 2, FALSE_WELLS / count)
    padded = np.pad(energy[0], 1, constant_values=np.inf)
    found = np.flatnonzero((energy[0] < padded[:-2]) & (energy[0] <= padded[2:])).tolist()
    while found:
        doubtful = []
        for left, right in list(pairwise(found)) or [(found[0], found[0])]:
            span = slice(left, right) if left < right else slice(0, count)
            higher = left if energy[0, left] > energy[0, right] else right
            top = span.start + int(energy[0, span].argmax())
            depth = energy[0, top] - energy[0, higher]
            doubtful += [] if depth > sure * _error(energy, higher, top) else [(depth, higher)]
        if not doubtful:
            break
        found.remove(min(doubtful)[1])
    return [int(bottom) for bottom in found]


def _error(energy: Array, one: int, other: int) -> float:
    """Of the difference between two bins."""
    low, high = sorted((one, other))
    shifts = np.arange(-min(POOLED, low), min(POOLED, energy.shape[1] - 1 - high) + 1)
    errors = stderr(energy[:, high + shifts] - energy[:, low + shifts])
    return float(max(errors[shifts == 0][0], np.sqrt(np.mean(errors**2))))


def _around(height: Array, best: int, reach: float) -> slice:
    """The bins that are within `reach` of the `best`, and at least five if there are so many."""
    above = np.flatnonzero(height > height[best] + reach)
    low, high = above[above < best].max(initial=0), above[above > best].min(initial=len(height))
    return slice(min(low, max(best - 2, 0)), max(high, best + 2) + 1)


def _is_smooth(q: Array, height: Array) -> bool:
    """Whether a polynomial misses it by no more than twice its errors."""
    powers = np.vander((q - q.mean()) / np.ptp(q), min(DEGREE + 1, len(q)))
    missed = height - height @ (powers @ np.linalg.pinv(powers))
    return bool((missed[0] ** 2).sum() <= 4 * (stderr(missed) ** 2).sum() + 1e-12)


def _fitted(q: Array, height: Array) -> tuple[Array, Array]:
    """The lowest point. What another degree would change counts as error."""
    degree = min(DEGREE, len(q) - 1)
    other = min(degree + 2, len(q) - 1) if len(q) - 1 > degree else 2
    fits = _lowest(q, height, degree), _lowest(q, height[:1], other)
    place, value = (
        by + as_scatter(by[0] - instead[0], len(by) - 1, 0)
        for by, instead in zip(*fits, strict=True)
    )
    return place, value


def _lowest(q: Array, energy: Array, degree: int) -> tuple[Array, Array]:
    """Each replicate takes one step of Newton's method from the whole data's lowest point."""
    middle, half = (q[0] + q[-1]) / 2, (q[-1] - q[0]) / 2
    polynomial = np.polynomial.polynomial
    fit, grid = polynomial.polyfit((q - middle) / half, energy.T, degree), np.linspace(-1, 1, 401)
    x = grid[polynomial.polyval(grid, fit[:, 0]).argmin()]
    value, slope, bend = (polynomial.polyval(x, polynomial.polyder(fit, k)) for k in range(3))
    step = (-slope / max(bend[0], 1e-300)).clip(-2, 2)
    return middle + half * (x + step - step[0] * (abs(x) == 1)), value
