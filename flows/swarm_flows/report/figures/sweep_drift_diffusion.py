"""The best drift and diffusion at each point of a sweep."""

from swarm_flows.report.figures.drift_diffusion import NAMES
from swarm_flows.report.results import Results
from swarm_flows.report.sheet import Sheet
from swarm_flows.report.sweeps import profiles


def plate(results: Results) -> Sheet | None:
    about = "Each point has its own lags, which its details in the table of verdicts give."
    return profiles(results.sweep, "Drift and diffusion across the sweep", about, NAMES)
