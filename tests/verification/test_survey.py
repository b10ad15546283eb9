"""The survey and the weighted ensembles that it plans, against exact answers."""

import json
import re
from dataclasses import asdict, dataclass, replace

import numpy as np
import pytest
from pydantic import TypeAdapter
from scipy import stats
from scipy.ndimage import gaussian_filter1d

from awkward_models import Angle, Consensus, Jumps, Locusts, Mill, Runaway, Squares, WideTails
from swarm_core.analysis import Analysis
from swarm_core.coordinates.binning import Binning
from swarm_core.coordinates.partition import Partition
from swarm_core.dynamics.markov import quasi_stationary
from swarm_core.errors import InputError
from swarm_core.sampling.effort import Effort
from swarm_core.sampling.restriction import Restriction
from swarm_core.sampling.sampler import in_halves
from swarm_core.sampling.survey import Plan, Unsettled

slow = pytest.mark.slow
PLANS = TypeAdapter(Plan | Unsettled)


class Surveyed:
    """A model's plan, as it comes back from storage, and what its populations then measure."""

    def __init__(self, model, seed=0, **effort):
        (name,) = model.observe(model.initial(1, np.random.default_rng(0)))
        self.analysis = Analysis(Restriction.to_observable(model, name), Effort(**effort), seed)
        self.model, self.pilot = model, self.analysis.pilot()
        stored = json.dumps(asdict(self.analysis.survey(self.pilot)))
        assert len(stored) < 5_000
        self.plan = PLANS.validate_python(json.loads(stored))
        self.remarks = " ".join(self.plan.remarks)

    @property
    def creep(self):
        return self.analysis.creep(self.pilot, self.plan)

    def sample(self, edges, populations=4):
        """Sets `probability` over the partition's cells, and the times."""
        partition = Partition.along(edges, periodic=bool(self.plan.period))
        layout = self.analysis.lay_out(self.plan)
        layout, runs = replace(layout, binning=Binning(partition, partition), kept=1), []
        for k in range(populations):
            sampler = self.analysis.sampler(self.plan, layout, k)
            sampler.run(self.plan.steps)
            runs.append(in_halves(sampler.by_rung, self.plan.steps).total())
        total = {name: sum(run[name] for run in runs) for name in runs[0]}
        flux = np.column_stack([total["flux"].sum(axis=0), total["escape_flux"].sum(axis=0)])
        share, self.occupancy = quasi_stationary(flux), total["occupancy"].sum(axis=0)
        with np.errstate(all="ignore"):
            self.probability = share @ np.nan_to_num(self.occupancy.T / self.occupancy.sum(1)).T
            scale = np.nan_to_num(share / flux.sum(axis=1))
            self.escape_time = self.plan.interval * self.model.dt / (scale @ flux[:, -1])
            dwell, arrivals = (scale @ total[name].sum(axis=0) for name in ("dwell", "arrivals"))
            self.passage_time = self.model.dt * dwell / arrivals
        return self

    def error(self, exact, depth):
        """The RMS error of the free energy in kT, wherever the exact one is under `depth`."""
        low = exact > exact.max() * np.exp(-depth)
        return np.std(np.log(self.probability[low] / exact[low]))


@dataclass
class Euler:
    """dx = drift(x) dt + √2 dW, wrapped into a `turn` if there is one."""

    drift: object
    dt: float = 0.005
    start: float = 0.0
    turn: tuple | None = None
    scale: float = 1.0
    declared: bool = False

    @property
    def periods(self):
        return {"x": 2 * np.pi * self.scale} if self.declared else {}

    def initial(self, n, rng):
        return {"x": np.full(n, self.start)}

    def step(self, state, rng):
        x = state["x"]
        return {"x": x + self.drift(x) * self.dt + np.sqrt(2 * self.dt) * rng.normal(size=len(x))}

    def observe(self, state):
        x = state["x"] * self.scale
        return {"x": (x - self.turn[0]) % np.ptp(self.turn) + self.turn[0] if self.turn else x}


class RandomWells:
    """One to three wells, barriers to 9 kT, D varying threefold, any units, perhaps a fast mode."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        wells = rng.integers(1, 4)
        heights = np.repeat(rng.uniform(0, 3, wells), 2)[:-1]
        heights[1::2] = rng.uniform(np.maximum(heights[:-1:2], heights[2::2]) + 1, 9)
        heights = np.array([200, *heights, 200])
        knots = np.cumsum([0, rng.uniform(4, 10), *rng.uniform(0.6, 1.6, 2 * wells - 2), 6])
        self.x = np.linspace(0, knots[-1], 8001)
        piece, part = np.divmod(np.interp(self.x[:-1], knots, np.arange(len(knots))), 1)
        piece, self.x = piece.astype(int), self.x[:-1]
        self.energy = heights[piece] + np.diff(heights)[piece] * np.sin(np.pi * part / 2) ** 2
        diffusion = 3 ** (np.sin(rng.uniform(0.5, 2) * self.x + rng.uniform(0, 7)) / 2)
        force = -np.gradient(self.energy, self.x)
        step = rng.uniform(0.004, 0.03) / np.abs(diffusion * np.gradient(force, self.x)).max()
        self.shift = step * (diffusion * force + np.gradient(diffusion, self.x))
        self.kick = np.sqrt(2 * step * diffusion)
        self.start = rng.choice(knots[1:-1:2])
        self.fast, self.kept = rng.choice([0, rng.uniform(0.03, 0.2)]), rng.uniform(0, 0.9)
        self.dt, self.unit = 10 ** rng.uniform(-5, 5, 2)
        self.offset = rng.choice([0, 100]) * rng.normal()

    def initial(self, n, rng):
        return {"x": np.full(n, self.start), "y": np.zeros(n)}

    def step(self, state, rng):
        x, y = state["x"], state["y"]
        at = (x / self.x[1] + 0.5).astype(int)
        if self.fast:
            y = self.kept * y + np.sqrt(1 - self.kept**2) * rng.normal(size=len(x))
        return {"x": x + self.shift[at] + self.kick[at] * rng.normal(size=len(x)), "y": y}

    def observe(self, state):
        return {"q": self.unit * (state["x"] + self.fast * state["y"] + self.offset)}

    def probability(self, edges):
        density = gaussian_filter1d(np.exp(-self.energy), self.fast / self.x[1] + 1e-9, truncate=8)
        below = np.interp(edges / self.unit - self.offset, self.x + self.x[1] / 2, density.cumsum())
        return np.diff(below, prepend=0, append=density.sum()) / density.sum()


def on_the_circle(energy, edges):
    fine = np.linspace(edges[:-1], edges[1:], 41)[1::2]
    return np.exp(-energy(fine)).sum(axis=0)


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=slow) for seed in range(12)])
def test_random_wells_get_their_free_energy(seed):
    model = RandomWells(seed)
    found = Surveyed(model, seed)
    edges = np.linspace(*found.plan.extent, 81)
    exact = model.probability(edges)
    assert exact[[0, -1]].sum() < 1e-3  # a well that was missed would hold over 1e-2
    # A fast mode blurs the barriers, which makes the wells' weights far noisier.
    assert found.sample(edges).error(exact, depth=10) < 0.15 + 3 * model.fast
    assert found.escape_time == np.inf


def test_a_wide_tail_is_no_escape():
    found = Surveyed(WideTails())
    assert np.ptp(found.plan.extent) < 60 * found.plan.spread
    edges = np.linspace(*found.plan.extent, 41)
    exact = np.diff(stats.t.cdf(edges, 5, scale=np.sqrt(0.8)), prepend=0, append=1)
    assert found.sample(edges).error(exact, depth=20) < 0.25
    assert found.error(exact, depth=6) < 0.05
    assert found.escape_time == np.inf
    assert not found.creep
    assert not found.remarks


def test_heavy_tailed_kicks_are_no_escape():
    found = Surveyed(Jumps())
    edges = np.linspace(-6, 6, 25)
    # The stationary characteristic function is the product of those of all past kicks.
    k = np.arange(0.005, 12, 0.01)
    kick = np.sqrt(3 * 0.02) * k * 0.98 ** np.arange(1000)[:, None]
    transform = ((1 + kick) * np.exp(-kick)).prod(axis=0)
    below = 0.5 + np.sin(np.outer(edges, k)) @ (transform / k) * 0.01 / np.pi
    assert found.sample(edges).error(np.diff(below, prepend=0, append=1), depth=10) < 0.06
    assert found.escape_time == np.inf
    assert found.plan.memory == pytest.approx(50, rel=0.3)
    assert not found.creep


@slow
def test_locusts_switch_and_do_not_creep():
    found = Surveyed(Locusts(), passage=((-np.inf, -0.7), (0.7, np.inf)), walkers=1024)
    found.sample(np.linspace(-1.5, 1.5, 31))
    np.testing.assert_allclose(found.passage_time, 617, rtol=0.06)
    assert found.error(found.probability[::-1], depth=5) < 0.1
    assert found.escape_time == np.inf
    assert not found.creep


def test_an_overflow_is_an_escape():
    found = Surveyed(Runaway()).sample(np.linspace(-1, 1, 3), populations=8)
    assert found.escape_time == pytest.approx(405, rel=0.1)
    assert found.plan.escape_steps is None
    assert "overflowed" in found.remarks
    restriction = found.plan.restricted(found.analysis.restriction)
    _, q = restriction.trace(
        {"x": np.array([0.0, 2.0])}, np.array([1, 500]), np.random.default_rng(0)
    )
    np.testing.assert_array_equal(np.isnan(q), [[False, True], [False, True]])


@pytest.mark.parametrize("dt", [0.25, 0.5])
def test_too_long_a_step_is_named(dt):
    assert "smaller dt" in Surveyed(Euler(lambda x: -(x**3), dt)).remarks


def test_a_steady_recession_is_an_escape():
    def drift(x):
        return np.where(x < 2, -2.5 * x, 2.0)

    x = np.linspace(-4, 10, 14_001)
    energy = -np.cumsum(drift(x)) * 1e-3
    exact = (np.exp(energy) * np.cumsum(np.exp(-energy)))[x > 0].sum() * 1e-6
    found = Surveyed(Euler(drift)).sample(np.linspace(-1, 1, 3))
    assert found.escape_time == pytest.approx(exact, rel=0.1)
    assert not found.remarks


def test_a_well_that_leaks_onto_a_plain_does_not_settle():
    plan = Surveyed(Euler(lambda x: np.where(abs(x) < 3, -x, 0))).plan
    assert isinstance(plan, Unsettled)
    assert plan.escape_steps is None


def test_cauchy_kicks_neither_escape_nor_creep():
    class Cauchy(Jumps):
        def move(self, x, rng):
            return x + self.dt * (rng.standard_cauchy(len(x)) - x)

    found = Surveyed(Cauchy())
    edges = np.linspace(*found.plan.extent, 41)
    assert found.sample(edges).error(np.diff(stats.cauchy.cdf(edges), prepend=0, append=1), 6) < 0.1
    assert found.escape_time == np.inf
    assert not found.creep


def test_a_quick_loss_is_timed_from_the_start():
    plan = Surveyed(Consensus()).plan
    assert plan.escape_steps_stderr < 0.01 * plan.escape_steps
    assert plan.escape_steps == pytest.approx(79.6, abs=3.5 * plan.escape_steps_stderr)
    assert plan.escape_above == pytest.approx(0.527, abs=3.5 * plan.escape_above_stderr)
    assert plan.extent == (0, 1)


def test_a_plan_carries_the_time_from_the_start_too():
    class Population:
        dt = 1.0

        def initial(self, n, rng):
            return {"k": np.full(n, 2)}

        def step(self, state, rng):
            k, draw = state["k"], rng.random(len(state["k"]))
            return {"k": k + (draw < 0.02 * k) - (draw > 1 - 0.01 * k * (1 + k / 14))}

        def observe(self, state):
            return state

    k = np.arange(1, 40)
    birth, death = 0.02 * k, 0.01 * k * (1 + k / 14)
    birth, death = birth.clip(max=(1 - death).clip(min=0)), death.clip(max=1 - birth)  # both cancel
    chain = np.diag(birth + death) - np.diag(birth[:-1], 1) - np.diag(death[1:], -1)
    plan = Surveyed(Population()).plan
    assert isinstance(plan, Plan)
    exact = np.linalg.solve(chain, np.ones(len(k)))[1]
    assert plan.escape_steps == pytest.approx(exact, abs=3.5 * plan.escape_steps_stderr)
    assert plan.escape_steps_stderr < 0.02 * exact
    assert plan.escape_above == 0


@slow
def test_a_long_lived_state_is_kept_and_timed_but_given_no_weight():
    found = Surveyed(Mill(), range=(0, 1), walkers=256)
    assert 450 < float(re.search(r"lasts (\d+)", found.remarks)[1]) < 900
    assert found.plan.extent == pytest.approx((0, 1), abs=0.02)
    assert found.plan.transient[0] < 0.3 < found.plan.transient[1]
    found.sample(np.linspace(0, 1, 11), populations=2)
    assert found.occupancy.sum(axis=0)[1:-1].all()
    assert found.probability[:9].sum() < 1e-3
    assert found.escape_time == np.inf


def test_uneven_levels_are_found():
    found = Surveyed(Squares())
    assert found.plan.levels == tuple(np.arange(21.0) ** 2)
    found.sample((np.arange(20) + 0.5) ** 2)
    assert found.error(stats.binom.pmf(np.arange(21), 20, 0.5), depth=8) < 0.05


def test_an_undeclared_angle_is_recognised():
    found = Surveyed(Angle())
    assert found.plan.extent == (-np.pi, np.pi)
    assert found.plan.restricted(found.analysis.restriction).quantity.period == 2 * np.pi
    assert "period of 2π" in found.remarks
    assert found.plan.spread == pytest.approx(0.4, rel=0.15)
    edges = np.linspace(-np.pi, np.pi, 41)
    exact = on_the_circle(lambda x: -2 * np.cos(2 * x) - 0.5 * np.cos(x), edges)
    assert found.sample(edges).error(exact, depth=10) < 0.06


RADIANS, DEGREES = {"turn": (-np.pi, np.pi)}, {"turn": (0, 360), "scale": 180 / np.pi}


@pytest.mark.parametrize(
    ("height", "turning", "options"),
    [
        pytest.param(6, 0, DEGREES, id="well on the cut"),
        pytest.param(6, 0, RADIANS, id="rarely at the cut"),
        pytest.param(0, 0, {"turn": (0, 1), "scale": 0.5 / np.pi}, id="flat"),
        pytest.param(0, 20, RADIANS, id="rotating"),
        pytest.param(3, 0, {"declared": True}, id="never wrapped"),
        pytest.param(25, 0, RADIANS | {"declared": True, "dt": 4e-4}, id="50 kT", marks=slow),
    ],
)
def test_the_whole_circle_is_covered(height, turning, options):
    model = Euler(lambda x: turning - height * np.sin(x), **options)
    found = Surveyed(model)
    assert found.plan.extent == (model.turn or (-np.pi, np.pi))
    assert bool(found.remarks) != model.declared
    assert not found.creep
    edges = np.linspace(*found.plan.extent, 41)
    exact = on_the_circle(lambda q: -height * np.cos(q / model.scale), edges)
    assert found.sample(edges).error(exact, depth=60) < 0.03 + 0.015 * height


def test_a_passage_range_may_lie_across_the_cut():
    ranges = (-0.5, 0.5), (np.pi - 0.5, np.pi + 0.5)
    found = Surveyed(Euler(np.zeros_like, declared=True, **RADIANS), passage=ranges)
    # Looking once a step moves each end of a range inward by 0.58 of a step's deviation.
    gap, width = np.pi - 1 + 2 * 0.058, 1 - 2 * 0.058
    found.sample(np.linspace(-np.pi, np.pi, 5))
    np.testing.assert_allclose(found.passage_time, gap * (gap + width) / 2, rtol=0.04)


def test_an_unusual_period_is_asked_for():
    with pytest.raises(InputError, match="periods"):
        Surveyed(Euler(np.zeros_like, turn=(0, 24), scale=12 / np.pi))


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_switch_between_two_states_is_no_angle(noise):
    class Switch:
        dt = 1.0

        def initial(self, n, rng):
            return {"on": np.zeros(n, bool), "noise": np.zeros(n)}

        def step(self, state, rng):
            n = len(state["on"])
            return {"on": state["on"] ^ (rng.random(n) < 0.02), "noise": rng.uniform(-1, 1, n)}

        def observe(self, state):
            return {"x": state["on"] + noise * state["noise"]}

    assert Surveyed(Switch()).plan.period is None


def test_a_discrete_angle_has_each_level_once():
    class Clock:
        dt = 1.0

        def initial(self, n, rng):
            return {"hour": np.zeros(n, int)}

        def step(self, state, rng):
            return {"hour": (state["hour"] + rng.integers(-1, 2, len(state["hour"]))) % 12}

        def observe(self, state):
            return {"x": 30.0 * state["hour"]}

    plan = Surveyed(Clock()).plan
    assert (plan.period, plan.extent, plan.levels) == (360, (0, 360), tuple(range(0, 360, 30)))
