"""Stores of format 1 stay readable, and are never written to.

`format_1.tar.xz` holds four stores with their inputs. Commit 6d65c64 made them, with `--no-report`:

    swarm-flows run run.toml
    swarm-flows run sweep.toml
    swarm-flows estimate x.csv --dt 0.5 --bins 10 --out estimate.zarr
    swarm-flows embed points.csv --sigma 0.5 --components 3 --out embed.zarr

Each `.run/lock` was then emptied, as it names a host, and the folder was packed by

    tar --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 -c *.zarr *.toml *.csv | xz -9e
"""

import html
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from commands import swarm_flows
from swarm_flows import load_map
from swarm_flows.report import write_report
from swarm_flows.store.root import read_root

GROUPS = {
    "run": "bursts coarse diffusion_map direct_runs map_states populations reference",
    "sweep": "bursts coarse populations",
    "estimate": "coarse",
    "embed": "diffusion_map",
}
FIGURES = {
    "run": "trajectories coordinates free_energy drift_diffusion lags diffusion_map sigma",
    "sweep": "sweep_free_energy sweep_times sweep_drift_diffusion",
    "estimate": "free_energy drift_diffusion lags",
    "embed": "diffusion_map sigma",
}
WORDS = {
    "run": ["where it comes closest", "relaxation is divided out"],
    "sweep": ["Each point has its own lags", "Dotted curves", "Relaxation time, between the lags"],
    "estimate": ["The drift, between lags of 1 and 2 frames", "between lags of 4 and 10 frames"],
    "embed": ["Diffusion map: solved"],
}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_1")
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    before = contents(folder)
    yield folder
    assert contents(folder) == before


@pytest.mark.parametrize("name", GROUPS)
def test_xarray_and_inspect_read_all_of_it(folder, name):
    with xr.open_datatree(folder / f"{name}.zarr", engine="zarr") as tree:
        assert sorted(tree.load().children) == GROUPS[name].split()
        assert tree.attrs["format_version"] == 1
    shown = swarm_flows("inspect", f"{name}.zarr", cwd=folder).stdout
    assert f"{name}.zarr is complete" in shown
    for section in tree.attrs["summary"]:
        assert all(line in shown for line in (section["title"], *section["verdict"]))


@pytest.mark.parametrize("name", GROUPS)
def test_the_report_describes_the_method_that_made_it(folder, name, tmp_path):
    store = folder / f"{name}.zarr"
    page = html.unescape(write_report(store, tmp_path).read_text(encoding="utf-8"))
    assert re.findall(r'<figure id="(\w+)"', page) == FIGURES[name].split()
    assert ("this release would compute it differently" in page) == (name != "embed")
    for words in (*WORDS[name], *read_root(store)["summary"][0]["verdict"]):
        assert words in page
    assert not re.search("fitted to|fitted equation|the fit's|<th>check</th>", page)


@pytest.mark.parametrize("name", ["run", "embed"])
def test_its_map_places_its_own_points(folder, name):
    stored = xr.load_dataset(folder / f"{name}.zarr", group="diffusion_map", engine="zarr")
    placed = load_map(folder / f"{name}.zarr").transform(stored.features.values)
    np.testing.assert_allclose(placed, stored.embedding.values, atol=1e-4)


@pytest.mark.parametrize(
    "command",
    ["run run.toml", "run sweep.toml", "estimate x.csv --dt 0.5 --bins 10 --out estimate.zarr"],
)
def test_the_command_that_made_it_leaves_it_untouched(folder, command):
    before = contents(folder)
    said = swarm_flows(*command.split(), cwd=folder, check=False).stderr
    assert "earlier release" in said and "choose a new --out" in said
    assert contents(folder) == before


def test_a_copy_that_lacks_its_checksums_is_not_called_complete(folder, tmp_path):
    store = shutil.copytree(folder / "run.zarr", tmp_path / "run.zarr")
    (store / ".run/receipts/gather").unlink()
    assert "is unchecked" in swarm_flows("inspect", store, cwd=tmp_path).stdout
    shutil.rmtree(store / ".run")
    assert "is unchecked" in swarm_flows("inspect", store, cwd=tmp_path).stdout
    assert write_report(store).exists()
