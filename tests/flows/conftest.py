import shutil

import pytest

from commands import SMALL, swarm_flows


@pytest.fixture(scope="session")
def _finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    (folder / "small.toml").write_text(SMALL)
    (folder / "two.toml").write_text('kind = "local"\nworkers = 2\n')
    swarm_flows("run", "small.toml", "--cluster", "two.toml", "--no-report", cwd=folder)
    return folder


@pytest.fixture
def finished(_finished, tmp_path):
    """A folder with small.toml and the small.zarr of an unbroken run on two workers."""
    return shutil.copytree(_finished, tmp_path / "a folder")
