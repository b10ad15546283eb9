"""Whole commands, as a user runs them, from start to exit."""

import tempfile
from pathlib import Path

import numpy as np
import xarray as xr

from harness import HERE, Row, measure

NO_EXTRAS = ("--no-report", "--set=reference=false", "--set=diffusion_map=false")
LARGE = ("--set=coarse.steps=80000", "--set=coarse.walkers=4096", "--set=coarse.bursts=160000")
LONG = ("--set=coarse.steps=5000", "--set=coarse.bursts=8000")


class Runs:
    def __init__(self, folder):
        self.folder, self.count = Path(folder), 0

    def command(self, *arguments, cores=2, empty_cache=False, fails=False):
        cache = self.folder / f"cache-{self.count}" if empty_cache else ""
        timed = measure("command_once.py", self.folder, cache, *arguments, cores=cores)
        if bool(timed["status"]) != fails:
            raise RuntimeError(f"swarm-flows {arguments} exited with {timed['status']}")
        return timed

    def run(self, *arguments, **options):
        self.count += 1
        self.store = self.folder / f"{self.count}.zarr"
        return self.command("run", *arguments, f"--out={self.store}", **options)

    def tree(self):
        return xr.open_datatree(self.store, engine="zarr")

    def model_steps(self):
        """Of the last run's populations and bursts. The survey's are not counted."""
        tree = self.tree()
        bursts = tree["bursts/count"].isel(lag=0).sum() * tree["bursts/lag"][-1]
        return float(tree["populations/model_steps"].sum() + bursts)


def everyday(runs):
    runs.run("paper")  # compiles whatever is not yet cached
    for name in "quick", "paper":
        timed = runs.run(name)
        yield Row(
            f"`run {name}`, with its report", "{seconds:.1f} s, {total_mb:.0f} MB".format(**timed)
        )
    first = runs.run("paper", empty_cache=True)
    yield Row(
        "compiling, on the first `run paper`", f"{first['seconds'] - timed['seconds']:.1f} s more"
    )
    for case, arguments, fails in (
        ("`--help`", ["--help"], False),
        ("a config error", ["run", "paper", "--set=model.p_inf=2"], True),
        ("`inspect`", ["inspect", runs.store], False),
    ):
        seconds = np.median([runs.command(*arguments, fails=fails)["seconds"] for _ in range(5)])
        yield Row(case, f"{seconds:.2f} s")


def depth(runs, bare):
    timed = runs.run("paper", *NO_EXTRAS, "--set=coarse={range=[-0.6, 2.0]}")
    coarse = runs.tree()["coarse"]
    energy, error = coarse.free_energy, coarse.free_energy_stderr[-1].item()
    # At best, direct simulation needs 1/error² visits to the last bin, of one step each.
    steps = (np.exp(-energy).sum() * np.exp(energy[-1])).item() / error**2
    yield Row(
        f"free energy {energy[-1].item():.0f} kT up (R = 2), to {error:.2f} kT",
        f"{timed['seconds']:.1f} s, {runs.model_steps():.1g} steps",
        f"direct simulation: at least {steps:.1g} steps, {steps / bare / 2 / 86400:,.0f} days",
        f"{steps / bare / 2 / timed['seconds']:.1g}x",
    )


def large(runs, bare):
    one = runs.run("paper", *NO_EXTRAS, *LARGE, cores=1)
    yield efficiency("stick slip", runs.model_steps(), one, bare)
    two = runs.run("paper", *NO_EXTRAS, *LARGE)
    yield compare_times("the same on two workers", two, "one worker", one)

    plain = HERE / "plain_model.toml"
    timed = runs.run(
        plain,
        "--no-report",
        "--set=coarse={range=[-2.0, 2.0]}",
        "--set=model.noise=1.5",
        *LONG,
        cores=1,
    )
    own = measure("bare_rate.py", plain)["rate"]
    yield efficiency("a plain NumPy model", runs.model_steps(), timed, own)
    timed = runs.run(plain, "--no-report", "--set=coarse.bursts=16000", cores=1)
    own = measure("bare_rate.py", plain, "mean_velocity")["rate"]
    yield efficiency(
        "a plain model with a 13 kT barrier, observed at every step", runs.model_steps(), timed, own
    )


def tenfold(runs):
    usual = runs.run("paper")
    for case, settings in (
        ("10 times the bins", ["--set=coarse.bins=750"]),
        ("10 times the bursts", ["--set=coarse.bursts=40960"]),
        ("1,000 bins", ["--set=coarse.bins=1000"]),
    ):
        timed = runs.run("paper", *settings)
        files = sum(path.is_file() for path in runs.store.rglob("*"))
        yield Row(
            f"`run paper` with {case}",
            "{seconds:.1f} s, driver {driver_mb:.0f} MB, ".format(**timed) + f"{files:,} files",
            f"`paper`: {usual['seconds']:.1f} s",
            f"{timed['seconds'] / usual['seconds']:.1f} times as long",
        )


def efficiency(name, steps, timed, bare):
    rate = steps / timed["seconds"]
    case = f"`run` of {name}, {steps:.1g} steps, one worker"
    return Row(case, f"{rate / 1e6:.1f} M steps/s", f"bare: {bare / 1e6:.1f}", f"{rate / bare:.0%}")


def compare_times(case, timed, name, other):
    times = f"{timed['seconds']:.1f} s", f"{name}: {other['seconds']:.1f} s"
    return Row(case, *times, f"{other['seconds'] / timed['seconds']:.2f}x")


def rows():
    bare = measure("bare_rate.py", "paper")["rate"]
    with tempfile.TemporaryDirectory() as folder:
        runs = Runs(folder)
        yield from everyday(runs)
        yield from depth(runs, bare)
        yield from large(runs, bare)
        yield from tenfold(runs)
    costs = measure("task_costs.py", cores=2)
    text = "{task_ms:.1f} ms a task".format(**costs)
    yield Row("the driver's and scheduler's own cost", text)
