import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swarm_core.grid import Grid, Lattice

seeded = settings(derandomize=True, deadline=None, max_examples=40)


@seeded
@given(st.floats(-1e3, 1e3), st.floats(1e-3, 1e3), st.integers(2, 500))
def test_locate_agrees_with_numpy(low, span, bins):
    grid = Grid(low, low + span, bins)
    q = low + span * np.random.default_rng(0).uniform(-0.2, 1.2, 500)
    np.testing.assert_array_equal(grid.locate(q), np.digitize(q, grid.edges))


def test_edges_and_gaps():
    found = Grid(-1, 1, 10).locate(np.array([-1, -0.4, 0.2, 1, np.nan, np.inf, -np.inf, 1e300]))
    assert found.tolist() == [1, 4, 7, 10, -1, -1, -1, 11]


@seeded
@given(st.floats(-1e3, 1e3), st.floats(1e-3, 1e3))
def test_chosen_bins_cover_the_span_with_round_edges(low, span):
    grid = Grid.choose((low, low + span))
    assert grid.low <= low + 1e-5 * grid.width
    assert grid.high >= low + span - 1e-5 * grid.width
    assert 60 <= grid.bins <= 152
    assert grid.low / grid.width == pytest.approx(round(grid.low / grid.width), rel=1e-9, abs=1e-6)


def test_a_discrete_variable_gets_one_bin_for_each_value():
    values = np.linspace(-1, 1, 51)
    lattice = Lattice.of(np.random.default_rng(0).choice(values, 5000))
    np.testing.assert_allclose(Grid.choose((-1, 1), lattice=lattice).centres, values, atol=1e-9)
    assert Lattice.of(np.random.default_rng(0).normal(size=5000)) is None


def test_groups_stay_few_and_keep_the_overflow_apart():
    groups = Grid(0, 1, 1000).groups
    assert groups[-1] <= 129
    assert (groups == 0).sum() == (groups == groups[-1]).sum() == 1
