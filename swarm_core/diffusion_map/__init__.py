"""Diffusion maps on the exact Gaussian kernel, which is never held whole."""

from typing import Any

__all__ = ["DiffusionMap"]


def __getattr__(name: str) -> Any:
    if name != "DiffusionMap":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from swarm_core.diffusion_map.estimator import (
        DiffusionMap,  # scikit-learn takes a second to load
    )

    return DiffusionMap
