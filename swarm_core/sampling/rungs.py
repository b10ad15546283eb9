"""The round amounts of effort at which work is tallied, so that more only ever adds to less."""

import math
from itertools import takewhile

_DIGITS = (10, 12, 15, 20, 25, 30, 40, 50, 60, 80)
_ROUND: list[int] = [digit * 10**power for power in range(12) for digit in _DIGITS]

STEP_RUNGS = tuple(rung for rung in _ROUND if rung >= 50)  # that a population has tallied
BURST_RUNGS = (2, 4, 8, 16, 24, 32, *(rung for rung in _ROUND if rung >= 40))  # from each cell
FEWEST_STEPS = 100  # so that there are two halves


def nearest(rungs: tuple[int, ...], amount: float) -> int:
    return min(rungs, key=lambda rung: abs(math.log(rung / amount)))


def up_to(rungs: tuple[int, ...], amount: float) -> list[int]:
    return list(takewhile(lambda rung: rung <= amount, rungs))
