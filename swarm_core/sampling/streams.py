"""Random streams that belong to a piece of work, whichever worker takes it."""

import json
import zlib

import numpy as np

from swarm_core.arrays import Array


def stream(seed: int, purpose: str, *place: int) -> np.random.Generator:
    key = (zlib.crc32(purpose.encode()), *place)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def position_of(rng: np.random.Generator) -> Array:
    """Where a stream has got to, as an array that can be saved."""
    return np.array(json.dumps(rng.bit_generator.state))


def stream_at(position: Array) -> np.random.Generator:
    rng = np.random.default_rng(0)
    rng.bit_generator.state = json.loads(position.item())
    return rng
