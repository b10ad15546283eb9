"""Numerics for the slow dynamics of collective motion: arrays in, arrays or Datasets out."""

from importlib import import_module
from typing import Any

# Imported on first use: numba, xarray and scikit-learn take seconds to load.
_HOMES = {
    "DiffusionMap": "diffusion_map",
    "DoubleWell": "models.double_well",
    "InformedLeaders": "models.informed_leaders",
    "InputError": "errors",
    "StickSlip": "models.stick_slip",
    "SwarmError": "errors",
    "TwoChoice": "models.two_choice",
    "estimate": "series",
    "simulate": "simulation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
