"""The kernel's exponential on lanes of either precision. numba's own takes one number at a time."""

import numpy as np

from swarm_core.kernels.jit import inlined
from swarm_core.kernels.lanes import Lanes, by_precision, polynomial, view, where

# Kernel entries below 2^−cutoff are exactly zero, so skipping a far tile changes no bit.
SINGLE_CUTOFF, DOUBLE_CUTOFF = 44.0, 80.0


def _coefficients(degree: int) -> tuple[float, ...]:
    """Of 2^f = 1 + f·p(f) on |f| ≤ ½, so that a point's weight on itself is exactly 1."""
    p = np.polynomial.Chebyshev.interpolate(
        lambda f: np.log(2) * np.exp2(f / 2) * np.sinc(f * np.log(2) / 2j / np.pi).real,
        degree - 1,
        domain=[-0.5, 0.5],
    ).convert(kind=np.polynomial.Polynomial)
    return (*map(float, p.coef[::-1]), 1.0)


_SINGLE, _DOUBLE = _coefficients(5), _coefficients(11)


@inlined
def half_to_the(x: Lanes) -> Lanes:
    """2^−x for x ≥ 0, to a few units in the last place, and zero past the cutoff or for NaN."""
    integer, real = by_precision(x, np.int32, np.int64), by_precision(x, np.float32, np.float64)
    mantissa = by_precision(x, 23, 52)
    # Adding this rounds −x to a whole number, left in the low bits of the sum.
    rounder = 1.5 * (1 << mantissa)
    rounded = rounder - x
    power = polynomial((rounder - rounded) - x, by_precision(x, _SINGLE, _DOUBLE))
    bits = view(power, integer) + (view(rounded, integer) << mantissa)
    return where(x < by_precision(x, SINGLE_CUTOFF, DOUBLE_CUTOFF), view(bits, real), 0)
