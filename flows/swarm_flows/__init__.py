"""Run studies on Dask, keep their results in Zarr, and report them."""

from swarm_core.lazy import lazy_names

__all__, __getattr__, __dir__ = lazy_names(
    __name__, {"embed": "embedding", "load_map": "embedding", "run": "pipeline"}
)
