import numpy as np
import pytest

from swarm_core.sampling import bookkeeping


@pytest.mark.parametrize("seed", range(10))
def test_resampling_keeps_each_cells_share(seed):
    rng = np.random.default_rng(seed)
    cell = rng.integers(-1, 12, 400).astype(np.int32)
    weight = np.exp(-3.0 * cell) * rng.random(400)
    parent, new_cell, new_weight = bookkeeping.resample(
        cell, weight, np.ones(12, bool), 600, rng.random(12)
    )
    alive = cell >= 0
    share = np.bincount(cell[alive], weight[alive]) / weight[alive].sum()
    np.testing.assert_allclose(np.bincount(new_cell, new_weight), share)
    np.testing.assert_array_equal(cell[parent], new_cell)
    assert np.bincount(new_cell).min() == 600 // 2 // 12


def test_a_walkers_expected_weight_is_its_own():
    rng = np.random.default_rng(0)
    weight, cell, total = rng.dirichlet(np.ones(30)), np.zeros(30, np.int32), np.zeros(30)
    for _ in range(2000):
        parent, _, each = bookkeeping.resample(cell, weight, np.ones(1, bool), 16, rng.random(1))
        total += np.bincount(parent, each, 30)
    # Each count is one of two neighbouring integers, so it varies by at most a half.
    np.testing.assert_allclose(total / 2000, weight, atol=4 * 0.5 / 8 / np.sqrt(2000))


def test_labels_match_a_plain_loop():
    rng = np.random.default_rng(1)
    trace, weight = rng.normal(size=(30, 50)), rng.random(50)
    cell = rng.integers(0, 6, 50).astype(np.int32)
    dwell, arrivals, plain_dwell, plain_arrivals = np.zeros((4, 6, 2))
    ranges = np.array([[-np.inf, -1.0], [1.2, np.inf]])
    labels = bookkeeping.follow_labels(trace, ranges, cell, weight, dwell, arrivals)
    for i in range(50):
        label = cell[i] % 2
        for q in trace[:, i]:
            plain_dwell[cell[i], label] += weight[i]
            if (q >= 1.2, q <= -1)[label]:
                plain_arrivals[cell[i], label] += weight[i]
                label = 1 - label
        assert labels[i] == label
    np.testing.assert_allclose(dwell, plain_dwell)
    np.testing.assert_allclose(arrivals, plain_arrivals)


def test_the_reservoir_draws_by_weight_from_all_that_it_saw():
    rng, size = np.random.default_rng(2), 20_000
    weight = rng.dirichlet(np.ones(12))
    holder, kept = np.full((1, size), -1, np.int32), np.full(size, -1)
    occupancy, seen, due, zeros = np.zeros((1, 1)), np.zeros(1), np.zeros(1), np.zeros(4, np.int32)
    for first in (0, 4, 8):
        slots, walkers = bookkeeping.offer(
            zeros, zeros, weight[first : first + 4], occupancy, seen, due, holder, rng
        )
        kept[slots] = first + walkers
    assert (np.abs(np.bincount(kept) - size * weight) < 4 * np.sqrt(size * weight)).all()
    assert occupancy.item() == pytest.approx(1)
