"""Sample configurations of a group, on a line or in a plane."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.collections import PolyCollection

from swarm_flows.report.sheet import Cell, Sheet
from swarm_flows.report.style import GREY, INK, SHADE, VERMILION

ARROW = np.array([0.6, -0.4 + 0.38j, -0.4 - 0.38j])
DISC = 0.35 * np.exp(2j * np.pi * np.arange(12) / 12)


def has_agents(dataset: xr.Dataset) -> bool:
    return "agent_position" in dataset and bool(np.isfinite(dataset["agent_position"]).all())


def draw_agents(
    sheet: Sheet, cells: Sequence[Cell], names: Sequence[str], dataset: xr.Dataset
) -> None:
    """One configuration in each cell, all to one scale, and the caption's words on them."""
    position = _in_plane(dataset["agent_position"].values)
    count = position.shape[1]
    on_line = dataset.sizes.get("axis", 1) == 1
    for part in (position.real, position.imag):
        part -= (part.max(axis=1, keepdims=True) + part.min(axis=1, keepdims=True)) / 2
    inner = [cell.less(0.04, 0.16, 0.04, 0.04) for cell in cells]
    width, height = inner[0].width, inner[0].height
    size = float(np.clip(0.35 / np.sqrt(count), 0.02, 0.11))
    reach = max(np.abs(position.real).max() / width, np.abs(position.imag).max() / height)
    per_inch = 2.6 * reach or 1.0
    position /= per_inch
    if on_line:
        position += 1j * np.linspace(0.36, -0.36, count) * height

    shapes = np.broadcast_to(DISC, (*position.shape, len(DISC)))
    if "agent_heading" in dataset:
        shapes = (
            np.exp(1j * np.angle(_in_plane(dataset["agent_heading"].values)))[..., None] * ARROW
        )
    informed = np.zeros(position.shape, dtype=bool)
    if "agent_informed" in dataset:
        informed = dataset["agent_informed"].values.astype(bool)

    for k, (cell, name) in enumerate(zip(inner, names, strict=True)):
        order = np.argsort(informed[k], kind="stable")
        centre = cell.x + width / 2 + 1j * (sheet.inches[1] - cell.y - height / 2)
        box = (
            centre + (np.array([-1, 1, 1, -1]) * width + np.array([-1j, -1j, 1j, 1j]) * height) / 2
        )
        outlines = [box, *(centre + position[k, order, None] + size * shapes[k, order])]
        sheet.figure.add_artist(
            PolyCollection(
                [np.column_stack([corners.real, corners.imag]) for corners in outlines],
                facecolors=["none", *np.where(informed[k, order], VERMILION, GREY)],
                edgecolors=[SHADE] + ["none"] * count,
                linewidths=0.8,
                transform=sheet.figure.dpi_scale_trans,
            )
        )
        sheet.write(cell.x + width / 2, cell.y - 0.04, name, ha="center", color=INK)

    words = [f"Each box spans a distance of {per_inch * width:.2g}"]
    if "agent_heading" in dataset:
        words.append("triangles point where agents head")
    if informed.any():
        words.append("informed agents are orange")
    if on_line:
        words.append("the agents are on a line, and are drawn one below another")
    elif dataset.sizes["axis"] > 2:
        words.append("the first two axes are shown")
    sheet.say("; ".join(words) + ".")


def _in_plane(vectors: np.ndarray) -> np.ndarray:
    """(example, agent[, axis]) as complex numbers."""
    vectors = np.atleast_3d(vectors)[..., :2]
    return np.asarray(vectors @ np.array([1, 1j])[: vectors.shape[-1]])
