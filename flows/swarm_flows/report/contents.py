"""What a report can hold, known without loading matplotlib."""

from typing import NamedTuple

FORMATS = ("png", "pdf")

# In the page's order. Each names its files, and a module of `figures` with a function `plate`.
FIGURES = (
    "trajectories",
    "coordinates",
    "free_energy",
    "drift_diffusion",
    "predictions",
    "lags",
    "sweep_free_energy",
    "bifurcation",
    "phase_diagram",
    "sweep_times",
    "sweep_drift_diffusion",
    "diffusion_map",
    "sigma",
)


class Picture(NamedTuple):
    name: str
    title: str
    caption: str
    inches: tuple[float, float]
    files: dict[str, bytes]  # by format
