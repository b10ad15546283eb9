"""All that the tallies show with no equation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.binning import Binning
from swarm_core.inference.increments import Increments
from swarm_core.inference.jackknife import stderr
from swarm_core.inference.relaxation import Relaxation, solve_relaxation
from swarm_core.inference.statics import Statics, solve_statics
from swarm_core.inference.tallies import Tallies
from swarm_core.inference.transitions import Transitions

ALIKE = 0.05
DOOMED = 0.5  # the chance of escape past which a cell is no part of the steady state


@dataclass(frozen=True)
class Measured:
    """Replicates come first, and times are in steps."""

    statics: Statics
    increments: Increments
    relaxation: Relaxation
    correlation: Array  # of q, at each lag
    density: Array  # the stationary vector of the transitions, over the cells
    density_lag: int
    lost: Array  # as `Transitions.lost`

    @classmethod
    def of(cls, tallies: Tallies, binning: Binning, lags: Array, interval: int) -> Self:
        """`interval` is the steps between entries of the flux."""
        statics = solve_statics(tallies, interval)
        increments = Increments(tallies, lags, statics.probability, binning)
        transitions = Transitions(tallies, increments)
        index, density = transitions.steadiest_density()
        correlation, lost = increments.correlation(), transitions.lost()
        joint = transitions.joint
        if (doomed := binning.by_group(lost[-1] > DOOMED) > 0).any():
            joint = joint * np.outer(~doomed, ~doomed)
        relaxation = solve_relaxation(joint, lags, binning.cells.axis.periodic)
        return cls(statics, increments, relaxation, correlation, density, int(lags[index]), lost)

    @cached_property
    def relaxation_time(self) -> Array:
        """The slow mode's, or q's own decay between the same lags where the two are alike.

        If q is not Markov, a mode chosen to be slowest at one lag stays a little too slow.
        """
        mode, k = self.relaxation.time, self.relaxation.choice
        if not k:
            return mode
        own = np.ptp(self.increments.lags[k - 1 : k + 1]) / np.log(
            self.correlation[:, k - 1] / self.correlation[:, k]
        )
        alike = abs(own[0] / mode[0] - 1) < ALIKE and stderr(own) < 2 * stderr(mode)
        return np.asarray(own if alike else mode)
