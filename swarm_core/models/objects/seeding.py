"""Give every generator that an object may draw from a new stream of its own."""

import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import Any

import numpy as np

from swarm_core.models.objects.kinds import BIT_GENERATOR, RANDOM, RANDOM_STATE, Kind

_global_numpy: Any = np.random.mtrand._rand
_borrowing = RLock()


@contextmanager
def borrowed_globals() -> Iterator[None]:
    """Have `random` and `np.random` to oneself, and leave them as they were."""
    with _borrowing:
        python, numpy = random.getstate(), _global_numpy.get_state(legacy=False)
        try:
            yield
        finally:
            random.setstate(python)
            _global_numpy.set_state(numpy)


def draw_seeds(rng: np.random.Generator, count: int) -> list[int]:
    """Of 128 bits, so that no two walkers ever share one."""
    return [
        high << 64 | low for high, low in rng.integers(2**64, size=(count, 2), dtype="u8").tolist()
    ]


def generators(members: Mapping[Kind, Sequence[Any]]) -> list[Any]:
    """Those among an object's values."""
    return [one for kind in (RANDOM, RANDOM_STATE, BIT_GENERATOR) for one in members.get(kind, ())]


def reseed(held: Sequence[Any], seed: int) -> None:
    """Seed the two global generators, and those `held`."""
    random.seed(seed << 32)
    _global_numpy.seed(np.frombuffer((seed << 32 | 1).to_bytes(20, "little"), "<u4"))
    for number, generator in enumerate(held, start=2):
        own = seed << 32 | number
        if isinstance(generator, random.Random):
            generator.seed(own)
        elif isinstance(generator, np.random.RandomState):
            generator.__init__(np.random.MT19937(own))  # type: ignore[misc]
        else:
            generator.__init__(own)  # unlike setting its state, this renews what spawn() gives


def positions(held: Sequence[Any]) -> list[Any]:
    """Something that changes whenever one of these generators, or a global one, is used."""
    return [_position(one) for one in (random, _global_numpy, *held)]


def _position(generator: Any) -> Any:
    if isinstance(generator, np.random.RandomState):
        state: Any = generator.get_state(legacy=False)
    elif isinstance(generator, np.random.BitGenerator):
        state = generator.state | {"spawned": generator.seed_seq.n_children_spawned}  # type: ignore
    else:
        return generator.getstate()
    values = [*state.pop("state").values(), *state.values()]
    return [value.tobytes() if isinstance(value, np.ndarray) else value for value in values]
