"""Compiled agent rules against NumPy, JAX and Mesa, on one core each, and through `run`."""

import tempfile
from statistics import geometric_mean

from bench_commands import NO_EXTRAS, Runs, efficiency
from bench_simulation import EVERY, check_same_distribution, compare, describe, in_jax, ours, rate
from harness import HERE, Row, measure, peer_python
from swarm_flows.bundled import bundled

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


def untuned():
    replicas, steps = 1024, 300
    for model, n in ("Mill", 40), ("Swarmalators", 30), ("Quorum", 60):
        mine = ours(model, n, replicas, steps)
        numpy = measure("simulation_numpy.py", model, n, steps, EVERY)
        check_same_distribution(model, mine, numpy, "NumPy")
        per_replica = {"seconds": numpy["seconds"] * replicas / numpy["replicas"]}
        case = f"Untuned rule: {describe(model, n, replicas, steps)}"
        yield compare(case, n * replicas * steps, mine, per_replica, "NumPy")


def through_run(runs):
    """On one worker. Each is observed at every step, for its passage."""
    config = runs.folder / "stick_slip_rule.toml"
    paper = (bundled("configs") / "paper.toml").read_text().partition("[reference]")[0]
    paper = paper.replace('rule = "sum"', "")
    config.write_text(
        paper.replace('"stick_slip"', f'"{HERE.parent}/tests/rules.py:StickSlipRule"')
    )
    passage = "--set=coarse.passage=[[0, 0.3], [0.6, 1]]"
    for name, study, *settings in (
        ("the stick-slip rule", config, "--set=coarse.steps=40000", "--set=coarse.bursts=80000"),
        ("`zonal`", "zonal"),
        ("`vicsek`", "vicsek", passage),
        ("`locusts`", "locusts", "--set=coarse.steps=20000"),
    ):
        timed = runs.run(study, *NO_EXTRAS, *settings, cores=1)
        interval = runs.tree()["populations"].attrs["plans"][0]["interval"]
        bare = measure("bare_rate.py", study)["rate"]
        yield efficiency(f"{name}, resampled every {interval}", runs.model_steps(), timed, bare)


def studies(runs):
    for study in "locusts", "zonal", "vicsek":
        yield Row(f"`run {study}`, with its report", f"{runs.run(study)['seconds']:.1f} s")
    seconds = measure("compile_rule.py", runs.folder / "empty cache")
    text = "{first:.1f} s for the first, {next:.2f} s for the next".format(**seconds)
    yield Row("Compiling `vicsek`, then `zonal` in 3-D, from an empty cache", text)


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
    yield from untuned()
    yield from large_groups()
    with tempfile.TemporaryDirectory() as folder:
        yield from through_run(runs := Runs(folder))
        yield from studies(runs)
