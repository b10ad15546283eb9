"""The parts of a stick-slip step that both kernels share."""

from typing import NamedTuple

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.jit import inlined
from swarm_core.kernels.lane_random import uniform
from swarm_core.kernels.lanes import Lanes, pick


class Rules(NamedTuple):
    p_inf: float
    flip_rate: float  # −ln(1 − p_flip)
    zod: float
    reach: float  # l_zod + l_zoa
    stride: float  # mean distance a step
    stride_std: float
    strongest_pull: float  # the printed rule caps N_R − N_L at 1


@inlined
def pull(right_minus_left: Lanes, rules: Rules) -> Lanes:
    return min(max(right_minus_left, -int(rules.strongest_pull)), int(rules.strongest_pull))


@inlined
def wait_for_flip(stream: Array, rules: Rules) -> float:
    """How many headings pass before the next one flips: a geometric variate."""
    return float(np.floor(-np.log(pick(uniform(stream), 0)) / rules.flip_rate))


@inlined
def flip(leftward: Array, count: int, wait: float, stream: Array, rules: Rules) -> float:
    """Flip each of that many headings with chance p_flip, and return what is left of the wait."""
    while wait < count:
        leftward[int(wait)] ^= -1
        wait += 1 + wait_for_flip(stream, rules)
    return wait - count
