"""Which changes to a study add to its store, and which would discard what it holds."""

import itertools
import json
import math
from collections.abc import Mapping
from typing import Any

from swarm_flows.config import flatten

Settings = Mapping[str, Any]
EFFORT = ("coarse.steps", "coarse.bursts", "coarse.populations", "coarse.precision")
ADDED_TABLES = ("reference", "diffusion_map")


def difference(stored: Settings, config: Settings) -> str | None:
    """The first setting that differs, as the end of "it was made with"."""
    then, now = flatten(stored), flatten(config)
    for key in then | now:
        if then.get(key) != now.get(key):
            was = json.dumps(then[key]) if key in then else "not set"
            return f"{key} {was}, " + (
                f"not {json.dumps(now[key])}" if key in now else "now left out"
            )
    return None


def discarding_change(root: Settings, config: Settings) -> str | None:
    """As `difference`, but for a run, which may grow. One that is unfinished may shrink too."""
    stored = root["config"]
    swept = {*stored.get("sweep", ()), *config.get("sweep", ())}
    # A table is free to change until it has given a result, or if it makes the variable.
    kept = {*root.get("finished_tables", ()), stored["coarse"].get("variable")}
    added = [table for table in ADDED_TABLES if table not in kept]
    unswept = not kept.isdisjoint(ADDED_TABLES)  # these use [model] as it stands
    free = {*EFFORT, "coarse.budget", *(() if unswept else swept)}

    def fixed(settings: Settings) -> Settings:
        tables = {key: by for key, by in settings.items() if key not in ("sweep", *added)}
        return {key: by for key, by in flatten(tables).items() if key not in free}

    if found := difference(fixed(stored), fixed(config)):
        return found
    if lost := sorted(_points(stored, swept) - _points(config, swept)):
        return f"{lost[0]}, which would be dropped"
    if not root["complete"]:
        return None
    defaults = {"coarse.precision": math.inf} | root.get("chosen", {})
    then, now = (defaults | flatten(by) for by in (stored, config))
    for key in EFFORT:
        was, is_ = then.get(key, 0), now.get(key, math.inf)
        if is_ > was if key == "coarse.precision" else is_ < was:
            return f"{key} {was}, and less effort would discard results"
    return None


def _points(config: Settings, swept: set[str]) -> set[str]:
    sweep, single = config.get("sweep", {}), flatten({"model": config["model"]})
    values = [
        [f"{key} {json.dumps(value)}" for value in sweep.get(key, [single.get(key)])]
        for key in sorted(swept)
    ]
    return set(map(" and ".join, itertools.product(*values)))
