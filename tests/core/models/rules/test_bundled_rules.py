"""Each bundled rule against plain loops without noise, and against float64 NumPy with it."""

from dataclasses import asdict

import numpy as np
import pytest
from scipy import stats

import numpy_models
import rule_oracles
from rules import StickSlipRule
from swarm_core import Kolpas, Locusts, StickSlip, Vicsek, Zonal, analyse, simulate
from swarm_core.models.protocol import advance, take
from swarm_core.models.rules.compiled import LARGEST_SMALL_GROUP

slow = pytest.mark.slow
LARGE = LARGEST_SMALL_GROUP + 13


def named(model):
    return "-".join(map(str, [type(model).__name__, model.n_agents]))


# Many replicas lie side by side in lanes. One replica, or a large group, goes through the cells.
@pytest.mark.parametrize(
    ("model", "replicas", "steps"),
    [
        (Vicsek(n_agents=19, noise=0), 17, 10),
        (Vicsek(n_agents=5, density=3, noise=0), 1, 20),
        (Vicsek(n_agents=LARGE, noise=0), 2, 3),
        (Vicsek(n_agents=LARGE, radius=5, noise=0), 1, 2),
        (Locusts(n_agents=11, box=40, noise=0), 17, 20),
        (Locusts(n_agents=LARGE, box=900, noise=0), 2, 3),
        (Kolpas(n_agents=13, p_flip=0), 17, 30),
        (Kolpas(n_agents=LARGE, p_flip=0), 1, 3),
        (Zonal(n_agents=9, noise=0), 17, 8),
        (Zonal(n_agents=9, blind_angle=2, r_attraction=4, noise=0), 17, 8),
        (Zonal(n_agents=9, dimensions=3, blind_angle=2, noise=0), 17, 8),
        (Zonal(n_agents=150, r_attraction=4, blind_angle=1, noise=0), 1, 1),
        pytest.param(
            Zonal(n_agents=600, dimensions=3, r_orientation=2, r_attraction=3, noise=0),
            1,
            2,
            marks=slow,
        ),
    ],
    ids=lambda value: named(value) if hasattr(value, "n_agents") else None,
)
def test_steps_match_the_oracle(model, replicas, steps):
    oracle, rng = getattr(rule_oracles, type(model).__name__.lower()), np.random.default_rng(1)
    state, box = model.initial(replicas, rng), getattr(model, "box", None)
    if not box:
        state["x"][1:, ::2] += 1e7  # a party that has left the rest far behind
    for _ in range(steps):
        after = model.step(state, rng)
        for replica in range(replicas):
            for name, expected in oracle(model, take(state, replica)).items():
                error = after[name][replica] - expected
                if box and name in "xy":
                    assert (after[name] >= 0).all() and (after[name] < box).all()
                    error -= box * np.rint(error / box)
                assert np.abs(error).max() < 1e-4, name
        state = after


def ends(model, state, steps, seed):
    state, _ = advance(model, state, np.array([steps]), [], np.random.default_rng(seed))
    return state


def assert_same_statistics(rule, reference, start, steps):
    """From the same states, in each observable and in how far an agent has gone."""
    found, expected = (
        ends(model, take(start, np.arange(len(start["x"]))), steps, seed)
        for seed, model in enumerate([rule, reference])
    )
    for observed in (reference.observe, lambda state: {"x": (state["x"] - start["x"])[:, 1]}):
        for name, values in observed(expected).items():
            same = stats.ks_2samp(values.round(4), observed(found)[name].round(4))
            assert same.pvalue > 1e-4, name


@pytest.mark.parametrize(
    ("rule", "replicas", "steps"),
    [
        (Vicsek(n_agents=12, noise=3), 3000, 30),
        (Locusts(), 3000, 100),
        (Kolpas(n_agents=10, p_flip=0.02), 2000, 100),
        (Zonal(n_agents=8), 1500, 60),
        (Zonal(n_agents=8, dimensions=3, blind_angle=1.5), 1500, 40),
        pytest.param(Vicsek(n_agents=LARGE, noise=3), 200, 15, marks=slow),
    ],
    ids=lambda value: named(value) if hasattr(value, "n_agents") else None,
)
@pytest.mark.parametrize("travelled", [False, pytest.param(True, marks=slow)])
def test_statistics_match_numpy(rule, replicas, steps, travelled):
    reference = getattr(numpy_models, type(rule).__name__)(**asdict(rule))
    start = rule.initial(replicas, np.random.default_rng(2))
    if travelled and hasattr(rule, "box"):
        # Two replicas go all the way, and the rest are their copies.
        far = ends(rule, take(start, np.arange(2)), round(1e5 / rule.speed), seed=3)
        start = take(far, np.arange(replicas) % 2)
    elif travelled:
        start |= {axis: start[axis] + 1e5 for axis in start.keys() & set("xyz")}
    assert_same_statistics(rule, reference, start, steps)


def test_the_papers_model_as_a_rule_matches_its_own_kernel():
    rule, kernel = (
        simulate(model, 4000, steps=1, burn_in=3000, seed=seed).R.values.ravel()
        for seed, model in enumerate([StickSlipRule(), StickSlip()])
    )
    assert stats.ks_2samp(rule, kernel).pvalue > 1e-3


@slow
def test_the_zonal_model_spends_the_known_shares_polarised_and_milling():
    """0.241 ± 0.005 and 0.541 ± 0.008, from 1.3e7 steps of an independent program."""
    run = simulate(Zonal(), 512, steps=40_000, burn_in=20_000, every=100, seed=1)
    polarised = (run.polarisation > 0.8).mean("time")
    milling = ((abs(run.rotation) > 0.7) & (run.polarisation < 0.35)).mean("time")
    for share, (known, error) in (polarised, (0.241, 0.005)), (milling, (0.541, 0.008)):
        assert abs(share.mean() - known) < 3 * np.hypot(error, stats.sem(share))


@slow
def test_the_locusts_coarse_dynamics_are_those_of_a_direct_run():
    """Relaxation in 255 and passage in 625 ± 2.5 steps; V(0.675) = 0.072 over one step."""
    coarse = analyse(Locusts(), passage=[(-np.inf, -0.7), (0.7, np.inf)])
    assert coarse.converged and coarse.good_coordinate
    assert coarse.relaxation_time == pytest.approx(255, rel=0.05)
    assert coarse.passage_time.values == pytest.approx([625, 625], rel=0.025)
    one_step = coarse.isel(lag=0)
    assert one_step.drift_by_lag.interp(q=0.675) == pytest.approx(0.072, abs=0.005)
    assert one_step.drift_by_lag.interp(q=[-0.93, 0, 0.93]).values == pytest.approx(0, abs=0.015)
    diffusion = one_step.diffusion_by_lag.interp(q=[-0.93, 0, 0.93]).values
    assert diffusion == pytest.approx([0.018, 0.026, 0.018], abs=0.002)
