"""The diffusion map against dense, truncated and low-rank peers: 10 eigenpairs, 2 cores for all."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from harness import Row, measure, peer_python

PEERS = {"datafold": ("datafold==2.0.2", "numpy<1.27"), "pydiffmap": ("pydiffmap==0.2.0.1",)}
SETS = [("model states", 0.5), ("model states", 0.3), ("swiss roll", 1.0), ("100-D", 3.0)]
SEPARATED = 0.02  # a gap of this share of the distance to 0 or 1


def fit(folder, method, name, n, sigma, *options):
    points, out = folder / f"{name}-{n}.npy", folder / "result.npz"
    if not points.exists():
        measure("diffusion_map_points.py", name, n, points)
    python = peer_python(method, *PEERS[method]) if method in PEERS else sys.executable
    result = measure(
        "diffusion_map_fit.py", method, points, sigma, out, *options, python=python, cores=2
    )
    with np.load(out) as arrays:
        return result | {"values": arrays["values"], "vectors": arrays["vectors"]}


def errors(result, truth):
    """The worst eigenvalue error, and the worst 1 − |cos| of a well-separated eigenvector."""
    values = truth["values"]
    steps = -np.diff(values, prepend=1)
    gaps = np.minimum(steps[:-1], steps[1:])  # the last one's lower gap is unknown
    apart = np.flatnonzero(gaps > SEPARATED * np.minimum(values, 1 - values)[:-1])
    a, b = result["vectors"][:, apart], truth["vectors"][:, apart]
    cosines = (a * b).sum(axis=0) / np.linalg.norm(a, axis=0) / np.linalg.norm(b, axis=0)
    return np.abs(result["values"] - values).max(), (1 - np.abs(cosines)).max()


def cost(result):
    return f"{result['seconds']:.3g} s, {result['peak_mb']:,.0f} MB"


def accuracy(result, truth):
    return "eigenvalues off by {:.0e}, 1 − cos {:.0e}".format(*errors(result, truth))


def race(case, ours, name, other, our_note="", other_note=""):
    return Row(
        f"Diffusion map, {case}",
        cost(ours) + (our_note and f"; {our_note}"),
        f"{name}: {cost(other)}" + (other_note and f"; {other_note}"),
        f"{other['seconds'] / ours['seconds']:.1f}x",
    )


def against_dense(folder):
    for name, sigma in SETS:
        case = f"{name}, σ = {sigma}, n = 5,000"
        ours, dense = (fit(folder, method, name, 5_000, sigma) for method in ("ours", "scipy"))
        note = f"{accuracy(ours, dense)}, transform off by {ours['transform']:.0e}"
        yield race(case, ours, "dense scipy", dense, note)
        distributed = fit(folder, "dask", name, 5_000, sigma, 2)
        yield Row(f"Diffusion map, {case}, on Dask", accuracy(distributed, dense), "dense scipy")
    for name, sigma in SETS[:2]:
        for peer, n in (("datafold", 10_000), ("scipy", 20_000)):
            ours, dense = (fit(folder, method, name, n, sigma) for method in ("ours", peer))
            case = f"{name}, σ = {sigma}, n = {n:,}"
            yield race(case, ours, f"dense {peer}", dense, accuracy(ours, dense))


def at_scale(folder):
    name, sigma = SETS[0]
    data, case = (name, 100_000, sigma), f"{name}, σ = {sigma}, n = 100,000"
    exact, truncated = fit(folder, "ours", *data), fit(folder, "pydiffmap", *data)
    note = f"residual {exact['residual']:.0e}"
    yield race(case, exact, "pydiffmap, k = 64", truncated, note, accuracy(truncated, exact))

    plain = fit(folder, "cholesky", *data)
    for tolerance in (1e-3, 1e-4, 1e-5):  # until ours is no less accurate
        ours = fit(folder, "low_rank", *data, tolerance)
        if np.less_equal(errors(ours, exact), errors(plain, exact)).all():
            break
    notes = accuracy(ours, exact), accuracy(plain, exact)
    yield race(f"{case}, low rank", ours, "rank-500 pivoted Cholesky in NumPy", plain, *notes)

    million = fit(folder, "low_rank", name, 1_000_000, sigma)
    yield Row(
        f"Diffusion map, {name}, σ = {sigma}, n = 1,000,000, low rank",
        f"{cost(million)}; residual {million['residual']:.0e}",
    )

    times = [
        [fit(folder, "dask", *data, workers)["seconds"] for workers in (2, 1)] for _ in range(3)
    ]
    two, one = np.median(times, axis=0)
    yield Row(
        f"Diffusion map, {case}, 2 Dask workers",
        f"{two:.3g} s",
        f"1 worker: {one:.3g} s",
        f"{one / two:.2f}x",
    )
    sizes = {n: measure("diffusion_map_fit.py", "graph", n) for n in (10**5, 10**6, 5 * 10**6)}
    yield Row(
        "Diffusion map, the graph of one pass",
        "; ".join(
            f"n = {n:,}: {size['tasks']} tasks, {size['bytes'] / n:.0f} bytes a point"
            for n, size in sizes.items()
        ),
    )


def rows():
    with tempfile.TemporaryDirectory() as folder:
        yield from against_dense(Path(folder))
        yield from at_scale(Path(folder))
