"""The kernels' random numbers against NumPy's generator and the normal distribution."""

import numpy as np
import pytest
from scipy import stats

from swarm_core.kernels.jit import kernel
from swarm_core.kernels.lane_random import (
    LARGEST_NORMAL,
    box_muller,
    fill_bits,
    new_stream,
    stir,
)
from swarm_core.kernels.lanes import WIDTH


@kernel()
def draw_bits(stream, out):
    stir(stream)
    fill_bits(stream, out, len(out))


@kernel()
def transform(bits):
    box_muller(bits, len(bits))


def normals(rng, rows):
    out = np.empty((rows, WIDTH), np.float32)
    draw_bits(new_stream(rng), out)
    transform(out)
    return out


def test_each_lane_is_numpys_sfc64():
    stream = new_stream(np.random.default_rng(1))
    seeds, out = stream.copy(), np.empty((200, WIDTH), np.float32)
    draw_bits(stream, out)
    words = out.reshape(100, -1).view(np.uint64)
    for lane in range(WIDTH):
        reference = np.random.SFC64()
        reference.state = reference.state | {"state": {"state": seeds[:, lane].copy()}}
        np.testing.assert_array_equal(words[:, lane], reference.random_raw(112)[12:])


def test_box_muller_is_accurate_from_the_centre_to_the_far_tail():
    rng, shape = np.random.default_rng(2), (20_000, WIDTH)
    radial = (2 ** rng.uniform(0, 31, shape)).astype(np.int32) - 1
    radial[0, :2] = 0, 2**31 - 1
    angular = rng.integers(-(2**31), 2**31, shape, dtype=np.int32)
    found = np.stack([radial, angular], axis=1).view(np.float32)
    transform(found.reshape(-1, WIDTH))
    radius = np.sqrt(-2 * np.log((radial + 0.5) / 2**31))
    exact = radius * np.exp(1j * np.pi * (angular / 2**32 + angular % 2))
    error = np.abs(found[:, 0] + 1j * found[:, 1] - exact)
    # Near the centre, the uniform's own float32 rounding sets the error.
    assert (error < 3e-6 * radius + 1e-7 / radius).all()
    assert 6.6 < np.hypot(found[:, 0], found[:, 1]).max() < LARGEST_NORMAL


@pytest.mark.parametrize("generator", [np.random.PCG64, np.random.MT19937, np.random.Philox])
def test_normals_are_normal_and_independent_from_the_first_draw(generator):
    rng = np.random.Generator(generator(3))
    z = np.array([normals(rng, 4).ravel() for _ in range(10_000)], float)
    assert stats.kstest(z.ravel(), "norm").pvalue > 1e-3
    for power in 1, 2:
        assert np.abs(np.corrcoef(z.T**power) - np.eye(4 * WIDTH)).max() < 4.8 / len(z) ** 0.5


@pytest.mark.slow
def test_tails_hold_their_share_out_to_five_and_a_half_sigma():
    rng, rows, rounds = np.random.default_rng(4), 2**17, 4000
    far = np.concatenate([z[np.abs(z) > 4] for z in (normals(rng, rows) for _ in range(rounds))])
    for edge in 4, 4.5, 5, 5.5:
        for side in -1, 1:
            count = int((side * far > edge).sum())
            assert stats.binomtest(count, rounds * rows * WIDTH, stats.norm.sf(edge)).pvalue > 1e-3
