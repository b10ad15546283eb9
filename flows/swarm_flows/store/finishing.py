"""Mark a store as whole."""

from pathlib import Path

from swarm_flows.store.groups import open_store, publish
from swarm_flows.store.root import read_root, update_root
from swarm_flows.summary import summarise


def finish(store: Path) -> None:
    """Until now a reader found no groups in it, so that nobody took a part for the whole."""
    root = read_root(store)
    if root["complete"]:
        return
    publish(store)
    with open_store(store) as tree:
        summary = summarise(tree)
    stages = {stage: total for stage, total in root.get("stages", {}).items() if total}
    update_root(store, complete=True, summary=summary, stages=stages)
