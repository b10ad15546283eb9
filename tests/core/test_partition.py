import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swarm_core.coordinates.binning import Binning, choose_bins, choose_cells
from swarm_core.coordinates.partition import Axis, Partition

seeded = settings(derandomize=True, deadline=None, max_examples=40)
spans = st.floats(-1e3, 1e3), st.floats(1e-3, 1e3)


@seeded
@given(*spans, st.integers(2, 500), st.booleans())
def test_locate_agrees_with_numpy(low, span, bins, even):
    rng = np.random.default_rng(0)
    widths = np.ones(bins) if even else np.exp(2 * rng.normal(size=bins))
    edges = low + span * np.append(0, widths.cumsum()) / widths.sum()
    q = low + span * rng.uniform(-0.2, 1.2, 500)
    np.testing.assert_array_equal(Partition.along(edges).locate(q), np.digitize(q, edges))


def test_edges_and_gaps():
    q = np.array([-1, -0.4, 0.2, 1, np.nan, np.inf, -np.inf, 1e300])
    found = Partition.along(np.linspace(-1, 1, 11)).locate(q)
    assert found.tolist() == [1, 4, 7, 10, -1, -1, -1, 11]


def test_two_axes_of_which_one_is_a_circle():
    partition = Partition((Axis((0, 1, 3)), Axis((0, 90, 180, 270, 360), periodic=True)))
    assert (partition.shape, partition.size, len(partition.bounded)) == ((4, 4), 16, 8)
    points = np.array([[0.2, 100], [2.9, -10], [-5, 725], [np.nan, 0], [1, np.inf]])
    cells = partition.locate(points)
    assert partition.centres[cells[:3]].tolist() == [[0.5, 135], [2, 315], [-np.inf, 45]]
    assert cells[3:].tolist() == [-1, -1]
    assert partition.displacement(points[0], points[1]) == pytest.approx([2.7, -110])
    assert partition.displacement(np.array([0, 350]), np.array([0, 10])).tolist() == [0, 20]


@seeded
@given(*spans)
def test_chosen_bins_cover_the_span_with_round_edges(low, span):
    first, second, *inner, last = choose_bins((low, low + span)).axis.edges
    width = second - first
    assert first <= low + 1e-5 * width and last >= low + span - 1e-5 * width
    assert 60 <= len(inner) + 2 <= 152
    assert first / width == pytest.approx(round(first / width), rel=1e-6, abs=1e-6)


def test_a_discrete_variable_gets_one_bin_for_each_value():
    levels = np.arange(21.0) ** 2
    bins = choose_bins((0, 400), levels=levels)
    np.testing.assert_array_equal(bins.centres[bins.locate(levels)], levels)


@seeded
@given(st.floats(-3, 2), st.floats(0.01, 6), st.integers(2, 1000))
def test_cells_cover_the_extent_and_sum_to_the_bins(low, span, count):
    bins = choose_bins((low, low + span), bins=count)
    binning = Binning(bins, choose_cells(bins, (-2, 2), lambda q: 20 * q.clip(-2, 2)))
    q = np.random.default_rng(0).uniform(-1.99, 1.99, 2000)
    by_cell = np.bincount(binning.cells.locate(q), minlength=binning.cells.size)
    np.testing.assert_array_equal(binning.by_bin(by_cell), np.histogram(q, bins.axis.edges)[0])
    assert np.diff(np.clip(binning.cells.axis.edges, -2, 2)).max() < 0.08
    groups = binning.groups
    assert groups[-1] <= 129 and (groups == 0).sum() == (groups == groups[-1]).sum() == 1
