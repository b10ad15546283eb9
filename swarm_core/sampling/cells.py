"""The cells of a weighted ensemble: where along q a walker is, and which well it came from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.partition import Partition


@dataclass(frozen=True)
class Cells:
    """Walkers are resampled within stretches of q. `wells` numbers those at the bottom of one.

    Between two wells a stretch has two cells: its own number for walkers that were last in the
    lower well, and a number after all the stretches for those from the upper one. The fluxes then
    give the wells' weights even where q is not Markov on the barrier.
    """

    edges: tuple[float, ...]
    periodic: bool = False
    wells: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.stretch)

    @cached_property
    def partition(self) -> Partition:
        """The stretches. Off the circle, the two open-ended ones reach out to the walls."""
        return Partition.along(np.array(self.edges), self.periodic)

    @cached_property
    def bounds(self) -> Array:
        """Stretch k lies between entries k and k + 1."""
        return np.array(self.edges if self.periodic else (-np.inf, *self.edges, np.inf))

    @cached_property
    def stretch(self) -> Array:
        """That of each cell."""
        return np.append(np.arange(self.partition.size), self._between)

    @cached_property
    def last_well(self) -> Array:
        """That of each cell's walkers."""
        well = np.searchsorted(self.wells, self.stretch, side="right") - 1
        well[self.partition.size :] += 1
        return np.asarray(well % max(len(self.wells), 1) if self.periodic else well.clip(min=0))

    @cached_property
    def entered(self) -> Array:
        """Over (last well, stretch): the cell that a walker is in once it reaches that stretch."""
        size, well = self.partition.size, np.arange(max(len(self.wells), 1))[:, None]
        cell = np.tile(np.arange(size, dtype=np.int32), (len(well), 1))
        upper = self.last_well[size:]
        from_above = well == upper if self.periodic else well >= upper
        cell[:, self._between] = np.where(from_above, np.arange(size, len(self)), self._between)
        return cell

    def locate(self, q: Array) -> Array:
        """The cells of walkers with no history, as if from the nearest well; -1 for lost ones."""
        stretch = self.partition.locate(q)
        bottoms = self.partition.centres[list(self.wells or (1,))]
        nearest = np.abs(self.partition.displacement(q[:, None], bottoms)).argmin(axis=1)
        return np.where(stretch < 0, stretch, self.entered[nearest, stretch])

    @cached_property
    def _between(self) -> Array:
        if len(self.wells) < 2:
            return np.zeros(0, dtype=int)
        ends = (0, self.partition.size) if self.periodic else (self.wells[0], self.wells[-1])
        return np.setdiff1d(np.arange(*ends), self.wells)
