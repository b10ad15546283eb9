import numpy as np
import pytest
from scipy import stats

from swarm_core.inference.jackknife import interval_factor, leave_one_out, stderr


def test_the_error_of_a_mean_is_the_textbook_one():
    values = np.random.default_rng(0).normal(size=(8, 3))
    means = leave_one_out(values) / leave_one_out(np.ones((8, 1)))
    np.testing.assert_allclose(means[0], values.mean(axis=0))
    np.testing.assert_allclose(stderr(means), stats.sem(values))
    assert interval_factor(8) == pytest.approx(2.3646, abs=1e-4)


def test_a_large_term_does_not_swallow_the_small_ones():
    assert leave_one_out(np.array([1e-30, 1.0, 2e-30]))[2] == pytest.approx(3e-30, rel=1e-12, abs=0)
