"""How far a store is, and its headline results, read without loading Zarr."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from swarm_core.errors import InputError
from swarm_flows.store.lock import holder
from swarm_flows.store.receipts import Receipts, count_by_stage
from swarm_flows.store.root import FORMAT_VERSION, read_root
from swarm_flows.summary import summary_lines


def status(store: Path) -> dict[str, Any]:
    root, receipts = read_root(store), Receipts(store)
    driver = holder(store)
    signed = receipts.signed()
    damaged = [key for key in signed if not receipts.done(key)]
    done = count_by_stage(set(signed) - set(damaged))
    complete = root["complete"] and not damaged
    state = "running" if driver else "damaged" if damaged else "complete" if complete else "partial"
    return {
        "store": str(store),
        "state": state,
        "complete": complete,
        "driver": driver,
        "damaged": damaged,
        "stages": {
            stage: {"done": total if complete else done[stage], "total": total}
            for stage, total in root.get("stages", {}).items()
        },
        **{key: root[key] for key in ("kind", "format_version", "config", "versions")},
        "summary": root["summary"] if complete else None,
    }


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
        "damaged": f" ({', '.join(found['damaged'][:5])}); run the same command again to mend it",
    }
    yield f"{found['store']} is {found['state']}{remarks.get(found['state'], '')}"
    for stage, count in found["stages"].items():
        tasks = f"{count['done']} of {count['total']} tasks" if count["total"] else "not started"
        yield f"  {stage:<14}{tasks}"
    if found["format_version"] < FORMAT_VERSION and found["kind"] != "embed":
        yield "An earlier release made it, by a method that can be wrong; compute it again."
    yield from summary_lines(found["summary"] or [])
