"""The free energy at each point of a sweep."""

from swarm_flows.report.results import Results, introduced
from swarm_flows.report.sheet import Sheet
from swarm_flows.report.sweeps import profiles


def plate(results: Results) -> Sheet | None:
    if not results.sweep:
        return None
    about = (
        f"Free energy of {introduced(results.sweep)}, each zero at its minimum. It needs no lag."
    )
    names = {"free_energy": "free energy βΦ"}
    return profiles(results.sweep, "Free energy across the sweep", about, names)
