"""The coarse result from recorded series, through the same reducers as bursts."""

from swarm_core.series.estimation import estimate

__all__ = ["estimate"]
