"""The HTML page: verdict, key numbers, figures, and how the store was made."""

import base64
import itertools
import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2
import xarray as xr

from swarm_flows.config import flatten
from swarm_flows.report.contents import Picture
from swarm_flows.report.results import known
from swarm_flows.report.style import units_text
from swarm_flows.report.sweeps import value_text
from swarm_flows.summary import number_text

TIMES = ("relaxation_time", "passage_time", "escape_time")


def render(tree: xr.DataTree, pictures: Sequence[Picture]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "number": lambda number: units_text(number_text(number)),
        "base64": lambda content: base64.b64encode(content).decode(),
    }
    root = tree.attrs
    points = _points(tree)
    template = files("swarm_flows.report").joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        root=root,
        sections=root["summary"][len(points) :],
        points=points,
        parameters=tree["coarse"].attrs["sweep"] if points else [],
        times=dict.fromkeys(heading for point in points for heading in point["times"]),
        energy="coarse" in tree.children and known(tree["coarse"].to_dataset(), "free_energy"),
        map=_map(tree),
        pictures=pictures,
        config={
            key: json.dumps(value, ensure_ascii=False)
            for key, value in flatten(root["config"]).items()
            if value is not None
        },
    )


def _points(tree: xr.DataTree) -> list[dict[str, Any]]:
    """The sections of a sweep's summary, which come first and in the order of its grid."""
    swept = tree["coarse"].attrs.get("sweep") if "coarse" in tree.children else None
    if not swept:
        return []
    coarse = tree["coarse"].to_dataset()
    grid = itertools.product(*(coarse[name].values.tolist() for name in swept))
    with_energy = coarse["free_energy"].notnull().any("q").values.ravel()
    return [
        section | {"setting": map(value_text, values), "energy": energy, "times": _times(section)}
        for values, energy, section in zip(grid, with_energy, tree.attrs["summary"], strict=False)
    ]


def _times(section: Mapping[str, Any]) -> dict[tuple[str, str, str], str]:
    """By the heading of their column."""
    times = {}
    for number in section["numbers"]:
        if number.get("name") in TIMES:
            note = number["note"] if number["name"] == "passage_time" else ""
            times[number["label"], note, number["units"]] = number_text(number | {"units": "1"})
    return times


def _map(tree: xr.DataTree) -> dict[str, Any] | None:
    if "diffusion_map" not in tree.children:
        return None
    fitted = tree["diffusion_map"].to_dataset()
    return fitted.attrs | {
        "residual": float(fitted["residual"].values.max()),
        "new": [f"Φ({k + 2})" for k, by in enumerate(fitted["harmonic"].values) if not by],
        "count": fitted.sizes["component"],
    }
