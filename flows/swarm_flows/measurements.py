"""Estimate the coarse dynamics of recorded files, into a store."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from swarm_core.estimation import estimate
from swarm_core.recordings.recording import Recording
from swarm_flows.store.finishing import finish
from swarm_flows.store.groups import write_group
from swarm_flows.store.receipts import Receipts
from swarm_flows.store.root import is_finished, update_root, writing


def estimate_into(store: Path, name: str, recording: Recording, options: dict[str, Any]) -> None:
    """`options` are the keywords of `swarm_core.estimate`, as plain JSON."""
    digest = hashlib.sha256()
    for track in recording.tracks:
        digest.update(np.ascontiguousarray(track).data)
        digest.update(b"end of track")
    config = {"column": recording.name, "dt": recording.dt}
    config |= {key: value for key, value in options.items() if value is not None}
    identity = {"kind": "estimate", "config": config, "digest": digest.hexdigest()[:16]}
    if is_finished(store, identity):
        return
    coarse = estimate(recording, **options)
    if options.get("passage"):
        coarse.attrs["passage"] = options["passage"]
    with writing(store, identity, name=name, stages={"estimate": 1}, notes=recording.notes):
        update_root(store, complete=False)
        Receipts(store).sign("estimate", write_group(store, "coarse", coarse))
        finish(store, ["estimate"])
