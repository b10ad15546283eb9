"""Numerics for the slow dynamics of collective motion: arrays in, arrays or Datasets out."""

from swarm_core.lazy import lazy_names

__all__, __getattr__, __dir__ = lazy_names(
    __name__,
    {
        "CoarseSDE": "dynamics.sde",
        "DiffusionMap": "diffusion_map",
        "DoubleWell": "models.double_well.model",
        "GroupRule": "models.groups.rule",
        "InformedLeaders": "models.informed_leaders.model",
        "InputError": "errors",
        "ObjectModel": "models.objects.model",
        "StickSlip": "models.stick_slip.model",
        "SwarmError": "errors",
        "TwoChoice": "models.two_choice.model",
        "analyse": "analysis",
        "estimate": "estimation",
        "simulate": "sampling.simulation",
    },
)
