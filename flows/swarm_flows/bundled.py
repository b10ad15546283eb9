"""Find the configs and profiles that ship with the package."""

from pathlib import Path
from typing import Literal

from swarm_core.errors import InputError

Folder = Literal["configs", "cluster"]


def bundled(folder: Folder) -> Path:
    package = Path(__file__).resolve().parent
    installed = package / "_bundled"
    return (installed if installed.is_dir() else package.parents[1]) / folder


def bundled_names(folder: Folder) -> list[str]:
    return sorted(path.stem for path in bundled(folder).glob("*.toml"))


def locate(name: str | Path, folder: Folder) -> Path:
    """The file at that path, or else the bundled one of that name."""
    if Path(name).is_file():
        return Path(name)
    names = bundled_names(folder)
    if str(name) in names:
        return bundled(folder) / f"{name}.toml"
    raise InputError(f"{name}: no such file, and not a bundled name ({', '.join(names)})")
