"""A long-lived state that runs start in, leave, and hardly ever enter again."""

from dataclasses import dataclass

import numpy as np

from swarm_core.arrays import Array
from swarm_core.models.protocol import State, take
from swarm_core.sampling.restriction import NO_WALLS, Restriction

LOOKS, LONGEST = 64, 65_536
LEAST_DEPARTURES, FOLLOWED = 8, 256
MOST_RETURNS = 0.01  # the rate of entering, over that of leaving


@dataclass(frozen=True)
class Transient:
    """`span` holds all q on the state's side of the one that it decays into."""

    span: tuple[float, float]
    furthest: float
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
    rows = np.append(np.resize(np.flatnonzero(strays), FOLLOWED), np.flatnonzero(~strays))
    state, away = take(state, rows), strays[rows]
    exposure, changes = np.zeros(2), np.zeros(2)  # at home, and away
    for _ in range(max(LONGEST // (LOOKS * stride), 1)):
        state, trace = restriction.trace(state, stride * np.arange(1, LOOKS + 1), rng)
        for q in trace:
            exposure += stride * np.bincount(away[np.isfinite(q)], minlength=2)
            arrived = np.where(away, (q >= home[0]) & (q <= home[1]), (q >= first) & (q <= third))
            changes += np.bincount(away[arrived], minlength=2)
            away ^= arrived
        if changes[1] >= 0.8 * FOLLOWED:
            break
    if (
        changes[1] < LEAST_DEPARTURES
        or changes[0] * exposure[1] > MOST_RETURNS * changes[1] * exposure[0]
    ):
        return None
    lifetime = exposure[1] / changes[1] * restriction.model.dt
    # Three more returns than were seen bound their rate with 95% confidence.
    weight = (changes[0] + 3) / exposure[0] * exposure[1] / changes[1]
    return Transient(
        (NO_WALLS[0], home[0]) if middle < home[0] else (home[1], NO_WALLS[1]),
        float(low if middle < home[0] else high),
        f"{strays.mean():.0%} of the runs linger in a long-lived state near {restriction.name} = "
        f"{middle:.2g}. It lasts {lifetime:.3g} ± {lifetime / np.sqrt(changes[1]):.3g} on average "
        f"and hardly ever returns, so its stationary probability is under {min(weight, 1):.1g} and "
        "the free energy there is not measured.",
    )
