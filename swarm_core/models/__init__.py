"""The built-in models. Only their addresses live here, so that listing them imports nothing."""

BUILT_IN = {
    "stick_slip": "swarm_core.models.stick_slip:StickSlip",
    "two_choice": "swarm_core.models.two_choice:TwoChoice",
    "double_well": "swarm_core.models.double_well:DoubleWell",
    "informed_leaders": "swarm_core.models.informed_leaders:InformedLeaders",
}
