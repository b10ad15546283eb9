"""Survey a model, and plan from what is found how its weighted ensembles will be sampled."""

from dataclasses import asdict, replace

import numpy as np

from swarm_core.errors import InputError
from swarm_core.models.trial import state_layout
from swarm_core.sampling.angles import recognition_remark, undeclared_period
from swarm_core.sampling.effort import Effort
from swarm_core.sampling.escape import overflow_remark, time_escape
from swarm_core.sampling.exploring import Terrain, explore
from swarm_core.sampling.pilot import Pilot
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

__all__ = ["Plan", "Unsettled", "longest_pilot", "survey"]

MOST_ADRIFT = 0.01
QUICK_ESCAPE = 150  # memories; an escape that takes longer is timed by its flux alone


def survey(pilot: Pilot, effort: Effort, rng: np.random.Generator) -> Plan | Unsettled:
    """Plan the sampling of q, or say why q does not settle.

    The survey starts again on finding that q is an angle, or has a value that it never leaves,
    such as extinction, which then counts as an escape.
    """
    return _survey(pilot.restriction, pilot, effort, rng)


def longest_pilot(effort: Effort) -> int:
    """The steps after which q is said not to settle."""
    return max(LONGEST, 1 << ((effort.steps or 1) - 1).bit_length())


def _survey(
    restriction: Restriction, pilot: Pilot, effort: Effort, rng: np.random.Generator
) -> Plan | Unsettled:
    def with_absorbing(found: tuple[float, ...]) -> Plan | Unsettled:
        if restriction.coordinate.learned or len(restriction.absorbing) > MOST_ABSORBING:
            raise InputError(f"{restriction.name} stops changing as the model runs")
        span = effort.range and (min(*effort.range, *found), max(*effort.range, *found))
        absorbed = replace(restriction, absorbing=restriction.absorbing + found)
        return _survey(absorbed, pilot, replace(effort, range=span), rng)

    def as_angle(period: float) -> Plan | Unsettled:
        plan = _survey(restriction.with_period(period), pilot, effort, rng)
        return replace(plan, remarks=(recognition_remark(restriction.name, period), *plan.remarks))

    settled = settle(restriction, pilot, longest_pilot(effort), rng)
    if isinstance(settled, Unsettled):
        return settled
    if isinstance(settled, Absorbed):
        return with_absorbing(settled.values)
    if period := undeclared_period(restriction, settled.state, rng):
        return as_angle(period)
    scouts = effort.scouts(state_layout(restriction.model).itemsize)
    terrain = explore(restriction, settled, effort.range, effort.depth, scouts, rng)
    if period := undeclared_period(restriction, terrain.state, rng):
        return as_angle(period)
    if terrain.absorbing and not restriction.coordinate.learned:
        return with_absorbing(terrain.absorbing)
    if terrain.adrift > MOST_ADRIFT:
        return Unsettled(terrain.seen, settled.steps)
    return _with_findings(
        make_plan(restriction, settled, terrain, effort), restriction, settled, terrain, rng
    )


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
        found = time_escape(
            plan.restricted(restriction), sum(plan.extent) / 2, longest, plan.plain_runs, rng
        )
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
