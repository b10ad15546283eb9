"""A long-lived state that runs start in, leave, and hardly ever enter again."""

from dataclasses import dataclass

import numpy as np

from swarm_core.arrays import Array
from swarm_core.models.protocol import State, take
from swarm_core.sampling.long_runs import long_trace
from swarm_core.sampling.pausing import resumable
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


class _Followed:
    SAVED = ("state", "away", "exposure", "changes", "legs")

    def __init__(self, state: State, away: Array) -> None:
        self.state, self.away, self.legs = state, away, 0
        self.exposure, self.changes = np.zeros(2), np.zeros(2)  # at home, and away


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
    runs = _Followed(take(state, rows), strays[rows])
    with resumable(rng, runs) as may_pause:
        while runs.legs < max(LONGEST // (LOOKS * stride), 1) and runs.changes[1] < 0.8 * FOLLOWED:
            may_pause()
            at = stride * np.arange(1, LOOKS + 1)
            runs.state, trace = long_trace(restriction, runs.state, at, rng)
            for q in trace:
                runs.exposure += stride * np.bincount(runs.away[np.isfinite(q)], minlength=2)
                at_home, strayed = (q >= home[0]) & (q <= home[1]), (q >= first) & (q <= third)
                arrived = np.where(runs.away, at_home, strayed)
                runs.changes += np.bincount(runs.away[arrived], minlength=2)
                runs.away ^= arrived
            runs.legs += 1
    exposure, changes = runs.exposure, runs.changes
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
