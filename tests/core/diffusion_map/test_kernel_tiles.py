import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from map_tools import dense_kernel, gaussian
from swarm_core.diffusion_map.points import canonical_order, draw
from swarm_core.diffusion_map.sweeps import Threads, kernel_product, one_blas_thread
from swarm_core.diffusion_map.tiles import (
    UNIT,
    Tiles,
    matrix,
    multiply,
    multiply_both_ways,
    multiply_within,
)


@pytest.mark.parametrize(("dtype", "rtol", "atol"), [("f4", 4e-7, 2**-44), ("f8", 2e-15, 2**-80)])
def test_entries_are_right_to_the_last_places(dtype, rtol, atol):
    line = np.r_[np.linspace(0, 10, 5_001), 1e30, np.inf].astype(dtype)[:, None]
    entries = matrix(Tiles.of(line[:1]), Tiles.of(line))[0]
    with np.errstate(over="ignore"):
        expected = np.exp2(-(line[:, 0] ** 2).astype(float))
    np.testing.assert_allclose(entries, expected, rtol=rtol, atol=atol)
    assert entries[0] == 1
    assert not entries[-100:].any()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    sizes=st.tuples(st.integers(1, 200), st.integers(1, 200)),
    features=st.integers(1, 20),
    width=st.integers(1, 35),
    dtype=st.sampled_from(["f4", "f8"]),
)
def test_products_match_the_dense_kernel(sizes, features, width, dtype):
    x, y = ((gaussian(n, features, n) / features**0.5).astype(dtype) for n in sizes)
    u, v = (gaussian(n, width) for n in sizes)
    rows, columns, kernel = Tiles.of(x), Tiles.of(y), dense_kernel(x, y, UNIT)
    forward, backward = multiply_both_ways(rows, u, columns, v)
    for ours, theirs in [
        (multiply(rows, columns, v), kernel @ v),
        (forward, kernel @ v),
        (backward, kernel.T @ u),
        (multiply_within(rows, u), dense_kernel(x, x, UNIT) @ u),
    ]:
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=200 * np.finfo(dtype).eps)


def test_skipping_far_tiles_changes_no_bit():
    points = (40 * np.random.default_rng(1).random((1_500, 2))).astype("f4")
    order, vectors = canonical_order(points.astype(float)), gaussian(1_500, 3)
    sources = Tiles.of(points[order])
    scattered = multiply(Tiles.of(points), sources, vectors)  # wide boxes: nothing is skipped
    np.testing.assert_array_equal(multiply(sources, sources, vectors), scattered[order])


def test_a_pass_is_the_same_on_any_number_of_threads():
    points, vectors = gaussian(7_000).astype("f4"), gaussian(7_000, 2)
    one, three = (kernel_product(Threads(count), points, vectors, "") for count in (1, 3))
    np.testing.assert_array_equal(one, three)
    expected = dense_kernel(points[::50], points, UNIT) @ vectors
    np.testing.assert_allclose(one[::50], expected, rtol=0, atol=1e-4)


def test_the_number_of_tasks_is_bounded():
    def tasks(n):
        points = np.broadcast_to(np.float32(0), (n, 1))
        return kernel_product(lambda sweep: (len(sweep.tasks),), points, points, "")

    assert 1 == tasks(2_000) < tasks(100_000) < tasks(1_500_000) == tasks(5_000_000) == 528


def test_drawn_rows_give_unbiased_sums():
    rng = np.random.default_rng(1)
    importance, values = rng.lognormal(0, 2, 2_000), rng.random(2_000)
    draws = [draw(importance, 300, rng) for _ in range(400)]
    sums = np.array([(values[rows] / chance).sum() for rows, chance in draws])
    assert abs(sums.mean() - values.sum()) < 4 * sums.std() / 20
    assert all(importance.argmax() in rows for rows, _ in draws)


def test_the_blas_limit_lasts_until_its_last_user_leaves():
    def limits():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        before = limits()
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert limits() <= {1}
        assert limits() == before
