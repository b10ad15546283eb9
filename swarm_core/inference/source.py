"""What the reduction needs to know about where its tallies came from."""

from collections.abc import Sequence
from typing import Protocol

from swarm_core.arrays import Array
from swarm_core.inference.checks import Check, Passages
from swarm_core.inference.measured import Measured
from swarm_core.inference.prediction import Prediction
from swarm_core.inference.verdict import Advice


class Source(Protocol):
    """A model's populations and bursts, or a recording. Times are in steps."""

    @property
    def recorded(self) -> bool:
        """Whether a blur is an error of measurement, and q moves on between the steps."""

    @property
    def interval(self) -> int:
        """The steps between entries of the flux."""

    @property
    def length(self) -> float:
        """Of a recording. Lifting makes a model's as good as infinite."""

    @property
    def advice(self) -> Advice: ...

    @property
    def unweighed(self) -> tuple[float, float] | None:
        """A span of q that is visited, but whose stationary weight is unknown."""

    def on_levels(self, measured: Measured) -> bool:
        """Whether q itself is discrete, and not merely rounded."""

    def checks(self, measured: Measured, prediction: Prediction | None) -> list[Check]:
        """Of the sampling, beyond those that every source gets."""

    def passage_times(self, measured: Measured, prediction: Prediction | None) -> Array | None:
        """The best estimate over (replicate, direction), given an equation that has passed."""

    def passages(self, prediction: Prediction) -> Passages | None:
        """What the passage check compares, if passages were asked for."""

    def remarks(self, measured: Measured) -> Sequence[str]:
        """More lines for the verdict."""
