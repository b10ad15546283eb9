"""The built-in models. Only their addresses live here, so that listing them imports nothing."""

BUILT_IN = {
    "stick_slip": "swarm_core.models.stick_slip.model:StickSlip",
    "two_choice": "swarm_core.models.two_choice.model:TwoChoice",
    "double_well": "swarm_core.models.double_well.model:DoubleWell",
    "informed_leaders": "swarm_core.models.informed_leaders:InformedLeaders",
    "vicsek": "swarm_core.models.vicsek:Vicsek",
    "locusts": "swarm_core.models.locusts:Locusts",
    "zonal": "swarm_core.models.zonal:Zonal",
    "kolpas": "swarm_core.models.kolpas:Kolpas",
}
