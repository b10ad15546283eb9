"""States as rows of bytes, so that one array holds any model's, whatever a sweep changes."""

from typing import Any

import numpy as np

from swarm_core.arrays import Array
from swarm_core.models.protocol import State, replicas


def pack(state: State, layout: np.dtype[Any], width: int) -> Array:
    rows = np.zeros((replicas(state), width), dtype=np.uint8)
    records = rows[:, : layout.itemsize].view(layout)[:, 0]
    for name, values in state.items():
        records[name] = values
    return rows


def unpack(rows: Array, layout: np.dtype[Any]) -> State:
    records = np.ascontiguousarray(rows[..., : layout.itemsize]).reshape(-1).view(layout)
    return {name: records[name].copy() for name in layout.names or ()}
