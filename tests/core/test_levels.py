import numpy as np
import pytest

from swarm_core.coordinates.levels import find_levels


def test_an_even_lattice_is_filled_in_and_float_noise_merged():
    rng = np.random.default_rng(0)
    k = np.append(rng.binomial(20, 0.5, 5000), [0, 30])
    sample = np.where(rng.random(len(k)) < 0.5, k / 21, (k / 21).astype(np.float32))
    np.testing.assert_allclose(find_levels(np.append(sample, np.nan)), np.arange(31) / 21, 1e-6)


def test_uneven_gaps_are_left_as_they_are():
    squares = np.arange(21.0) ** 2
    sample = np.random.default_rng(0).choice(squares, 5000)
    np.testing.assert_array_equal(find_levels(sample), squares)


@pytest.mark.parametrize("size", [50, 5000, 2_000_000])
def test_a_continuous_sample_has_no_levels(size):
    sample = np.random.default_rng(0).normal(size=size)
    assert find_levels(sample) is None
    assert find_levels(np.append(sample.clip(min=0), 1e9)) is None


def test_a_constant_has_no_levels():
    assert find_levels(np.ones(100)) is None
