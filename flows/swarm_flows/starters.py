"""Write a commented config, profile or model for the user to edit."""

from pathlib import Path

from swarm_core.errors import InputError
from swarm_flows.bundled import bundled, bundled_names
from swarm_flows.settings import unknown


def starters() -> dict[str, list[Path]]:
    found = {
        name: [bundled(folder) / f"{name}.toml"]
        for folder in ("configs", "cluster")
        for name in bundled_names(folder)
    }
    return found | {"model": sorted((bundled("configs") / "model").glob("my_model.*"))}


def write_starter(name: str) -> list[Path]:
    """Into the working folder."""
    known = starters()
    if name not in known:
        raise InputError(unknown("name", name, known))
    for source in known[name]:
        if Path(source.name).exists():
            raise InputError(f"{source.name} is already there, and is left as it is")
    for source in known[name]:
        Path(source.name).write_bytes(source.read_bytes())
    return [Path(source.name) for source in known[name]]
