"""What the built-in models share: checked parameters, and stepping through a compiled kernel."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from swarm_core.arguments import number, whole_number
from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.models.protocol import Records, State, replicas, require_observables

# Bounds on lengths, times and rates, whose products then stay well inside float32.
SMALLEST, LARGEST = 1e-9, 1e9


class CheckedParameters:
    """For a frozen dataclass, to check its fields and make them plain numbers."""

    def _count(self, name: str, low: int, high: int) -> None:
        object.__setattr__(self, name, whole_number(name, getattr(self, name), low, high))

    def _numbers(self, *names: str, low: float, high: float = LARGEST) -> None:
        for name in names:
            object.__setattr__(self, name, number(name, getattr(self, name), low, high))


class KernelModel(CheckedParameters, ABC):
    """A frozen dataclass whose steps all go through one fused kernel."""

    labels: ClassVar[dict[str, tuple[str, str]]]

    @abstractmethod
    def _run(
        self, state: State, at: Array, slots: Array, out: Array, rng: np.random.Generator
    ) -> State:
        """Advance, in place if possible, writing observable k to ``out[slots[k]]`` unless -1."""

    def advance(
        self, state: State, at: Array, record: Sequence[str], rng: np.random.Generator
    ) -> tuple[State, Records]:
        """Many steps at once, with the contract of `swarm_core.models.protocol.advance`."""
        at = rising_steps(at)
        names = list(dict.fromkeys(record))
        require_observables(names, self.labels)
        slots = np.array([names.index(name) if name in names else -1 for name in self.labels])
        out = np.empty((len(names), len(at), replicas(state)))
        return self._run(state, at, slots, out, rng), dict(zip(names, out, strict=True))

    def step(self, state: State, rng: np.random.Generator) -> State:
        """The state one step later. The given one is left as it is."""
        copy = {name: values.copy() for name, values in state.items()}
        return self.advance(copy, np.array([1]), (), rng)[0]


def rising_steps(at: Array) -> Array:
    """The `at` of `advance`, in the form that kernels take."""
    at = np.ascontiguousarray(at, np.int64)
    if at.ndim != 1 or not len(at) or at[0] < 1 or (at[1:] <= at[:-1]).any():
        raise InputError("at must hold rising step counts, from 1 up")
    return at


def for_kernel(state: State, name: str, dtype: type, *shape: int) -> Array:
    """One array of a state, in the form that kernels take. They check no bounds themselves."""
    values: Array = np.ascontiguousarray(state[name], dtype)
    if values.shape != (expected := (replicas(state), *shape)):
        raise InputError(f"the state's {name!r} has shape {values.shape}, not {expected}")
    return values if values.flags.writeable else values.copy()
