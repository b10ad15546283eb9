"""Compiled agent rules against NumPy, JAX and Mesa, on one core each."""

from statistics import geometric_mean

from bench_simulation import EVERY, check_same_distribution, compare, describe, in_jax, ours, rate
from harness import Row, measure, peer_python

RULES = {
    "stick_slip": "stick_slip_rule",
    "locusts": "locusts",
    "zonal": "zonal",
    "vicsek": "vicsek",
}
SIZES = (10, 4096, 1000), (30, 4096, 300), (100, 2048, 100)  # agents, replicas, steps


def rates_of_ours_numpy_and_jax(model, n, replicas, steps):
    mine = ours(RULES[model], n, replicas, steps)
    numpy = measure("simulation_numpy.py", model, n, steps, EVERY)
    jax = in_jax(model, n, replicas, steps)
    check_same_distribution(model, mine, numpy, "NumPy")
    check_same_distribution(model, mine, jax, "JAX")
    return (
        rate(n * replicas * steps, mine),
        rate(n * numpy["replicas"] * steps, numpy),
        rate(n * replicas * steps, jax),
    )


def small_groups():
    against_jax = []
    for model in RULES:
        for size in SIZES:
            mine, numpy, jax = rates_of_ours_numpy_and_jax(model, *size)
            against_jax.append(mine / jax)
            yield Row(
                f"Rule: {describe(model, *size)}",
                f"{mine:,.0f} M agent-steps/s",
                f"NumPy: {numpy:,.1f}; JAX: {jax:,.1f}",
                f"{mine / numpy:,.0f}x; {mine / jax:.2f}x",
            )
    case = f"Rules: geometric mean of those {len(against_jax)}"
    yield Row(case, "", "JAX", f"{geometric_mean(against_jax):.2f}x")


def large_groups():
    # Both sizes take the same steps, because neighbours multiply as a flock orders.
    replicas, steps = 16, 20
    yield compare(
        f"Rule: {describe('vicsek', 100_000, replicas, steps)}",
        100_000 * replicas * steps,
        ours("vicsek", 100_000, replicas, steps),
        ours("vicsek", 1000, 100 * replicas, steps),
        "ours at 1,000 agents",
    )

    steps, python = 50, peer_python("mesa", "mesa>=3.3,<4", "networkx")
    mesa = measure("simulation_mesa.py", 1000, steps, EVERY, python=python)
    for replicas in 1, 64:
        yield compare(
            f"Rule: vicsek, 1,000 agents, {replicas} x {steps} steps",
            1000 * replicas * steps,
            ours("vicsek", 1000, replicas, steps),
            {"seconds": replicas * mesa["seconds"]},  # Mesa runs replicas one after another
            "Mesa",
        )


def rows():
    yield from small_groups()
    yield from large_groups()
