import numpy as np
import pytest

from swarm_core.inference.tallies import Tallies


def sparse(seed, shape=(8, 3, 40)):
    rng = np.random.default_rng(seed)
    return rng.normal(size=shape) * (rng.random(shape) < 0.1)


def test_more_work_is_a_sum():
    one = Tallies.of({"flux": sparse(0), "steps": np.arange(8.0)})
    both = one + Tallies.of({"flux": sparse(1), "count": sparse(2)})
    assert both.blocks == 8 and set(both) == {"flux", "steps", "count"}
    np.testing.assert_array_equal(both["flux"], sparse(0) + sparse(1))
    np.testing.assert_array_equal(both["steps"], np.arange(8))
    np.testing.assert_array_equal(one["flux"], sparse(0))


def test_tallies_of_other_cells_do_not_add():
    with pytest.raises(ValueError, match="shapes"):
        Tallies.of({"flux": sparse(0)}) + Tallies.of({"flux": sparse(0, (8, 40, 3))})
