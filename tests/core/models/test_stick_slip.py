"""Both stick-slip kernels against the rules written as plain loops."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from swarm_core import StickSlip
from swarm_core.models.stick_slip.model import LARGEST_SMALL_GROUP

BOTH_KERNELS = [10, LARGEST_SMALL_GROUP + 1]
# Binary fractions add exactly, so ties stay ties and trajectories must agree to the last bit.
EXACT = {"dt": 1 / 8, "speed": 0.75, "speed_std": 0, "l_zod": 1 / 8, "p_inf": 0, "p_flip": 0}


def sign(x):
    return (x > 0) - (x < 0)


def desired_headings(model, c, v):
    desired = []
    for i in range(len(c)):
        others = [j for j in range(len(c)) if j != i]
        near = [j for j in others if abs(c[j] - c[i]) < model.l_zod]
        if near:
            z = -sum(sign(c[j] - c[i]) for j in near)
        else:
            seen = [j for j in others if abs(c[j] - c[i]) < model.l_zod + model.l_zoa]
            pull = sum(sign(c[j] - c[i]) for j in seen)
            z = (sign(pull) if model.rule == "printed" else pull) + sum(v[j] for j in seen) + v[i]
        desired.append(sign(z) or v[i])
    return desired


def oracle_step(model, state):
    """For a model without chance: probabilities of 0 or 1, and one speed."""
    headings = []
    for c, v in zip(state["position"].tolist(), state["heading"].tolist(), strict=True):
        desired = desired_headings(model, c, v)
        if model.p_inf == 1:
            desired[0] = 1
        headings.append([-d for d in desired] if model.p_flip == 1 else desired)
    heading = np.array(headings, np.int8)
    return {"position": state["position"] + heading * (model.speed * model.dt), "heading": heading}


def placed(position, rng):
    heading = rng.choice(np.array([-1, 1], np.int8), position.shape)
    return {"position": position, "heading": heading}


def assert_follows_oracle(model, state, steps):
    copy = {name: values.copy() for name, values in state.items()}
    at = np.arange(1, steps + 1)
    final, records = model.advance(copy, at, list(model.labels), np.random.default_rng(0))
    expected = []
    for _ in range(steps):
        state = oracle_step(model, state)
        expected.append(model.observe(state))
    for name in state:
        np.testing.assert_array_equal(final[name], state[name])
    rounding = 1e-14 * max(1, np.abs(state["position"]).max())
    for name, values in records.items():
        np.testing.assert_allclose(values, [row[name] for row in expected], rtol=0, atol=rounding)


@pytest.mark.parametrize("rule", ["sum", "printed"])
@pytest.mark.parametrize("n", [2, 3, 10, 16, 17, 40, 41, 64])
@pytest.mark.parametrize(
    ("grain", "length_an_agent"),
    [(2**-12, 0.1), (2**-5, 0.1), (2**-5, 0.01), (2**-12, 0.01), (2**-3, 0.8)],
    ids=["ordinary", "ties", "heaps", "crowded", "out of reach"],
)
def test_trajectories_match_the_oracle(rule, n, grain, length_an_agent):
    rng = np.random.default_rng(n)
    position = grain * np.round(rng.random((9 if n < 20 else 2, n)) * n * length_an_agent / grain)
    model = StickSlip(n_agents=n, rule=rule, **EXACT)
    assert_follows_oracle(model, placed(position, rng), steps=40 if n < 50 else 10)


@pytest.mark.parametrize("rule", ["sum", "printed"])
@pytest.mark.parametrize("l_zoa", [4, 1])
def test_neighbours_exactly_on_a_zone_edge_are_outside(rule, l_zoa):
    # No two agents share a place, so that the small kernel's shortcut meets these edges too.
    rng = np.random.default_rng(1)
    position = rng.permuted(np.tile(np.arange(19) / 16, (400, 1)), axis=1)[:, :6]
    model = StickSlip(n_agents=6, rule=rule, l_zoa=l_zoa, **EXACT)
    assert_follows_oracle(model, placed(position, rng), steps=1)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    n=st.integers(2, 50),
    replicas=st.integers(1, 3),
    spread=st.sampled_from([0, 4, 64, 1024]),
    centre=st.sampled_from([0, -3, 2**30]),
    l_zod=st.sampled_from([2**-20, 1 / 32, 1 / 8, 2, 2**29]),
    l_zoa=st.sampled_from([0, 1 / 4, 4, 2**29]),
    speed=st.sampled_from([2**-10, 0.25, 0.75, 16]),
    p_inf=st.sampled_from([0, 1]),
    p_flip=st.sampled_from([0, 1]),
    rule=st.sampled_from(["sum", "printed"]),
)
def test_any_parameters_match_the_oracle(n, replicas, spread, centre, **parameters):
    rng = np.random.default_rng(n)
    position = centre + rng.integers(spread + 1, size=(replicas, n)) / 64
    model = StickSlip(n_agents=n, **EXACT | parameters)
    assert_follows_oracle(model, placed(position, rng), steps=4)


@pytest.mark.parametrize("n", BOTH_KERNELS)
def test_a_party_far_away_keeps_its_precision(n):
    rng = np.random.default_rng(2)
    position = rng.integers(2**20, size=(12, n)) / 2**20
    position[9, : n // 2] += 1e7
    position = np.round(position * 2**12) / 2**12
    assert_follows_oracle(StickSlip(n_agents=n, **EXACT), placed(position, rng), steps=10)


def test_the_informed_agent_can_leave_for_good():
    # The small kernel hands this group to the large one on the way.
    model = StickSlip(n_agents=3, **EXACT | {"p_inf": 1})
    state = {"position": np.array([[9, 0, 0.25]]), "heading": np.array([[1, -1, 1]], np.int8)}
    assert_follows_oracle(model, state, steps=20_000)
    assert model.advance(state, [20_000], ["R"], np.random.default_rng(0))[1]["R"] > 1000


@pytest.mark.parametrize("rule", ["sum", "printed"])
@pytest.mark.parametrize("n", BOTH_KERNELS)
def test_noisy_steps_follow_the_oracle(rule, n):
    model, rng = StickSlip(n_agents=n, p_inf=0, p_flip=0, rule=rule), np.random.default_rng(3)
    state, speeds = model.initial(3, rng), []
    for _ in range(100):
        expected = oracle_step(model, state)["heading"]
        before, state = state, model.step(state, rng)
        np.testing.assert_array_equal(state["heading"], expected)
        speeds.append((state["position"] - before["position"]) * expected / model.dt)
    assert stats.kstest(np.ravel(speeds), "norm", (model.speed, model.speed_std)).pvalue > 1e-3


def loners(n, replicas):
    """Agents who see nobody, all facing left."""
    model = StickSlip(n_agents=n, l_zod=0.05, l_zoa=0, p_inf=0, p_flip=0)
    position = np.tile(np.arange(n) * 0.5, (replicas, 1))
    return model, {"position": position, "heading": np.full((replicas, n), -1, np.int8)}


def assert_binomial(count, trials, chance):
    assert stats.binomtest(int(count), trials, chance).pvalue > 1e-4


@pytest.mark.parametrize("n", BOTH_KERNELS)
@pytest.mark.parametrize("p_flip", [0.001, 0.3, 0.9])
def test_agents_flip_independently(n, p_flip):
    model, state = loners(n, 20_003)
    flipped = replace(model, p_flip=p_flip).step(state, np.random.default_rng(4))["heading"] > 0
    for count in flipped.sum(axis=0):
        assert_binomial(count, len(flipped), p_flip)
    assert_binomial(flipped.sum(), flipped.size, p_flip)
    assert_binomial((flipped[:, 0] & flipped[:, 1]).sum(), len(flipped), p_flip**2)
    assert_binomial((flipped[:-1:2, 0] & flipped[1::2, 0]).sum(), len(flipped) // 2, p_flip**2)


@pytest.mark.parametrize("n", BOTH_KERNELS)
def test_only_the_informed_agent_insists_and_may_then_flip(n):
    model, state = loners(n, 20_000)
    rng = np.random.default_rng(5)
    right = replace(model, p_inf=0.2).step(state, rng)["heading"] > 0
    assert_binomial(right[:, 0].sum(), len(right), 0.2)
    assert not right[:, 1:].any()
    right = replace(model, p_inf=1, p_flip=0.1).step(state, rng)["heading"] > 0
    assert_binomial(right[:, 0].sum(), len(right), 0.9)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "agents"), [("p_flip", 2), ("p_inf", 1)])
def test_tiny_probabilities_are_honoured(name, agents):
    replicas, steps, turned = 40_000, 500, 0
    rng = np.random.default_rng(6)
    for _ in range(100):
        model, state = loners(2, replicas)
        state["position"][:, 1] = -10
        final, _ = replace(model, **{name: 1e-7}).advance(state, [steps], [], rng)
        turned += (final["heading"] > 0).sum()
    assert_binomial(turned, 100 * replicas * steps * agents, 1e-7)


@pytest.mark.parametrize("n", BOTH_KERNELS)
def test_speeds_are_independent_across_agents_steps_and_copies(n):
    model, state = loners(n, 4000)
    start, steps = state["position"].copy(), 70
    final, _ = model.advance(state, [steps], [], np.random.default_rng(7))
    travel = start - final["position"] - steps * model.speed * model.dt
    z = travel / (model.speed_std * model.dt * steps**0.5)
    assert stats.kstest(z.ravel(), "norm").pvalue > 1e-3
    together = np.corrcoef(z.reshape(-1, 4 * n).T) - np.eye(4 * n)
    assert np.abs(together).max() < 5 / 1000**0.5


def test_very_small_noise_is_not_rounded_away():
    model, state = loners(10, 500)
    model = replace(model, speed_std=1e-9, p_flip=-0.0)
    travel = state["position"] - model.step(state, np.random.default_rng(8))["position"]
    assert stats.kstest(travel.ravel() / model.dt, "norm", (model.speed, 1e-9)).pvalue > 1e-3


@pytest.mark.parametrize("n", BOTH_KERNELS)
def test_a_lost_position_spoils_only_its_own_replica(n):
    model, rng = StickSlip(n_agents=n), np.random.default_rng(9)
    state = model.initial(3, rng)
    state["position"][1, 2] = np.nan
    lead = model.advance(state, [1], ["R"], rng)[1]["R"][0]
    assert np.isnan(lead).tolist() == [False, True, False]


def test_observables_features_and_agents():
    model = StickSlip(n_agents=4)
    state = {"position": np.array([[2.0, 5, 0, 3]]), "heading": np.array([[1, -1, 1, 1]], np.int8)}
    assert {name: values[0] for name, values in model.observe(state).items()} == {
        "R": -0.5,
        "centroid": 2.5,
        "informed_position": 2,
        "naive_heading": -1,
        "polarisation": 0.5,
    }
    assert model.features(state).tolist() == [[-2, 1, 3]]
    agents = model.agents(state)
    assert agents["position"].shape == agents["heading"].shape == (1, 4, 1)
    assert agents["informed"].tolist() == [[True, False, False, False]]
