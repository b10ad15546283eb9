import numpy as np
import pytest
from scipy import stats

from swarm_core import InputError, TwoChoice, simulate
from swarm_core.models.two_choice import model as two_choice


@pytest.fixture(params=["table", "gillespie"])
def method(request, monkeypatch):
    if request.param == "gillespie":
        monkeypatch.setattr(two_choice, "LARGEST_TABULATED", 0)


def assert_drawn_from(k, chance):
    counts = np.bincount(k, minlength=len(chance))
    common = chance * len(k) > 5
    found = [*counts[common], counts[~common].sum()]
    expected = [*chance[common] * len(k), chance[~common].sum() * len(k)]
    size = common.sum() + (not common.all())
    assert stats.chisquare(found[:size], expected[:size]).pvalue > 1e-3


@pytest.mark.usefixtures("method")
@pytest.mark.parametrize("r3", [0, 0.08])
def test_replicas_settle_into_the_exact_distribution(r3):
    model = TwoChoice(n_agents=20, r3=r3, dt=1)
    q = simulate(model, replicas=4000, steps=1, burn_in=400, seed=1).q.values[:, 0]
    values, chance = model.stationary()
    assert np.isin(q, values).all()
    assert_drawn_from(values.searchsorted(q), chance)


@pytest.mark.usefixtures("method")
def test_lone_switching_is_exact_over_long_steps():
    model, rng = TwoChoice(n_agents=30, r1=0.4, r2=0, dt=0.7), np.random.default_rng(2)
    k = model.advance(model.lift(-1, 100_000, rng), [2], [], rng)[0]["k"]
    assert_drawn_from(k, stats.binom.pmf(np.arange(31), 30, (1 - np.exp(-2 * 0.4 * 1.4)) / 2))


@pytest.mark.usefixtures("method")
def test_short_steps_have_the_known_drift_and_diffusion():
    model, rng = TwoChoice(n_agents=200, r1=0.3, r3=2, dt=0.005), np.random.default_rng(3)
    q, replicas = 0.6, 1_000_000
    change = model.observe(model.step(model.lift(q, replicas, rng), rng))["q"] - q
    drift = -2 * model.r1 * q + model.r3 * q * (1 - q**2) / 2
    diffusion = 2 / model.n_agents * (model.r1 + (2 * model.r2 + model.r3) * (1 - q**2) / 4)
    assert change.mean() == pytest.approx(drift * model.dt, abs=4 * change.std() / replicas**0.5)
    assert change.var() == pytest.approx(2 * diffusion * model.dt, rel=0.01)


def test_pairwise_copying_gives_a_beta_binomial():
    model = TwoChoice(n_agents=200)
    shape = model.n_agents * model.r1 / model.r2
    exact = stats.betabinom.pmf(np.arange(201), 200, shape, shape)
    np.testing.assert_allclose(model.stationary()[1], exact, rtol=1e-9)


def test_lifting_takes_the_nearest_count_and_impossible_counts_are_refused():
    model, rng = TwoChoice(n_agents=10), np.random.default_rng(0)
    assert [model.lift(q, 1, rng)["k"][0] for q in (-5, -0.75, 0.05, 1)] == [0, 1, 5, 10]
    with pytest.raises(InputError, match="from 0 to 10"):
        model.step({"k": np.array([11])}, rng)
