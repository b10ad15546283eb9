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
from swarm_flows.report.checks import checks_made
from swarm_flows.report.contents import Picture
from swarm_flows.report.results import Results, known
from swarm_flows.report.style import units_text
from swarm_flows.report.sweeps import value_text
from swarm_flows.summary import number_text

TIMES = ("relaxation_time", "passage_time", "escape_time")


def render(root: Mapping[str, Any], results: Results, pictures: Sequence[Picture]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "number": lambda number: units_text(number_text(number)),
        "base64": lambda content: base64.b64encode(content).decode(),
    }
    points = _points(results.sweep, root["summary"])
    template = files("swarm_flows.report").joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        root=root,
        sections=root["summary"][len(points) :],
        points=points,
        parameters=results.sweep.attrs.get("sweep", []),
        times=dict.fromkeys(heading for point in points for heading in point["times"]),
        energy=known(results.coarse, "free_energy"),
        checks=checks_made(results.coarse),
        earlier=results.earlier,
        map=_map(results.map),
        pictures=pictures,
        config={
            key: json.dumps(value, ensure_ascii=False)
            for key, value in flatten(root["config"]).items()
            if value is not None
        },
    )


def _points(sweep: xr.Dataset, summary: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The sections of a sweep's summary, which come first and in the order of its grid."""
    if not sweep:
        return []
    swept, points = sweep.attrs["sweep"], []
    needed = sweep[[name for name in sweep if name == "free_energy" or "check" in sweep[name].dims]]
    places = itertools.product(*(range(sweep.sizes[name]) for name in swept))
    for place, section in zip(places, summary, strict=False):
        point = needed.isel(dict(zip(swept, place, strict=True)))
        points.append(
            section
            | {
                "setting": [value_text(point[name].item()) for name in swept],
                "energy": known(point, "free_energy"),
                "times": _times(section),
                "checks": checks_made(point),
            }
        )
    return points


def _times(section: Mapping[str, Any]) -> dict[tuple[str, str, str], str]:
    """By the heading of their column."""
    times = {}
    for number in section["numbers"]:
        if number.get("name") in TIMES:
            note = number["note"] if number["name"] == "passage_time" else ""
            times[number["label"], note, number["units"]] = number_text(number | {"units": "1"})
    return times


def _map(fitted: xr.Dataset) -> dict[str, Any] | None:
    if not fitted:
        return None
    return fitted.attrs | {
        "residual": float(fitted["residual"].values.max()),
        "new": [f"Φ({k + 2})" for k, by in enumerate(fitted["harmonic"].values) if not by],
        "count": fitted.sizes["component"],
    }
