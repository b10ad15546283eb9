"""The best drift and diffusion at each point of a sweep."""

from swarm_flows.report.figures.drift_diffusion import NAMES, without_vague_bins
from swarm_flows.report.results import Results
from swarm_flows.report.sheet import Sheet
from swarm_flows.report.sweeps import profiles


def plate(results: Results) -> Sheet | None:
    if results.earlier:
        about = "Each point has its own lags, which its details in the table of verdicts give."
    elif results.sweep.sizes.get("lag") == 1:
        about = "The plain estimates at the only lag, with any noise or fast vibration left in."
    else:
        about = (
            "Each point's equation is fitted to the lags that its details in the table of verdicts "
            "give. The first lag is shared, unless the point's verdict says otherwise."
        )
    sweep, omitted = without_vague_bins(results.sweep)
    return profiles(sweep, "Drift and diffusion across the sweep", about + omitted, NAMES)
