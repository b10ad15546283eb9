"""`simulate` against JAX and a scalar numba loop: the same runs, on one core each."""

from scipy import stats

from harness import Row, measure, peer_python

EVERY = 10


def ours(model, n, replicas, steps, every=EVERY, record="first", call="simulate"):
    return measure("simulation_ours.py", call, model, n, replicas, steps, every, record)


def in_jax(model, n, replicas, steps):
    python = peer_python("jax", "jax>=0.10.2")
    return measure("simulation_jax.py", model, n, replicas, steps, EVERY, python=python)


def rate(agent_steps, run):
    """Millions of agent-steps a second."""
    return agent_steps / run["seconds"] / 1e6


def describe(model, n, replicas, steps):
    return f"{model.replace('_', ' ')}, {n:,} agents, {replicas:,} replicas, {steps:,} steps"


def check_same_distribution(model, mine, other, other_name):
    if not stats.ks_2samp(mine["last"], other["last"]).pvalue >= 1e-5:  # NaN fails too
        raise RuntimeError(f"our {model} and {other_name}'s end in different distributions")


def compare(case, agent_steps, mine, other, other_name):
    mine, other = rate(agent_steps, mine), rate(agent_steps, other)
    return Row(
        case,
        f"{mine:,.{0 if mine >= 10 else 1}f} M agent-steps/s",
        f"{other_name}: {other:,.{1 if other >= 1 else 3}f}",
        f"{mine / other:.2f}x",
    )


def against_jax(model, n, replicas, steps):
    size = n, replicas, steps
    mine, jax = ours(model, *size), in_jax(model, *size)
    check_same_distribution(model, mine, jax, "JAX")
    return compare(describe(model, *size), n * replicas * steps, mine, jax, "JAX")


def rows():
    for n, steps in (5, 4000), (10, 4000), (30, 600), (100, 100):
        yield against_jax("stick_slip", n, 4096, steps)
    for n, replicas in (30, 4096), (100, 512):
        yield against_jax("informed_leaders", n, replicas, 100)

    for steps in 200, 10_000:
        replicas = 40_000 // steps
        yield compare(
            f"stick slip, 1,000 agents, {steps:,} steps",
            1000 * replicas * steps,
            ours("stick_slip", 1000, replicas, steps),
            ours("stick_slip", 100, 10 * replicas, steps),
            "ours at 100 agents",
        )

    for n, replicas, steps in (10, 1, 10**6), (100, 1, 20_000), (10, 256, 10_000):
        yield compare(
            f"stick slip, {n} agents, {replicas} x {steps:,} steps, recording everything",
            n * replicas * steps,
            ours("stick_slip", n, replicas, steps, every=1, record="all"),
            measure("simulation_scalar.py", n, replicas, steps),
            "scalar numba",
        )

    size = 10, 4096, 4000
    yield compare(
        "stick slip, 10 agents, 4,096 replicas, 5 steps a call",
        10 * 4096 * 4000,
        ours("stick_slip", *size, every=5, call="advance"),
        ours("stick_slip", *size, every=4000, call="advance"),
        "ours in one call",
    )
