"""The informed-leader rule against plain loops, and its known trends."""

import cmath
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from swarm_core import InformedLeaders, simulate


def unit(z, default=0):
    return z / abs(z) if abs(z) > 1e-6 else default


def oracle_headings(model, c, v):
    """Without noise. Points of the plane are complex numbers."""
    headings = []
    for i in range(len(c)):
        others = [j for j in range(len(c)) if j != i]
        near = [j for j in others if abs(c[j] - c[i]) < model.alpha]
        if near:
            desired = -sum(unit(c[j] - c[i]) for j in near)
        else:
            seen = [j for j in others if abs(c[j] - c[i]) < model.rho]
            desired = v[i] + sum(unit(c[j] - c[i]) + v[j] for j in seen)
        desired = unit(desired, v[i])
        if i < model.n_informed:
            desired = unit(desired + model.omega, v[i])
        limit = model.theta * model.dt
        turn = min(max(cmath.phase(desired / v[i]), -limit), limit)
        headings.append(v[i] * cmath.exp(1j * turn))
    return headings


def plane(state):
    return state["x"] + 1j * state["y"], state["u"] + 1j * state["v"]


def assert_step_follows_oracle(model, state, rng):
    c, v = plane(state)
    expected = [
        oracle_headings(model, *group) for group in zip(c.tolist(), v.tolist(), strict=True)
    ]
    state = model.step(state, rng)
    new_c, new_v = plane(state)
    np.testing.assert_allclose(new_v, expected, rtol=0, atol=1e-4)
    np.testing.assert_allclose(new_c - c, new_v * model.speed * model.dt, rtol=0, atol=1e-7)
    return state


@pytest.mark.parametrize(
    "parameters",
    [{}, {"n_agents": 2}, {"rho": 1.5}, {"theta": 100}, {"informed_share": 1, "omega": 2}],
)
@pytest.mark.parametrize("far", [0, 1e6])
def test_steps_match_the_oracle(parameters, far):
    model = InformedLeaders(**{"n_agents": 11, "informed_share": 0.3, "noise": 0} | parameters)
    rng = np.random.default_rng(1)
    state = model.initial(9, rng)
    state["x"][:, ::2] += far
    state["y"][:, ::2] += far
    for _ in range(30):
        state = assert_step_follows_oracle(model, state, rng)


def test_ties_and_cancelling_neighbours_match_the_oracle():
    model, rng = InformedLeaders(n_agents=3, informed_share=0, noise=0), np.random.default_rng(2)
    state = model.initial(4, rng)
    state["y"][:] = 0
    state["x"][:] = [[0, 0, 3], [-0.5, 0, 0.5], [0, 1, 2], [0, 6, 12]]
    assert_step_follows_oracle(model, state, rng)


def test_many_steps_at_once_equal_single_steps():
    model, rng = InformedLeaders(n_agents=9, noise=0), np.random.default_rng(3)
    state = single = model.initial(10, rng)
    for _ in range(50):
        single = model.step(single, rng)
    np.testing.assert_equal(model.advance(state, [50], [], rng)[0], single)


@pytest.mark.parametrize("noise", [0.01, 2])
def test_the_noise_is_a_wrapped_normal_angle(noise):
    model, rng = InformedLeaders(n_agents=5, theta=100, noise=noise), np.random.default_rng(4)
    state = model.initial(10_000, rng)
    calm = replace(model, noise=0).step(state, rng)
    angle = np.angle(plane(model.step(state, rng))[1] / plane(calm)[1]).ravel()
    expected = np.angle(np.exp(1j * noise * rng.standard_normal(angle.size)))
    assert stats.ks_2samp(angle, expected).pvalue > 1e-3


def test_observables_of_a_tilted_rectangle():
    model, turn = InformedLeaders(n_agents=4, informed_share=0.5), cmath.exp(-0.5j)
    position = 7 + turn * np.array([[3 + 1j, 3 - 1j, -3 + 1j, -3 - 1j]])
    heading = turn * np.array([[1, 1, 1j, -1j]])
    state = {"x": position.real, "y": position.imag, "u": heading.real, "v": heading.imag}
    assert {name: values[0] for name, values in model.observe(state).items()} == pytest.approx(
        {"polarisation": 0.5, "elongation": 3, "heading_error": 0.5, "centroid": 7}
    )
    assert model.agents(state)["informed"].tolist() == [[True, True, False, False]]


def test_accuracy_rises_with_the_informed_share_and_larger_groups_need_less():
    def travel(n, share):
        """The share of the top speed that goes the preferred way, and its standard error."""
        model = InformedLeaders(n_agents=n, informed_share=share)
        run = simulate(model, 96, steps=100, burn_in=1500, every=50, seed=5, record="centroid")
        speed = run.centroid.diff("time").values.ravel() / (50 * model.dt)
        return speed.mean(), stats.sem(speed)

    def clearly_less(low, high):
        return high[0] - low[0] > 3 * np.hypot(low[1], high[1])

    none, few, many = (travel(10, share) for share in (0, 0.1, 0.5))
    assert abs(none[0]) < 4 * none[1]
    assert clearly_less(none, few) and clearly_less(few, many)
    assert clearly_less(few, travel(100, 0.1))
