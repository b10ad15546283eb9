"""How far a store is, and its headline results, read without loading Zarr."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from swarm_core.errors import InputError
from swarm_flows.store.files import write_atomically
from swarm_flows.store.lock import holder
from swarm_flows.store.manifest import damaged_files
from swarm_flows.store.receipts import BOOKS, Receipts, count_by_stage
from swarm_flows.store.root import FORMAT_VERSION, read_root
from swarm_flows.summary import summary_lines

Counts = dict[str, dict[str, Any]]  # for each stage, the tasks that are `done`, and their `total`
PROGRESS = f"{BOOKS}/progress.json"


def status(store: Path) -> dict[str, Any]:
    root, receipts = read_root(store), Receipts(store)
    driver, totals, progress = holder(store), root.get("stages", {}), read_progress(store)
    done, checked = count_by_stage(signed := receipts.signed()), True
    if root["format_version"] > 1:
        damaged = damaged_files(store) if root["complete"] else []
    else:  # its checksums are in its receipts alone
        damaged = [key for key in signed if not receipts.done(key)]
        checked = all(done[stage] >= (total or 0) for stage, total in totals.items())
    complete = root["complete"] and not damaged
    whole = "complete" if checked else "unchecked"
    stages = {
        stage: {"done": total if root["complete"] else done[stage], "total": total}
        for stage, total in totals.items()
    }
    return {
        "store": str(store),
        "state": "running"
        if driver
        else "damaged"
        if damaged
        else whole
        if complete
        else "partial",
        "complete": complete,
        "growing": bool(complete and progress),
        "driver": driver,
        "damaged": damaged,
        "stages": progress or stages,
        **{key: root[key] for key in ("kind", "format_version", "config", "versions")},
        "processors": root.get("processors", []),
        "summary": root["summary"] if complete else None,
    }


def read_progress(store: Path) -> Counts:
    """Of a run that is under way, or was interrupted."""
    try:
        return dict(json.loads((store / PROGRESS).read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}


def write_progress(store: Path, counts: Counts | None) -> None:
    if counts:
        write_atomically(store / PROGRESS, json.dumps(counts).encode())
    else:
        (store / PROGRESS).unlink(missing_ok=True)


def require_whole(store: Path) -> None:
    found = status(store)
    if not found["complete"]:
        raise InputError(
            f"{store} is {found['state']}: the `swarm-flows {found['kind']}` command that made it "
            "has to finish, or to be run again"
        )


def status_lines(found: dict[str, Any]) -> Iterator[str]:
    remarks = {
        "running": f" ({found['driver']})",
        "partial": "; run the same command again to resume",
        "unchecked": f": it was complete, but its checksums in {BOOKS}/ are missing",
        "damaged": f" ({', '.join(found['damaged'][:5])}); run the same command again to mend it",
    }
    yield f"{found['store']} is {found['state']}{remarks.get(found['state'], '')}"
    for stage, count in found["stages"].items():
        tasks = f"{count['done']} of {count['total']} tasks" if count["total"] else "not started"
        yield f"  {stage:<14}{tasks}"
    if found["growing"]:
        yield "Those tasks belong to a larger study. Until it has finished, these results stand."
    if len(found["processors"]) > 1:
        yield mixed_processors(found["processors"])
    if found["format_version"] < FORMAT_VERSION and found["kind"] != "embed":
        yield "An earlier release made it, by a method that can be wrong; compute it again."
    yield from summary_lines(found["summary"] or [])


def mixed_processors(names: list[str]) -> str:
    return (
        f"Processors of several types did the work ({', '.join(names)}). The results are as valid, "
        "but another run may not repeat them digit for digit."
    )
