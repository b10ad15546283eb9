"""The equation-free analysis against theory and long direct simulation, at default settings."""

import numpy as np
import pytest
import xarray as xr
from scipy.integrate import quad
from scipy.stats import binom

from support import (
    STICK_AND_SLIP,
    HiddenSlowVariable,
    OrnsteinUhlenbeck,
    reference_error,
    reference_value,
    rms_error,
)
from swarm_core import DoubleWell, StickSlip, TwoChoice, analyse, simulate

slow = pytest.mark.slow
PASSAGES = ("passage_time_slip_to_stick", "passage_time_stick_to_slip")


@pytest.mark.parametrize(
    "p_inf", [pytest.param(0.1, marks=slow), pytest.param(0.2, marks=slow), 0.4]
)
def test_stick_slip_with_no_long_run(p_inf):
    result = analyse(StickSlip(p_inf=p_inf), range=(-0.6, 1.4), bins=100, passage=STICK_AND_SLIP)
    assert reference_error(result.free_energy, p_inf) < 0.03
    assert reference_error(result.free_energy_transitions, p_inf) < 0.05
    truth = [reference_value(p_inf, name) for name in PASSAGES]
    np.testing.assert_allclose(result.passage_time, truth, rtol=0.03)
    tolerance = 0.1 if p_inf == 0.4 else 0.04
    relaxation = reference_value(p_inf, "relaxation_time")
    assert result.relaxation_time == pytest.approx(relaxation, rel=tolerance)
    assert result.lag.max() <= 200
    assert result.converged
    assert result.good_coordinate


def test_the_tail_26_kt_up():
    result = analyse(StickSlip(), range=(-0.6, 2.0))
    assert result[["free_energy", "drift_by_lag"]].to_dataarray().notnull().all()
    tail = result.free_energy.sel(q=slice(1, 2))
    assert np.polyfit(tail.q, tail, 1)[0] == pytest.approx(17.9, abs=0.7)


def test_ornstein_uhlenbeck():
    result = analyse(OrnsteinUhlenbeck(rate=1.0, diffusion=0.5))
    assert result.free_energy.max() == pytest.approx(20, abs=3)
    assert np.std((result.free_energy - result.q**2).values) < 0.15
    assert np.sqrt(((result.drift + result.q) ** 2).mean() / (result.q**2).mean()) < 0.02
    assert np.sqrt(((result.diffusion / 0.5 - 1) ** 2).mean()) < 0.03
    assert result.relaxation_time == pytest.approx(1, rel=0.015)
    assert rms_error(result.free_energy_fokker_planck, result.q, result.q**2) < 0.1
    assert np.isnan(result.escape_time)


def passage_time(model, start, end):
    def behind(x):
        return quad(lambda y: np.exp(-model.potential(y)), 2 * np.sign(start), x)[0]

    return quad(lambda x: np.exp(model.potential(x)) * behind(x), start, end)[0] / model.diffusion


def test_a_tilted_double_well_15_kt_high():
    model = DoubleWell(barrier=15, tilt=1.5)
    result = analyse(model, passage=((-np.inf, -0.8), (0.8, np.inf)))
    error = (result.free_energy - model.potential(result.q)).sel(q=[-1, 0, 1], method="nearest")
    assert np.ptp(error.values) < 0.15
    truth = np.array([passage_time(model, -0.8, 0.8), passage_time(model, 0.8, -0.8)])
    np.testing.assert_allclose(result.passage_time, truth, rtol=0.1)
    assert result.relaxation_time == pytest.approx(1 / (1 / truth).sum(), rel=0.08)
    assert result.good_coordinate


@pytest.mark.parametrize("r3", [pytest.param(0.0, marks=slow), 0.08])
@pytest.mark.parametrize("n_agents", [50, pytest.param(200, marks=slow)])
def test_two_choice_has_its_exact_distribution(n_agents, r3):
    model = TwoChoice(n_agents=n_agents, r3=r3)
    result = analyse(model)
    k = np.arange(n_agents + 1)
    x, y = k / n_agents, 1 - k / n_agents
    up = model.r1 * y + model.r2 * x * y + r3 * x**2 * y
    down = model.r1 * x + model.r2 * x * y + r3 * x * y**2
    exact = -np.concatenate([[0], np.cumsum(np.log(up[:-1] / down[1:]))])
    np.testing.assert_allclose(result.q, 2 * x - 1, atol=1e-9)
    assert rms_error(result.free_energy, 2 * x - 1, exact - exact.min()) < 0.03


@pytest.mark.parametrize(
    ("model", "variable"), [(StickSlip(), "naive_heading"), (HiddenSlowVariable(), "x")]
)
def test_poor_coordinates_fail_the_verdict(model, variable):
    result = analyse(model, variable=variable, walkers=512)
    assert not result.good_coordinate
    assert "is not a good coordinate" in result.verdict.item()


def test_a_rare_escape_is_timed_and_leaves_the_free_energy():
    result = analyse(StickSlip(p_inf=0.45), range=(-0.6, 0.9), walkers=1024, bursts=512)
    assert result.escape_time == pytest.approx(9e4, rel=0.25)  # known to one digit
    assert result.free_energy.notnull().sum() > 70


def test_a_quick_escape_leaves_no_free_energy():
    model = StickSlip(p_inf=0.5)
    result = analyse(model)
    lead = simulate(model, replicas=256, steps=30_000, every=20, seed=2, record="R").R
    direct = lead.time[(lead > 4.1).argmax("time")].mean().item()
    assert result.escape_time == pytest.approx(direct, rel=0.25)
    assert result.free_energy.isnull().all()
    assert "escapes for good" in result.verdict.item()


def test_free_diffusion_is_said_not_to_settle():
    result = analyse(OrnsteinUhlenbeck(rate=1e-9))
    assert result.free_energy.isnull().all()
    assert not result.converged


def test_wells_that_no_walker_joins_get_no_free_energy():
    class BothWells(DoubleWell):
        lift = None

        def initial(self, n, rng):
            return {"x": rng.choice([-1.0, 1.0], n)}

    model = BothWells(barrier=400, dt=2e-5)
    result = analyse(model, interval=200, walkers=256, bursts=64)
    assert result.free_energy.isnull().all()
    assert "no walker crossed" in result.verdict.item()


@slow
def test_stated_errors_match_the_scatter_over_40_seeds():
    names = ["free_energy", "relaxation_time", "passage_time"]
    kept = [*names, *(f"{name}_stderr" for name in names), "interval_factor"]
    options = {"range": (-0.6, 0.9), "bins": 75, "passage": STICK_AND_SLIP}
    runs = xr.concat([analyse(StickSlip(), s, **options)[kept] for s in range(40)], "seed")
    runs = runs.sel(q=runs.free_energy.mean("seed") < 4)
    ratios = {
        n: runs[f"{n}_stderr"].mean().item() / runs[n].std("seed", ddof=1).mean() for n in names
    }

    # The reference file is no more precise than one run, so the truth is a far longer simulation.
    counts = sum(
        np.histogram(simulate(StickSlip(), 1024, 500_000, 5_000, 25, seed, "R").R, 75, (-0.6, 0.9))[
            0
        ]
        for seed in range(6)
    )
    truth = xr.DataArray(
        np.log(counts.max() / counts), {"q": np.round(np.arange(75) / 50 - 0.59, 2)}
    )
    covered = abs(runs.free_energy - truth) <= runs.interval_factor * runs.free_energy_stderr
    print({name: round(float(ratio), 2) for name, ratio in ratios.items()}, covered.mean().item())
    assert all(0.7 < ratio < 1.4 for ratio in ratios.values())
    assert covered.mean() > 0.85


@slow
@pytest.mark.parametrize(
    "parameters",
    [
        {"n_agents": 5, "p_inf": 0.3},
        {"n_agents": 7, "p_inf": 0.15, "p_flip": 0.01},
        {"n_agents": 14, "p_inf": 0.25},
        {"n_agents": 20, "p_inf": 0.35, "p_flip": 0.003},
    ],
    ids=str,
)
def test_other_groups_match_a_fresh_direct_run(parameters):
    model = StickSlip(**parameters)
    result = analyse(model, passage=((-np.inf, 0.0), (0.3, np.inf)))
    width = (result.q[1] - result.q[0]).item()
    edges = np.append(result.q - width / 2, result.q[-1] + width / 2)
    early = round(result.relaxation_time.item() / model.dt / 3)
    counts, dwell, arrivals, products = 0, 0, 0, 0
    for seed in range(8):
        lead = simulate(model, 64, 200_000, 20_000, seed=seed, record="R").R.values
        counts += np.histogram(lead[:, ::5], edges)[0]
        visit = np.where((lead <= 0) | (lead >= 0.3), np.arange(lead.shape[1]), 0)
        stuck = np.take_along_axis(lead >= 0.3, np.maximum.accumulate(visit, axis=1), axis=1)
        dwell += np.array([(~stuck).sum(), stuck.sum()])
        arrivals += (stuck[:, 1:] != stuck[:, :-1]).sum() / 2
        lead -= lead.mean()
        products += np.array([(lead[:, k:] * lead[:, :-k]).mean() for k in (early, 3 * early)])
    with np.errstate(divide="ignore"):
        error = rms_error(result.free_energy, result.q, np.log(counts.max() / counts))
    passage = result.passage_time.values / (dwell / arrivals * model.dt)
    relaxation = (
        result.relaxation_time.item() * np.log(products[0] / products[1]) / (2 * early * model.dt)
    )
    print(
        parameters, f"{error:.3f} kT", passage.round(3), f"{relaxation:.3f}", result.verdict.item()
    )
    assert error < 0.04
    np.testing.assert_allclose(passage, 1, rtol=0.04)
    assert relaxation == pytest.approx(1, rel=0.1)
    # So few agents move R in jumps, which no diffusion imitates closely enough.
    assert result.good_coordinate or model.n_agents == 5


SMALL = {"walkers": 256, "bursts": 512}


class Rule:
    """A model of one number, from a function that steps it."""

    def __init__(self, start, move, dt=1.0):
        self.start, self.move, self.dt = start, move, dt

    def initial(self, n, rng):
        return {"x": np.full(n, self.start)}

    def step(self, state, rng):
        return {"x": self.move(state["x"], rng)}

    def observe(self, state):
        return state


def test_an_euler_scheme_gives_its_own_coefficients():
    def move(x, rng):
        return x - 60 * x * (x**2 - 1) * 0.003 + np.sqrt(0.006) * rng.standard_normal(len(x))

    result = analyse(Rule(-1.0, move, 0.003), range=(-1.3, 1.3), walkers=256)
    assert np.sqrt(((result.diffusion - 1) ** 2).mean()) < 0.05


def test_a_walk_that_alternates_parity_gets_every_value():
    urn = Rule(20, lambda k, rng: k + np.where(40 * rng.random(len(k)) < k, -1, 1))
    result = analyse(urn, **SMALL)
    assert (np.diff(result.q) == 1).all()
    exact = -binom.logpmf(result.q, 40, 0.5)
    assert rms_error(result.free_energy, result.q, exact - exact.min()) < 0.05


@pytest.mark.parametrize("capacity", [30, pytest.param(8, marks=slow)])
def test_extinction_is_an_escape(capacity):
    def rates(k):
        return 0.004 * k, 0.002 * k * (1 + k / capacity)

    def move(k, rng):
        (birth, death), draw = rates(k), rng.random(len(k))
        return k + (draw < birth) - (draw > 1 - death)

    birth, death = rates(np.arange(1, 90))
    chain = np.diag(birth + death) - np.diag(birth[:-1], 1) - np.diag(death[1:], -1)
    result = analyse(Rule(capacity, move), walkers=1024, bursts=512)
    assert result.escape_time == pytest.approx(1 / np.linalg.eigvals(chain).real.min(), rel=0.25)
    assert result.free_energy.notnull().any() == (capacity == 30)


def test_a_faint_hidden_mode_leaves_no_numbers():
    class Faint(HiddenSlowVariable):
        def step(self, state, rng):
            moved = super().step(state, rng)
            return moved | {"y": state["y"] + (moved["y"] - state["y"]) / 3}

    result = analyse(Faint(), **SMALL)
    assert "hidden slow variable" in result.verdict.item()
    assert np.isnan(result.relaxation_time)


def test_a_range_that_misses_the_data_gives_nothing():
    result = analyse(OrnsteinUhlenbeck(), range=(35.0, 40.0), **SMALL)
    assert result.free_energy.isnull().all()
    assert not result.converged
