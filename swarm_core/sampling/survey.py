"""Survey a model, and plan from what is found how its weighted ensembles will be sampled."""

from dataclasses import asdict, replace

import numpy as np

from swarm_core.errors import InputError
from swarm_core.sampling.angles import recognition_remark, undeclared_period
from swarm_core.sampling.effort import Effort
from swarm_core.sampling.escape import overflow_remark, time_escape
from swarm_core.sampling.exploring import Terrain, explore
from swarm_core.sampling.planning import Plan, make_plan
from swarm_core.sampling.restriction import Restriction
from swarm_core.sampling.settling import (
    LONGEST,
    MOST_ABSORBING,
    Absorbed,
    Settled,
    Unsettled,
    settle,
)

__all__ = ["Plan", "Unsettled", "survey"]

MOST_ADRIFT = 0.01
QUICK_ESCAPE = 150  # memories; an escape that takes longer is timed by its flux alone


def survey(restriction: Restriction, effort: Effort, rng: np.random.Generator) -> Plan | Unsettled:
    """Plan the sampling of q, or say why q does not settle.

    The survey starts again on finding that q is an angle, or has a value that it never leaves,
    such as extinction, which then counts as an escape.
    """
    settled = settle(restriction, max(LONGEST, effort.steps or 0), rng)
    if isinstance(settled, Unsettled):
        return settled
    if isinstance(settled, Absorbed):
        return _with_absorbing(restriction, settled.values, effort, rng)
    if period := undeclared_period(restriction, settled.state, rng):
        return _as_angle(restriction, period, effort, rng)
    terrain = explore(restriction, settled, effort.range, effort.depth, rng)
    if period := undeclared_period(restriction, terrain.state, rng):
        return _as_angle(restriction, period, effort, rng)
    if terrain.absorbing and not restriction.coordinate.learned:
        return _with_absorbing(restriction, terrain.absorbing, effort, rng)
    if terrain.adrift > MOST_ADRIFT:
        return Unsettled(terrain.seen, settled.steps)
    return _with_findings(
        make_plan(restriction, settled, terrain, effort), restriction, settled, terrain, rng
    )


def _with_absorbing(
    restriction: Restriction, found: tuple[float, ...], effort: Effort, rng: np.random.Generator
) -> Plan | Unsettled:
    if restriction.coordinate.learned or len(restriction.absorbing) > MOST_ABSORBING:
        raise InputError(f"{restriction.name} stops changing as the model runs")
    if effort.range:
        ends = *effort.range, *found
        effort = replace(effort, range=(min(ends), max(ends)))
    return survey(replace(restriction, absorbing=restriction.absorbing + found), effort, rng)


def _as_angle(
    restriction: Restriction, period: float, effort: Effort, rng: np.random.Generator
) -> Plan | Unsettled:
    plan = survey(restriction.with_period(period), effort, rng)
    return replace(plan, remarks=(recognition_remark(restriction.name, period), *plan.remarks))


def _with_findings(
    plan: Plan,
    restriction: Restriction,
    settled: Settled,
    terrain: Terrain,
    rng: np.random.Generator,
) -> Plan:
    remarks = plan.remarks
    if terrain.lost or plan.absorbing:
        longest = QUICK_ESCAPE * plan.memory
        found = time_escape(plan.restricted(restriction), sum(plan.extent) / 2, longest, rng)
        plan, remarks = replace(plan, **asdict(found)), remarks + found.remarks
    if terrain.overflowed:
        remarks += (overflow_remark(restriction.name),)
    if terrain.adrift:
        remarks += (
            f"Far out, hardly anything draws {restriction.name} back, so the results hold only "
            "until it wanders off.",
        )
    if settled.transient:
        remarks += (settled.transient.remark,)
    return replace(plan, remarks=remarks)
