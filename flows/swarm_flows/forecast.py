"""Time a study's model, and work out from its store how much is left to do."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from swarm_core.arrays import Array
from swarm_core.models.trial import observables
from swarm_core.sampling.creep import creep_steps
from swarm_core.sampling.growth import Growth
from swarm_core.sampling.layout import shared_bins
from swarm_core.sampling.pace import measure_pace
from swarm_core.sampling.restriction import Restriction
from swarm_core.sampling.survey import Plan
from swarm_flows.sizing import BURSTING, SAMPLING, Size, guessed_steps
from swarm_flows.stages.coarse import layout_of
from swarm_flows.stages.sampling import Stock, Work, bundles, stock_of
from swarm_flows.stages.survey import Point, Surveyed
from swarm_flows.stages.tasks import Job
from swarm_flows.store.receipts import stage_of
from swarm_flows.study import MAP, Study

LONGEST_MEMORY = 5_000  # steps; of the q that the upper guess allows for
TIMED_POINTS, TIMING_SECONDS = 5, 0.4
# What resampling and tallying cost in each interval: once, for each walker, and for each byte.
ROUND_SECONDS, WALKER_SECONDS, BYTE_SECONDS = 4e-5, 2e-8, 2e-10
STARTING_SECONDS, REDUCING_SECONDS = 3.0, 1.0
GROUP_FILES, FILES_A_POINT = 260, 16


@dataclass
class Forecast:
    """Steps and seconds are the least and the most."""

    steps: Array
    seconds: Array
    files: float
    unsurveyed: bool = False
    unassessed: bool = False  # whether any point's error is yet to be seen

    def add(self, steps: Array | float, pace: float) -> None:
        self.steps += steps
        self.seconds += steps * pace


def forecast(study: Study, store: Path, size: Size) -> Forecast:
    job = Job(study, store.resolve())
    points = Point.all_of(job)
    effort, ahead = points[0].effort, Forecast(np.zeros(2), np.zeros(2), GROUP_FILES)
    ahead.seconds += STARTING_SECONDS
    labels = [point.shelf.labels().get(point.plan_name) for point in points]
    plans = [label and Surveyed.of(label).plan for label in labels]
    known = [plan for plan in plans if plan]
    bins = shared_bins(known, effort) if effort.bins and not effort.range and known else None
    timed = np.linspace(0, len(points) - 1, TIMED_POINTS).round().astype(int)

    @cache
    def pace(number: int, every: int) -> float:
        point = points[number]
        walkers = effort.most_walkers(study.state_bytes(point.changes))
        return measure_pace(_restriction(point), walkers, every, TIMING_SECONDS)

    for number, (point, plan) in enumerate(zip(points, plans, strict=True)):
        nearest = int(timed[np.abs(timed - number).argmin()])
        interval = plan.interval if isinstance(plan, Plan) else effort.interval or 8
        plain = pace(nearest, 16)
        state = study.state_bytes(point.changes)
        walkers = plan.walkers if isinstance(plan, Plan) else effort.most_walkers(state)
        resampling = ROUND_SECONDS / walkers + WALKER_SECONDS + BYTE_SECONDS * state
        walking = pace(nearest, 1 if effort.passage else min(interval, 16)) + resampling / interval
        ahead.seconds += REDUCING_SECONDS
        ahead.files += FILES_A_POINT + 3 * effort.populations
        if not plan:
            least, most = (guessed_steps(effort, state, by) for by in (1, LONGEST_MEMORY))
            for cause, each in (SAMPLING, walking), (BURSTING, plain):
                ahead.add(np.array([least[cause], most[cause]]), each)
            ahead.unsurveyed = ahead.unassessed = True
        elif isinstance(plan, Plan):
            work = Work.of(point, Growth(effort, plan, layout_of(point, plan, bins)))
            _add_planned(ahead, work, walking, plain)
    signed = set(map(stage_of, job.receipts.signed()))
    for cause, steps in size.steps.items():
        if cause not in (SAMPLING, BURSTING) and cause.partition(".")[0] not in signed:
            ahead.add(steps, pace(0, 16))
    if effort.budget:
        ahead.seconds = ahead.seconds.clip(max=len(points) * (effort.budget + REDUCING_SECONDS))
    return ahead


def _add_planned(ahead: Forecast, work: Work, walking: float, plain: float) -> None:
    growth, stocks = work.growth, stock_of(work)
    goal = _likely_goal(work, stocks)
    ahead.unassessed |= not min(stock.rung for stock in stocks)
    if f"creep-{work.point.plan_name}" not in work.point.shelf.labels():
        ahead.add(growth.plan.plain_runs * creep_steps(growth.plan), plain)
    for stock in stocks:
        sampling, bursts = stock.steps_to(growth, goal)
        ahead.add(sampling, walking)
        ahead.add(bursts, plain)
    for pieces in growth.lifts(goal).values():
        tasks = list(bundles(pieces, growth.layout.burst_cost(1) * plain))
        ahead.files += len(stocks) * len(tasks)


def _likely_goal(work: Work, stocks: list[Stock]) -> int:
    """From the error that the stored sampling has reached."""
    growth, rung = work.growth, min(stock.rung for stock in stocks)
    if rung < growth.asked:
        return growth.asked
    reached = work.assess([(stock.furthest() or {})["name"] for stock in stocks], rung)
    return growth.wanted(rung, reached)


def _restriction(point: Point) -> Restriction:
    """A map that is not yet fitted cannot be timed."""
    job, model = point.job, point.job.study.model(point.changes)
    if job.study.variable == MAP and MAP not in job.receipts.signed():
        return Restriction.to_observable(model, observables(model)[0])
    return job.restriction(model)
