"""How far to sample: to the effort asked for, and then to a precision, within a budget."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from swarm_core.durations import duration_text
from swarm_core.errors import InputError
from swarm_core.sampling.bursts import Piece, pieces_up_to
from swarm_core.sampling.effort import Effort
from swarm_core.sampling.layout import Layout
from swarm_core.sampling.rungs import BURST_RUNGS, FEWEST_STEPS, STEP_RUNGS, nearest, up_to
from swarm_core.sampling.sampler import sampling_cost
from swarm_core.sampling.survey import Plan

UNASKED_GROWTH = 4  # times the effort, for a run that has not converged
LONGEST_STRIDE = 10  # times the effort so far; an error from little sampling is itself unsure
MARGIN = 1.2  # aiming just at the precision would stop wherever the error is too low by chance
LEAST_SHARE = 1 / 16  # of the effort, that a budget must cover
MOST_MODEL_STEPS = 1e13


class Reached(NamedTuple):
    """By the sampling so far."""

    error: float  # of the free energy, in kT; NaN if there is none
    converged: bool


class Spending(NamedTuple):
    """In seconds of one core."""

    survey: float
    pace: float  # for a step of one replica
    paid: int = 0  # the rung that an earlier run has reached


@dataclass(frozen=True)
class Growth:
    """A goal is a rung of steps for each population to tally. Bursts keep in proportion."""

    effort: Effort
    plan: Plan
    layout: Layout

    @property
    def asked(self) -> int:
        return max(nearest(STEP_RUNGS, self.effort.steps or self.plan.steps), FEWEST_STEPS)

    def bursts(self, goal: int) -> int:
        """From each cell, for each population."""
        return nearest(BURST_RUNGS, self.layout.bursts * goal / self.asked)

    def cost(self, goal: int) -> float:
        """In steps of one replica, from the start."""
        each = sampling_cost(self.plan, goal) + self.layout.burst_cost(self.bursts(goal))
        return self.effort.populations * each

    def lifts(self, goal: int) -> dict[int, list[Piece]]:
        """The pieces of bursts, by the rung at which their states are lifted.

        Those asked for are lifted early, so that more steps leave them as they are. Each
        doubling after that gets fresh states.
        """
        rungs = [min(goal, self.asked, self.plan.steps)]
        while (doubled := up_to(STEP_RUNGS, self.asked * 2 ** len(rungs))[-1]) <= goal:
            rungs.append(doubled)
        lifts: dict[int, list[Piece]] = {rung: [] for rung in rungs}
        for piece in pieces_up_to(self.bursts(goal), self.layout):
            doublings = max(piece.first // self.layout.bursts, 1).bit_length() - 1
            lifts[rungs[min(doublings, len(rungs) - 1)]].append(piece)
        return lifts

    def first(self, spending: Spending) -> int:
        """With a budget it is modest, since the pace is not yet well known."""
        least = max(nearest(STEP_RUNGS, self.asked * LEAST_SHARE), FEWEST_STEPS)
        if self._affordable(least, spending) < least:
            raise InputError(
                "the budget is too small: the least useful run takes about "
                f"{duration_text(spending.survey + spending.pace * self.cost(least))} of CPU time "
                "for each point; raise coarse.budget, or lower coarse.walkers"
            )
        return max(self._affordable(self.asked, spending._replace(pace=2 * spending.pace)), least)

    def after(self, goal: int, reached: Reached, spending: Spending) -> int | None:
        """The next goal, if there is to be one."""
        wanted = self.wanted(goal, reached)
        if self.cost(wanted) > MOST_MODEL_STEPS and not self.effort.budget:
            return None
        further = self._affordable(min(wanted, max(LONGEST_STRIDE * goal, self.asked)), spending)
        return further if further > goal else None

    def remarks(self, goal: int, reached: Reached) -> list[str]:
        """For the verdict, once sampling has stopped."""
        precision, effort = self.effort.precision, f"{goal / self.asked:.3g} times the first effort"
        if (wanted := self.wanted(goal, reached)) > goal:
            cause = (
                "The budget" if self.effort.budget else f"The limit of {MOST_MODEL_STEPS:g} steps"
            )
            if goal < self.asked:
                effort = f"{goal / self.asked:.0%} of the effort"
            line = f"{cause} stopped the sampling at {goal:,} steps ({effort})"
            if precision and reached.error > precision:
                line += (
                    f", with an error of {reached.error:.2g} kT. Reaching {precision:g} kT needs "
                    f"about {wanted / goal:.2g} times as many"
                )
            return [f"{line}."]
        if goal == self.asked:
            return []
        aim = f"for a precision of {precision:g} kT" if precision else "for want of convergence"
        return [f"Sampling went on to {goal:,} steps ({effort}), {aim}."]

    def wanted(self, goal: int, reached: Reached) -> int:
        """The goal that would do, whatever it costs."""
        wanted, precision = float(max(goal, self.asked)), self.effort.precision
        if precision and reached.error > precision:
            wanted = max(wanted, MARGIN * goal * (reached.error / precision) ** 2)
        if not reached.converged and (
            self.effort.budget or 1.2 * goal < UNASKED_GROWTH * self.asked
        ):
            wanted = max(wanted, 1.85 * goal)
        return next((rung for rung in STEP_RUNGS if rung >= wanted), STEP_RUNGS[-1])

    def _affordable(self, goal: int, spending: Spending) -> int:
        """The highest rung up to that, or 0."""
        left = (self.effort.budget or math.inf) - spending.survey
        rungs = reversed(up_to(STEP_RUNGS, goal))
        affordable = next((rung for rung in rungs if self.cost(rung) * spending.pace <= left), 0)
        return max(affordable, min(spending.paid, goal))
