"""Numerics for the slow dynamics of collective motion: arrays in, arrays or Datasets out."""

from swarm_core.lazy import lazy_names

__all__, __getattr__, __dir__ = lazy_names(
    __name__,
    {
        "AgentRule": "models.rules.rule",
        "CoarseSDE": "dynamics.sde",
        "DiffusionMap": "diffusion_map",
        "DoubleWell": "models.double_well.model",
        "GroupRule": "models.groups.rule",
        "InformedLeaders": "models.informed_leaders",
        "InputError": "errors",
        "Kolpas": "models.kolpas",
        "Locusts": "models.locusts",
        "ObjectModel": "models.objects.model",
        "StickSlip": "models.stick_slip.model",
        "SwarmError": "errors",
        "TwoChoice": "models.two_choice.model",
        "Vicsek": "models.vicsek",
        "Zonal": "models.zonal",
        "analyse": "analysis",
        "estimate": "estimation",
        "simulate": "sampling.simulation",
    },
)
