"""The checksums of a complete store's files, which lie in the open so that every copy has them."""

import json
from collections.abc import Mapping
from pathlib import Path

from swarm_flows.store.files import checksum, write_atomically

MANIFEST = "checksums.json"


def write_manifest(store: Path, checksums: Mapping[str, int]) -> None:
    write_atomically(store / MANIFEST, json.dumps(checksums, indent=0, sort_keys=True).encode())


def damaged_files(store: Path) -> list[str]:
    try:
        checksums = dict(json.loads((store / MANIFEST).read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        return [MANIFEST]
    return [name for name, expected in checksums.items() if checksum(store / name) != expected]
