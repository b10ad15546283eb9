"""The command line. Each command imports what it needs, so that help and errors come at once."""

import faulthandler
import gc
import io
import json
import shlex
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from swarm_core.errors import InputError, SwarmError
from swarm_flows.places import logs_folder, store_path
from swarm_flows.readers.decoding import plain_stem
from swarm_flows.terminal import printable

if TYPE_CHECKING:
    from swarm_flows.progress import Progress

app = typer.Typer(
    help="The slow dynamics of collective motion, from a model or from measurements.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Config = Annotated[str, Argument(help="A TOML file, or a bundled name such as quick or paper.")]
Store = Annotated[Path, Argument(help="A store that a command of swarm-flows made.")]
Out = Annotated[
    str | None, Option(metavar="STORE", help="The store to make or resume. [default: NAME.zarr]")
]
Cluster = Annotated[str, Option(metavar="PROFILE", help="A TOML file, or local or slurm.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would be done, and stop.")]
Report = Annotated[bool, Option(help="Write the report beside the store.")]


@app.command()
def run(
    config: Config,
    out: Out = None,
    cluster: Cluster = "local",
    overrides: Set = None,
    dry_run: DryRun = False,
    report: Report = True,
) -> None:
    """Run a study, or resume or extend it, into a store and a report."""
    from swarm_flows.clusters.profiles import load_profile
    from swarm_flows.study import load_study

    study, profile = load_study(config, overrides or ()), load_profile(cluster)
    store = store_path(out, study.name)
    if dry_run:
        from swarm_flows.dry_run import describe_run

        return _show(describe_run(study, store, profile, None))
    from swarm_flows.pipeline import execute

    with _working() as progress:
        execute(study, store, profile, progress)
    _conclude(store, report)


@app.command()
def submit(
    config: Config,
    cluster: Annotated[str, Option(metavar="PROFILE", help="A SLURM profile.")],
    out: Out = None,
    overrides: Set = None,
    dry_run: DryRun = False,
    report: Report = True,
) -> None:
    """Send a whole run to SLURM as a batch job."""
    from swarm_flows.clusters.profiles import load_profile
    from swarm_flows.clusters.submit import submit as send
    from swarm_flows.dry_run import check_run, describe_run
    from swarm_flows.store.lock import refuse_if_in_use
    from swarm_flows.study import load_study

    study, profile = load_study(config, overrides or ()), load_profile(cluster)
    store = store_path(out, study.name)
    settings = [f"--set={override}" for override in overrides or ()]
    settings += [] if report else ["--no-report"]
    arguments = ["run", f"--out={store}", f"--cluster={cluster}", *settings, "--", config]
    if dry_run:
        return _show(describe_run(study, store, profile, arguments))
    # Whatever would stop the job stops it here, and not after hours in the queue.
    check_run(study, store, profile, submitted=True)
    refuse_if_in_use(store)
    job = send(profile, arguments, logs_folder(store))
    print(f"Submitted batch job {job.job_id}\nLog       {job.log}\nFollow    {job.follow}")
    print(f"Progress  swarm-flows inspect {shlex.quote(str(store))}")
    print(f"Cancel    {job.cancel}")


@app.command()
def inspect(
    store: Store, as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False
) -> None:
    """Show how far a store is, check its files, and give its main results."""
    from swarm_flows.store.status import status, status_lines

    found = status(store)
    _show([json.dumps(found, indent=2)] if as_json else status_lines(found))
    if found["damaged"]:
        raise typer.Exit(1)


@app.command()
def report(
    store: Store,
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: NAME-report]")] = None,
) -> None:
    """Write a store's report: one HTML page, and its figures as PNG and PDF."""
    from swarm_flows.store.status import require_whole

    require_whole(store)
    from swarm_flows.report import write_report

    print(f"Report  {write_report(store, out)}")


@app.command()
def init(
    name: Annotated[str, Argument(help="A bundled config or profile, or model.")] = "study",
) -> None:
    """Write a commented config, profile (local, slurm) or example model to edit."""
    from swarm_flows.starters import write_starter

    _show(f"Wrote {path}" for path in write_starter(name))


@app.command()
def estimate(
    files: Annotated[list[Path], Argument(help="Tables, .npy files or Zarr stores.")],
    column: Annotated[
        list[str] | None, Option(metavar="NAME_OR_INDEX", help="The quantity. Indices start at 0.")
    ] = None,
    dt: Annotated[float | None, Option(help="Time between frames, if no column tells it.")] = None,
    lag: Annotated[
        list[int] | None,
        Option(metavar="FRAMES", help="Fix the lags. One alone leaves tracking noise in."),
    ] = None,
    out: Out = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="The column of times.")] = None,
    track: Annotated[str | None, Option(metavar="COLUMN", help="The column of track ids.")] = None,
    layout: Annotated[
        Literal["columns", "rows"] | None, Option(help="rows: each row is a track.")
    ] = None,
    bins: Annotated[int | None, Option(help="The number of bins.")] = None,
    span: Annotated[
        tuple[float, float] | None, Option("--range", metavar="LOW HIGH", help="The bins' range.")
    ] = None,
    passage: Annotated[
        tuple[float, float] | None,
        Option(metavar="LOW HIGH", help="Time passages between q <= LOW and q >= HIGH."),
    ] = None,
    period: Annotated[
        float | None, Option(help="The quantity is an angle with this period, such as 360.")
    ] = None,
    missing: Annotated[
        list[float] | None, Option(metavar="VALUE", help="A value that marks a gap. Repeatable.")
    ] = None,
    report: Report = True,
) -> None:
    """Estimate drift, diffusion, free energy and kinetics from recorded series."""
    if column and len(column) > 1:
        raise InputError(f"--column is given {len(column)} times; estimate one column at a time")
    if passage and not passage[0] < passage[1]:
        raise InputError("--passage needs LOW below HIGH")
    from swarm_flows.readers.series import read_series

    name = plain_stem(files[0])
    store = store_path(out, name + "-estimate")
    chosen = column[0] if column else None
    recording = read_series(files, column=chosen, dt=dt, time=time, track=track, layout=layout)
    _show(recording.notes)
    from swarm_flows.measurements import estimate_into

    options = {
        "lag": lag or None,
        "bins": bins,
        "range": span and list(span),
        "passage": passage and [["-inf", passage[0]], [passage[1], "inf"]],
        "period": period,
        "missing": missing or None,
    }
    estimate_into(store, name, recording, options)
    _conclude(store, report)


@app.command()
def embed(
    file: Annotated[Path, Argument(help="A table, .npy file or Zarr store: one point a row.")],
    sigma: Annotated[float | None, Option(help="The kernel's width. [default: automatic]")] = None,
    components: Annotated[int, Option(help="Coordinates to find.")] = 10,
    cluster: Cluster = "local",
    out: Out = None,
    column: Annotated[
        list[str] | None, Option(metavar="NAME_OR_INDEX", help="A feature. Repeatable.")
    ] = None,
    alpha: Annotated[float, Option(help="Density normalisation, from 0 to 1.")] = 0.0,
    diffusion_time: Annotated[float, Option(help="Scale by eigenvalues to this power.")] = 0,
    method: Annotated[Literal["auto", "exact", "low_rank"], Option(help="The solver.")] = "auto",
    tolerance: Annotated[float | None, Option(help="The largest residual.")] = None,
    report: Report = True,
) -> None:
    """Find the diffusion map of a set of points."""
    from swarm_core.diffusion_map.settings import MapSettings
    from swarm_flows.clusters.profiles import load_profile

    settings = MapSettings(components, sigma, alpha, diffusion_time, method, tolerance)
    profile, store = load_profile(cluster), store_path(out, plain_stem(file) + "-map")
    from swarm_flows.embedding import embed_points

    with _working() as progress:
        embed_points(file, column or None, settings, store, profile, progress)
    _conclude(store, report)


def _conclude(store: Path, report: bool) -> None:
    from swarm_flows.store.root import read_root
    from swarm_flows.summary import summary_lines

    _show([*summary_lines(read_root(store)["summary"]), "", f"Store   {store}"])
    if report:
        from swarm_flows.report import ensure_report

        print(f"Report  {ensure_report(store)}")


@contextmanager
def _working() -> Iterator["Progress"]:
    from swarm_flows.progress import shown_progress

    try:
        with shown_progress() as progress:
            yield progress
    except KeyboardInterrupt as stop:
        print("Stopped. Run the same command again to resume.", file=sys.stderr)
        raise typer.Exit(128 + getattr(stop, "signal_number", signal.SIGINT)) from None


def _show(lines: Iterable[str]) -> None:
    print(printable("\n".join(lines)), flush=True)


def main() -> None:
    # The libraries make a million lasting objects, which the collector would search again and
    # again while they load, and once more at exit.
    gc.set_threshold(200_000, 20, 100)
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every locale can write µ or ±
        sys.stdout.reconfigure(errors="backslashreplace")
    faulthandler.enable(all_threads=False)  # a model's trial runs in this process
    try:
        app(prog_name="swarm-flows")
    except (SwarmError, OSError, MemoryError) as error:
        sys.exit(f"error: {printable(str(error)) or 'out of memory'}")
    finally:
        gc.freeze()
