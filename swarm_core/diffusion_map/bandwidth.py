"""How the kernel's mass grows with sigma, and the automatic sigma."""

from dataclasses import dataclass

import numpy as np

from swarm_core.arrays import Array
from swarm_core.diffusion_map.connectivity import flood
from swarm_core.diffusion_map.points import Cloud

PAIRS = 100_000
SCAN_STEPS = 64
NEIGHBOUR_SHARE, LEAST_NEIGHBOURS = 0.003, 4
FIRM_LINK = 0.1
GROWTH = 1.1
SEARCH_ENTRIES = 5e7  # past this, a greater sigma is cheaper than a search for a link


@dataclass(frozen=True)
class Scan:
    sigmas: Array
    mean_kernel: Array
    dimension: Array  # d log(mean kernel) / d log(sigma)
    local_sigma: float  # gives a typical point enough neighbours
    spacing: float  # the sigma at which a point has just enough neighbours


def scan(points: Array, rng: np.random.Generator) -> Scan:
    """The mean kernel entry against sigma, from a sample of pairs."""
    n = len(points)
    distances = _pair_distances(points, rng)
    apart = distances[distances > 0]
    logs = np.log(apart)
    counts, edges = np.histogram(logs, 512, (logs.min() - 0.01, logs.max() + 0.01))
    lengths = np.exp((edges[1:] + edges[:-1]) / 2)
    sigmas = np.geomspace(np.exp(edges[0]) / 3, np.exp(edges[-1]) * 10, SCAN_STEPS)
    exponents = np.minimum(lengths / sigmas[:, None], 25) ** 2
    entries = np.exp(-exponents) * counts
    distinct = (1 - 1 / n) * len(apart) / len(distances)
    mean = 1 - distinct + distinct * entries.sum(axis=1) / len(apart)
    dimension = 2 * distinct * (entries * exponents).sum(axis=1) / len(apart) / mean

    share = min(max(NEIGHBOUR_SHARE, LEAST_NEIGHBOURS / n), 0.25)
    neighbours = np.log(entries.sum(axis=1) / len(apart))
    local = np.exp(np.interp(np.log(share), neighbours, np.log(sigmas)))
    # On a curve that share is so short a step that the walk would take ages to cross the data.
    return Scan(sigmas, mean, dimension, float(max(local, np.median(apart) / 20)), float(local))


def _pair_distances(points: Array, rng: np.random.Generator) -> Array:
    n = len(points)
    if n * (n - 1) // 2 <= PAIRS:
        first, second = np.triu_indices(n, 1)
    else:
        first = rng.integers(n, size=min(PAIRS, 10 * n))
        second = (first + rng.integers(1, n, size=len(first))) % n
        first[0], second[0] = 0, (points != points[0]).any(axis=1).argmax()  # never all zero
    distances = np.empty(len(first))
    step = 1 + 50_000 // points.shape[1]
    for start in range(0, len(first), step):
        pairs = slice(start, start + step)
        differences = points.take(first[pairs], axis=0) - points.take(second[pairs], axis=0)
        unit = np.abs(differences).max() or 1.0  # keeps the squares in range
        differences /= unit
        distances[pairs] = unit * np.sqrt(np.einsum("ij,ij->i", differences, differences))
    return distances


def automatic_sigma(cloud: Cloud, least: float) -> float:
    """The smallest sigma from `least` up that is found to link every point firmly to the rest."""
    sigma, reached = least, None
    while True:
        reached = flood(cloud.scaled(sigma, np.float32), FIRM_LINK, reached, SEARCH_ENTRIES)
        if reached.all():
            return sigma
        sigma *= GROWTH
