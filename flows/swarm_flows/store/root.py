"""The root of a store: what it was made from, whether it is whole, and who may write to it."""

import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from swarm_core.errors import InputError
from swarm_flows.store.extending import difference, discarding_change
from swarm_flows.store.files import write_atomically
from swarm_flows.store.lock import locked
from swarm_flows.store.manifest import damaged_files
from swarm_flows.store.receipts import BOOKS, Receipts

FORMAT_VERSION = 2
LIBRARIES = ("swarm-flows", "dask", "distributed", "numba", "numpy", "scipy", "xarray", "zarr")
NO_GROUPS = {"kind": "inline", "must_understand": False, "metadata": {}}


def read_root(store: Path) -> dict[str, Any]:
    """The root's attributes, read without loading Zarr."""
    try:
        attributes: dict[str, Any] = json.loads((store / "zarr.json").read_bytes())["attributes"]
        found, _ = attributes["format_version"], attributes["store_id"]
    except (FileNotFoundError, NotADirectoryError, KeyError, TypeError, ValueError):
        problem = "is not a swarm-flows store" if store.exists() else "does not exist"
        raise InputError(f"{store} {problem}") from None
    if found not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{store} has format version {found}; upgrade swarm-flows to read it")
    return attributes


def update_root(store: Path, **changes: Any) -> None:
    document = json.loads((store / "zarr.json").read_bytes())
    document["attributes"] |= changes
    if not document["attributes"]["complete"]:
        document["consolidated_metadata"] = NO_GROUPS
    write_atomically(store / "zarr.json", json.dumps(document, indent=2).encode())


def check_reusable(store: Path, identity: Mapping[str, Any]) -> bool:
    """Whether there is a store to resume. Refuses anything else that is in the way.

    `identity` holds the `kind`, the `config`, and a digest of the user's model or data.
    """
    if not store.exists() or (store.is_dir() and {e.name for e in store.iterdir()} <= {BOOKS}):
        return False
    try:
        stored = read_root(store)
    except InputError as error:
        raise InputError(f"{error}, and is left as it is; choose another --out") from None
    way_out = "choose another --out, or delete the store to start afresh"
    if stored["kind"] != identity["kind"]:
        raise InputError(f"{store} holds the result of `{stored['kind']}`; {way_out}")
    if stored["format_version"] < FORMAT_VERSION and stored["kind"] != "embed":
        raise InputError(
            f"{store} was made by the method of an earlier release, and is left as it is; "
            "choose a new --out"
        )
    if stored["kind"] == "run":
        change = discarding_change(stored, identity["config"])
    else:
        change = difference(stored["config"], identity["config"])
    if change:
        raise InputError(f"{store} was made with {change}; undo that, {way_out}")
    if stored["digest"] != identity["digest"]:
        changed = (
            "the model's file, or one that it imports, was edited"
            if stored["kind"] == "run"
            else "the data changed"
        )
        raise InputError(f"{changed} since {store} was made; undo that, {way_out}")
    return True


def is_finished(store: Path, identity: Mapping[str, Any]) -> bool:
    """Whether the store holds just this result, whole, so that nothing need be written."""
    if not check_reusable(store, identity) or not (root := read_root(store))["complete"]:
        return False
    # As text, since the order of a sweep's parameters is that of the result's dimensions.
    same = json.dumps(root["config"].get("sweep")) == json.dumps(identity["config"].get("sweep"))
    if not same or difference(root["config"], identity["config"]):
        return False
    if root["format_version"] == 1:
        return all(map(Receipts(store).done, Receipts(store).signed()))
    return not damaged_files(store)


@contextmanager
def writing(store: Path, identity: Mapping[str, Any], **attributes: Any) -> Iterator[None]:
    """Create or resume a store, as its only driver. It is not `complete` until told so."""
    check_reusable(store, identity)
    Receipts(store).folder.mkdir(parents=True, exist_ok=True)
    with locked(store):
        if not check_reusable(store, identity):
            attributes |= {
                "format_version": FORMAT_VERSION,
                "store_id": uuid.uuid4().hex,
                "complete": False,
                "versions": {library: version(library) for library in LIBRARIES},
                **identity,
            }
            document = {
                "zarr_format": 3,
                "node_type": "group",
                "attributes": attributes,
                "consolidated_metadata": NO_GROUPS,
            }
            write_atomically(store / BOOKS / "root", json.dumps(document, indent=2).encode())
            (store / BOOKS / "root").replace(store / "zarr.json")
        yield
