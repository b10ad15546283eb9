"""Mark a store as whole."""

import shutil
from pathlib import Path

from swarm_flows.store.groups import open_store, publish
from swarm_flows.store.receipts import BOOKS, DRAFT_PREFIX
from swarm_flows.store.root import read_root, update_root
from swarm_flows.summary import summarise


def finish(store: Path) -> None:
    """Until now a reader found no groups in it, so that nobody took a part for the whole."""
    root = read_root(store)
    if root["complete"]:
        return
    for draft in (store / BOOKS).glob(f"{DRAFT_PREFIX}*"):  # left by a killed task
        shutil.rmtree(draft, ignore_errors=True)
    publish(store)
    with open_store(store) as tree:
        summary = summarise(tree)
    stages = {stage: total for stage, total in root.get("stages", {}).items() if total}
    update_root(store, complete=True, summary=summary, stages=stages)
