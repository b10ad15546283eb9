"""Where a store, its report and its logs go."""

from pathlib import Path

from swarm_core.errors import InputError


def store_path(out: str | Path | None, name: str) -> Path:
    if "://" in str(out):
        raise InputError(f"{out}: a store must be a folder, on a file system that workers share")
    return Path(out).expanduser() if out else Path(f"{name}.zarr")


def logs_folder(store: Path) -> Path:
    return beside(store, "logs")


def beside(store: Path, ending: str) -> Path:
    if store.name in ("", ".."):
        store = store.resolve()
    return store.with_name(f"{store.name.removesuffix('.zarr')}-{ending}")
