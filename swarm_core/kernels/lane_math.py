"""Elementary functions on float32 lanes, to within two parts in a million.

The polynomials are Chebyshev interpolants, highest power first.
"""

import numpy as np

from swarm_core.kernels.jit import inlined
from swarm_core.kernels.lanes import Lanes, convert, multiply_add, polynomial, view

# −2 ln(1 + m) / m, for 1 + m from √½ to √2
_LOG = (-0.233156123, 0.371476803, -0.410508872, 0.498406725, -0.666271266, 1.00001755, -2.00000205)
# sin(πt/2) / t and cos(πt/2) in powers of t², for |t| ≤ 1
_SINE = (-0.00437058594, 0.0795000068, -0.645925721, 1.57079513)
_COSINE = (0.000858134467, -0.0208105152, 0.253650674, -1.2336982, 0.999999953)
_ROOT_HALF_BITS = int(np.float32(0.5**0.5).view(np.int32))
_LOG_4 = float(np.log(4))


@inlined
def minus_two_log(x: Lanes) -> Lanes:
    bits = view(x, np.int32)
    exponent = (bits - _ROOT_HALF_BITS) >> 23
    m = view(bits - (exponent << 23), np.float32) - 1
    return multiply_add(m, polynomial(m, _LOG), convert(exponent, np.float32) * -_LOG_4)


@inlined
def cosine_and_sine(right_angles: Lanes) -> tuple[Lanes, Lanes]:
    """Of an angle from −1 to 1 right angles."""
    square = right_angles * right_angles
    return polynomial(square, _COSINE), right_angles * polynomial(square, _SINE)
