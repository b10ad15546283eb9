"""Numerics for the slow dynamics of collective motion: arrays in, arrays or Datasets out."""

from swarm_core.lazy import lazy_names

__all__, __getattr__, __dir__ = lazy_names(
    __name__,
    {
        "DiffusionMap": "diffusion_map",
        "DoubleWell": "models.double_well",
        "InformedLeaders": "models.informed_leaders",
        "InputError": "errors",
        "StickSlip": "models.stick_slip",
        "SwarmError": "errors",
        "TwoChoice": "models.two_choice",
        "estimate": "series",
        "simulate": "simulation",
    },
)
