"""The attributes that every variable has."""


def described(long_name: str, units: str = "1") -> dict[str, str]:
    return {"long_name": long_name, "units": units}
