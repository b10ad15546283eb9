"""Mark a store as whole."""

import shutil
from pathlib import Path
from typing import Any

from swarm_flows.store.groups import open_store, publish
from swarm_flows.store.manifest import write_manifest
from swarm_flows.store.receipts import BOOKS, DRAFT_PREFIX, Receipts
from swarm_flows.store.root import update_root
from swarm_flows.store.status import read_progress, write_progress
from swarm_flows.summary import summarise


def finish(store: Path, keys: list[str], **attributes: Any) -> None:
    """Publish what the tasks with these `keys` wrote.

    Until now a reader found no groups in it, so that nobody took a part for the whole.
    """
    receipts, checksums = Receipts(store), dict[str, int]()
    for key in keys:
        checksums |= receipts.awaited(key)["files"]
    # Left by killed tasks.
    for draft in (store / BOOKS).glob(f"{DRAFT_PREFIX}*"):
        shutil.rmtree(draft, ignore_errors=True)
    for draft in (store / BOOKS).rglob(".*.partial"):
        draft.unlink(missing_ok=True)
    write_manifest(store, checksums)
    publish(store)
    with open_store(store) as tree:
        summary = summarise(tree)
    totals = {stage: count["total"] for stage, count in read_progress(store).items()}
    stages = {"stages": {name: total for name, total in totals.items() if total}} if totals else {}
    update_root(store, complete=True, summary=summary, **stages, **attributes)
    write_progress(store, None)
