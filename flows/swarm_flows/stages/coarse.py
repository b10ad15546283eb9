"""Take every point of a study from its survey to its tallies, on bins that all can share."""

from dataclasses import dataclass

from swarm_core.coordinates.binning import Binning
from swarm_core.coordinates.partition import Partition
from swarm_core.sampling.growth import Growth
from swarm_core.sampling.layout import Layout, lay_out, shared_bins
from swarm_core.sampling.survey import Plan, Unsettled
from swarm_flows.stages.runner import Runner
from swarm_flows.stages.sampling import Grower, Grown, Work
from swarm_flows.stages.survey import Point, Survey, Surveyed
from swarm_flows.stages.tasks import Strand


@dataclass(frozen=True)
class Sampled:
    """One point, ready to be reduced. One that never settles has not `grown`."""

    point: Point
    plan: Plan | Unsettled
    layout: Layout
    creep: float = 0.0
    grown: Grown | None = None


def sample_all(runner: Runner) -> Strand[tuple[list[Sampled], Partition]]:
    """The points, and their shared bins."""
    points = Point.all_of(runner.job)
    surveys, effort = [Survey(runner, point) for point in points], points[0].effort
    bins = None
    if effort.bins and not effort.range:  # so the cells of each depend on the extents of all
        found: list[Surveyed] = yield [survey.plan() for survey in surveys]
        bins = shared_bins([surveyed.plan for surveyed in found], effort)
    sampled: list[Sampled] = yield [_sample(survey, bins) for survey in surveys]
    bins = shared_bins([one.plan for one in sampled], effort)
    # As when an angle's cut moves from point to point.
    unfit = [
        k
        for k, one in enumerate(sampled)
        if one.grown and not Binning(bins, one.layout.binning.cells).nested
    ]
    for k, again in zip(unfit, (yield [_sample(surveys[k], bins) for k in unfit]), strict=True):
        sampled[k] = again
    return sampled, bins


def layout_of(point: Point, plan: Plan | Unsettled, bins: Partition | None) -> Layout:
    return lay_out(plan, point.effort, point.job.study.state_bytes(point.changes), bins)


def _sample(survey: Survey, bins: Partition | None) -> Strand[Sampled]:
    surveyed = yield from survey.plan()
    point, plan = survey.point, surveyed.plan
    layout = layout_of(point, plan, bins)
    if isinstance(plan, Unsettled):
        survey.drop_pilot()
        survey.runner.planned_a_point()
        return Sampled(point, plan, layout)
    grower = Grower(survey.runner, Work.of(point, Growth(point.effort, plan, layout)), surveyed)
    creep, grown = yield [survey.creep(plan), grower.grow()]
    return Sampled(point, plan, layout, creep, grown)
