"""Compare a compiled rule with the same rule run as plain Python."""

import math
from collections import Counter

import numpy as np

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.models.protocol import State, replicas, take
from swarm_core.models.rules.compiled import CompiledRule
from swarm_core.models.rules.uncompiled import PlainGroup
from swarm_core.models.rules.views import Draws

# A compiled `if` draws for both its ways. So that the two runs draw alike, in each round every
# uniform draw has one value and every normal draw another. The extremes reach rare branches.
ROUNDS = (0.31, 0.8), (0.62, -0.45), (1e-6, -1.7), (0.99999, 2.1), (0.12, 0.2), (0.83, -1.1)
MOST_PAIRS, MOST_AGENTS = 2_000, 48  # in a round
ROUNDING = 2e-5  # allowed in a value, and in each term of a sum
MOST_DIFFERING = 0.03  # rounding takes a few agents the other way at an `if`

_passed: set[tuple[str, bytes]] = set()


def compare_with_plain(compiled: CompiledRule, state: State) -> None:
    """Raise an InputError if steps from this state, or observables, are not the same."""
    if (key := (compiled.program.digest, compiled.parameters[1].tobytes())) in _passed:
        return
    rule, rng, rows = compiled.rule, np.random.default_rng(0), np.arange(replicas(state))
    chosen = min(max(MOST_PAIRS // compiled.agents, 4), MOST_AGENTS)
    differing, examples, one_step = Counter[str](), {}, np.array([1])
    for uniform, normal in ROUNDS:
        bits = int(uniform * 2**31)
        after, _ = compiled.advance(take(state, rows), one_step, [], rng, (bits, normal))
        draws = Draws(lambda value=(bits + 0.5) / 2**31: value, lambda value=normal: value)  # type: ignore[misc]
        groups = [PlainGroup(rule, state, row) for row in range(len(rows))]
        places = rng.integers(len(rows), size=chosen), rng.integers(compiled.agents, size=chosen)
        plain = [
            [groups[row].changes(int(agent), draws, rounding) for rounding in (0, ROUNDING)]
            for row, agent in zip(*places, strict=True)
        ]
        for name in state:
            before, found = (one[name][places].astype(float) for one in (state, after))
            expected, rounded = np.array(
                [
                    [by.get(name, old) for by in both]
                    for both, old in zip(plain, before, strict=True)
                ]
            ).T.astype(float)
            side = compiled.program.space.sides.get(name, math.inf)
            for k in np.flatnonzero(_differ(found, expected, rounded, before, side)):
                differing[name] += 1
                examples[name] = f"{found[k]:.8g}, and as plain Python {expected[k]:.8g}"
        names = list(compiled.program.observables)
        state, records = compiled.advance(take(state, rows), 3 * one_step, names, rng)
        _compare_observables(compiled, state, records)
    for name, count in differing.items():
        if count > 1 + MOST_DIFFERING * chosen * len(ROUNDS):
            raise InputError(
                f"{type(rule).__name__} gives {name!r} other values when compiled: "
                f"{examples[name]}. A rule may depend only on its arguments and on fixed numbers, "
                "and has 7 digits to compute in. If it needs more, write a GroupRule"
            )
    _passed.add(key)


@np.errstate(invalid="ignore")
def _differ(found: Array, expected: Array, rounded: Array, before: Array, side: float) -> Array:
    error, change, doubt = (
        np.abs(by - side * np.rint(by / side) if side < math.inf else by)
        for by in (found - expected, expected - before, rounded - expected)
    )
    allowed = 1e-3 * _or_usual(change) + ROUNDING * _or_usual(np.abs(expected)) + doubt
    return np.asarray(~(error <= allowed) & (np.isfinite(found) | np.isfinite(expected)))


def _or_usual(sizes: Array) -> Array:
    return np.asarray(np.maximum(sizes, np.nan_to_num(sizes, posinf=0).mean()))


@np.errstate(all="ignore")
def _compare_observables(compiled: CompiledRule, state: State, records: State) -> None:
    for name, expected in compiled.rule.observe(state).items() if records else ():
        scale = np.abs(np.nan_to_num(np.asarray(expected, float), posinf=0, neginf=0)).max()
        if name in records and not np.allclose(
            records[name][0], expected, 1e-3, 1e-4 * scale + 1e-6, equal_nan=True
        ):
            raise InputError(
                f"{type(compiled.rule).__name__}.observe gives {name!r} other values when compiled."
                " It may depend only on the state, and must bear fields in single precision"
            )
