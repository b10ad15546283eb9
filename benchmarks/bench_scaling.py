"""How many workers a whole run keeps busy, and how well a dry run foresees its time."""

import tempfile
from pathlib import Path

import numpy as np

from harness import HERE, Row, measure
from swarm_flows.forecast import forecast
from swarm_flows.sizing import Size
from swarm_flows.study import load_study

CONFIG = """
[model]
name = "{model}:Sleeper"
ledger = "{folder}/ledger"
seconds_a_step = {seconds}
memory = {memory}
[coarse]
populations = {populations}
"""


def busy(workers, populations, memory, seconds, points=1):
    with tempfile.TemporaryDirectory() as folder:
        model, sweep = HERE / "sleeper.py", [memory + k for k in range(points)]
        config = CONFIG.format_map(locals()) + f'[sweep]\n"model.memory" = {sweep}'
        Path(folder, "c.toml").write_text(config)
        Path(folder, "p.toml").write_text(f'kind = "local"\nworkers = {workers}')
        run = "run", "c.toml", "--cluster=p.toml", "--no-report"
        timed = measure("command_once.py", folder, "", *run, cores=2)
        if timed["status"]:
            raise RuntimeError(f"swarm-flows exited with {timed['status']}")
        asleep = np.loadtxt(Path(folder, "ledger")).sum()
    case = f"{points} points of " * (points > 1) + f"{populations} populations"
    return Row(
        f"{case} on {workers} workers, q's memory {memory} steps",
        f"{timed['seconds']:.0f} s",
        f"in the model: {asleep:,.0f} s",
        f"{asleep / timed['seconds']:.1f} workers busy",
    )


def foreseen(config, *more):
    """A run of twice the usual steps, once a short one has stored the survey."""
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "s.zarr")

        def run(*settings):
            options = [f"--set={setting}" for setting in settings]
            arguments = "run", config, f"--out={store}", "--no-report", *options
            return measure("command_once.py", folder, "", *arguments, cores=1)["seconds"]

        run("coarse.steps=100", "coarse.bursts=16")
        study = load_study(config, more)
        seconds = forecast(study, store, Size.of(study)).seconds[0]
        taken = run(*more)
    case = f"`--dry-run` of `{Path(config).stem}`, surveyed"
    return Row(case, f"{seconds:.0f} s", f"the run: {taken:.0f} s", f"{seconds / taken:.2f}x")


def rows():
    busy(2, 8, 50, 0)  # compiles whatever is not yet cached
    yield busy(32, 32, 50, 5e-6)
    yield busy(32, 32, 500, 5e-6)
    yield busy(128, 128, 50, 8e-6)
    yield busy(128, 8, 50, 5e-6)
    yield busy(128, 8, 50, 8e-6, points=16)
    plain = HERE / "plain_model.toml"
    yield foreseen("double_well", "coarse.steps=50000")
    yield foreseen("informed_leaders", "coarse.steps=10000")
    yield foreseen(plain, "coarse.steps=5000")
