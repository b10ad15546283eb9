"""A long-lived state that runs start in, leave, and hardly ever enter again."""

from dataclasses import dataclass

import numpy as np

from swarm_core.arrays import Array
from swarm_core.models.protocol import State, take
from swarm_core.sampling.restriction import Restriction

LOOKS, LONGEST = 64, 65_536
LEAST_DEPARTURES = 8


@dataclass(frozen=True)
class Transient:
    """`span` reaches from the state's far side to the edge of the one that it decays into."""

    span: tuple[float, float]
    remark: str


def follow_strays(
    restriction: Restriction,
    state: State,
    recent: Array,
    strays: Array,
    home: tuple[float, float],
    stride: int,
    rng: np.random.Generator,
) -> Transient | None:
    """Run on, to see whether the `strays` drain into `home` far faster than they are replaced.

    `recent` holds the replicas' latest q over (time, replica).
    """
    low, first, middle, third, high = np.quantile(recent[:, strays], [0, 0.25, 0.5, 0.75, 1])
    away = strays.copy()
    exposure, changes = np.zeros(2), np.zeros(2)  # at home, and away
    state = take(state, np.arange(len(away)))
    for _ in range(max(LONGEST // (LOOKS * stride), 1)):
        state, trace = restriction.trace(state, stride * np.arange(1, LOOKS + 1), rng)
        for q in trace:
            exposure += stride * np.bincount(away[np.isfinite(q)], minlength=2)
            arrived = np.where(away, (q >= home[0]) & (q <= home[1]), (q >= first) & (q <= third))
            changes += np.bincount(away[arrived], minlength=2)
            away ^= arrived
        if changes[1] >= 0.9 * strays.sum():
            break
    if changes[1] < LEAST_DEPARTURES or changes[0] * exposure[1] > 0.1 * changes[1] * exposure[0]:
        return None
    dt = restriction.model.dt
    lifetime = exposure[1] / changes[1] * dt
    return Transient(
        (float(low), home[0]) if middle < home[0] else (home[1], float(high)),
        f"{strays.mean():.0%} of the runs linger in a long-lived state near {restriction.name} = "
        f"{middle:.2g}. It lasts {lifetime:.3g} ± {lifetime / np.sqrt(changes[1]):.2g} on average "
        f"and hardly ever returns ({changes[0]:.0f} returns in a time of {exposure[0] * dt:.2g}), "
        "so it has almost no stationary weight, and the free energy there is not measured.",
    )
