"""How kernels in lanes hand over their observables."""

from swarm_core.jit import inlined
from swarm_core.lanes import Lanes, scatter
from swarm_core.model import Array


@inlined
def record(out: Array, slots: Array, row: int, replica: Lanes, values: tuple[Lanes, ...]) -> None:
    for k in range(len(values)):
        if slots[k] >= 0:
            scatter(out, (slots[k], row, replica), values[k])
