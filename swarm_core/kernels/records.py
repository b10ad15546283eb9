"""How kernels in lanes hand over their observables."""

from swarm_core.arrays import Array
from swarm_core.kernels.jit import inlined
from swarm_core.kernels.lanes import Lanes, scatter


@inlined
def record(out: Array, slots: Array, row: int, replica: Lanes, values: tuple[Lanes, ...]) -> None:
    for k in range(len(values)):
        if slots[k] >= 0:
            scatter(out, (slots[k], row, replica), values[k])
