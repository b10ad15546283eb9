"""Time one fit of 10 eigenpairs, after a small one to warm up: METHOD POINTS SIGMA OUT [OPTION]

Each method returns the eigenvalues and right eigenvectors of the walk, without the trivial pair.
"""

import json
import os
import pickle
import sys
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np

COUNT = 10
clusters = ExitStack()
extras = {}


def ours(points, sigma, method="exact", tolerance=None):
    from swarm_core import DiffusionMap

    fitted = DiffusionMap(COUNT, sigma, method=method, tolerance=tolerance).fit(points)
    extras["residual"] = fitted.residuals_.max()
    return fitted.eigenvalues_, fitted.embedding_, fitted


def low_rank(points, sigma, tolerance=None):
    return ours(points, sigma, "low_rank", tolerance and float(tolerance))


@cache
def session_with(workers):
    """The product's own local cluster, with a process for each worker, as on SLURM."""
    from swarm_flows.clusters.launch import open_cluster
    from swarm_flows.clusters.profiles import LocalProfile

    profile = LocalProfile(workers=workers, processes=True)
    return clusters.enter_context(open_cluster(profile, logs=Path(), holds_gil=True, notify=print))


def dask(points, sigma, workers):
    from swarm_core.diffusion_map.settings import MapSettings
    from swarm_flows.kernel_tasks import solve_on_cluster

    session, settings = session_with(int(workers)), MapSettings(COUNT, sigma)
    result = solve_on_cluster(points, settings, session.client, gather=session.completed)
    return result["eigenvalues"].values, result["embedding"].values


def scipy(points, sigma):
    from scipy.sparse.linalg import eigsh
    from scipy.spatial.distance import cdist

    kernel = cdist(points, points, "sqeuclidean")
    kernel *= -1 / sigma**2
    np.exp(kernel, out=kernel)
    scale = kernel.sum(axis=1) ** -0.5
    kernel *= scale
    kernel *= scale[:, None]
    values, vectors = eigsh(kernel, COUNT + 1, which="LA", tol=1e-6)
    return values[-2::-1], vectors[:, -2::-1] * scale[:, None]


def datafold(points, sigma):
    from datafold.dynfold import DiffusionMaps
    from datafold.pcfold import GaussianKernel

    kernel = GaussianKernel(epsilon=sigma**2 / 2)
    fitted = DiffusionMaps(kernel, n_eigenpairs=COUNT + 1, alpha=0).fit(points)
    return fitted.eigenvalues_[1:], fitted.eigenvectors_[:, 1:]


def pydiffmap(points, sigma):
    from pydiffmap.diffusion_map import DiffusionMap

    epsilon = sigma**2 / 4
    fitted = DiffusionMap.from_sklearn(
        alpha=0,
        k=64,
        epsilon=epsilon,
        n_evecs=COUNT,
        neighbor_params={"n_jobs": len(os.sched_getaffinity(0))},
    ).fit(points)
    return 1 + epsilon * fitted.evals, fitted.evecs


def cholesky(points, sigma, rank=500, block=50):
    """Randomly pivoted Cholesky in blocks, so that BLAS does the work."""
    rng = np.random.default_rng(0)
    points = (points - points.mean(axis=0)) / sigma
    squares = (points**2).sum(axis=1)
    factor, left, done = np.empty((rank, len(points))), np.ones(len(points)), 0
    while done < rank:
        pivots = np.unique(rng.choice(len(points), min(block, rank - done), p=left / left.sum()))
        rows = 2 * points[pivots] @ points.T
        rows -= squares
        rows -= squares[pivots, None]
        np.exp(rows, out=rows)
        rows -= factor[:done, pivots].T @ factor[:done]
        lower = np.linalg.cholesky(rows[:, pivots] + 1e-10 * np.eye(len(pivots)))
        new = factor[done : done + len(pivots)]
        np.matmul(np.linalg.inv(lower), rows, out=new)
        left = np.maximum(left - np.einsum("ij,ij->j", new, new), 0)
        done += len(pivots)
    scale = np.maximum(factor.sum(axis=1) @ factor, 1) ** -0.5
    factor *= scale
    values, mixes = np.linalg.eigh(factor @ factor.T)
    wanted = slice(-2, -2 - COUNT, -1)
    return values[wanted], (mixes[:, wanted].T.copy() @ factor * scale).T


def graph_size(n):
    """Tasks and input bytes of one pass over n nine-dimensional points."""
    from swarm_core.diffusion_map.sweeps import kernel_product

    def count(sweep):
        tasks, size = len(sweep.tasks) + len(sweep.inputs), len(pickle.dumps(sweep.inputs))
        return ({"tasks": tasks, "bytes": size},)

    return kernel_product(count, np.zeros((n, 9), "f4"), np.zeros((n, 16), "f4"), "")


def main(method, path, sigma, out, *options):
    fit, points, sigma = globals()[method], np.load(path), float(sigma)
    fit(points[: 6_000 if fit is dask else 1_000], 2 * sigma, *options)
    start = time.perf_counter()
    values, vectors, *fitted = fit(points, sigma, *options)
    seconds = time.perf_counter() - start
    if fitted and len(points) <= 5_000:
        extras["transform"] = np.abs(fitted[0].transform(points) - vectors).max()
    clusters.close()
    np.savez(out, values=values, vectors=vectors)
    return {"seconds": seconds, **extras}


if __name__ == "__main__":
    arguments = sys.argv[1:]
    print(
        json.dumps(graph_size(int(arguments[1])) if arguments[0] == "graph" else main(*arguments))
    )
