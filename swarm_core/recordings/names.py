"""What the name of a column, an index or a dimension says about it."""

import re
from typing import Literal

Role = Literal["time", "frame", "track", "index"]

_SUBJECTS = (
    "track|tracklet|trajectory|traj|particle|replica|replicate|individual|animal|fish|cell|agent"
    "|bird|ant|bee|fly|larva|worm|mouse|locust"
    "|object|subject|trial|run|session|experiment|recording|video|file"
)
_STEP: tuple[Role, str] = ("frame", "step|timestep")
# Matched against names in lower case, without units or punctuation. Earlier ones are preferred.
_ROLES: list[tuple[Role, str]] = [
    ("time", "times?"),
    ("time", "t|positiont"),
    ("time", "timestamps?|datetime|elapsed(time)?|seconds|secs?"),
    ("frame", "frames?|(frame|step)(id|idx|index|no|nr|num|number)"),
    _STEP,
    ("track", f"id|name|identity|individuals|({_SUBJECTS})(id|idx|index|no|nr|num|number|name)?"),
    ("index", "index|unnamed0"),
]
_ID_SUFFIX = re.compile(r"[\W_](?i:id)$|[a-z]I[Dd]$")  # ant_id or antID, but not centroid
_BRACKETED_UNITS = re.compile(r"(.*?)\s*[(\[（]([^()\[\]]*)[)\]）]")
_TIME_SUFFIX = re.compile(r"(t|time|timestamp)[_ /](s|sec|seconds|[mµun]s|min|h|frames?)", re.I)
# As a column, "ants" or "sample" may well be a measurement.
_TRACK_DIMENSION = re.compile(
    f"({_SUBJECTS}|id|walker|sample|chain|seed|member|reali[sz]ation|ensemble|group|swarm)s?"
    "|trajectories|flies|larvae|mice",
    re.I,
)


def split_units(heading: str) -> tuple[str, str]:
    """The name and the units in a `heading` such as "X (cm)" or "time_ms"."""
    split = _BRACKETED_UNITS.fullmatch(heading[:200]) or _TIME_SUFFIX.fullmatch(heading)
    return (split[1] or heading, split[2]) if split else (heading, "")


def rank_of(name: str) -> int | None:
    """The place of `name` among the names that have a role. Lower is preferred."""
    keys = [re.sub(r"[\W_]", "", name.casefold())]
    keys += ["id"] if _ID_SUFFIX.search(name) else []
    ranks = (i for key in keys for i, (_, names) in enumerate(_ROLES) if re.fullmatch(names, key))
    return next(ranks, None)


def role_of(name: str, units: str = "") -> Role | None:
    """The role of whatever has this `name` and these `units`, or None for a measurement."""
    if (rank := rank_of(name)) is None:
        return None
    role = _ROLES[rank][0]
    return "frame" if role == "time" and units.casefold().startswith("frame") else role


def may_be_measured(name: str) -> bool:
    """Whether this `name` for frames also serves for a measurement, as "step" does for a length."""
    rank = rank_of(name)
    return rank is not None and _ROLES[rank] == _STEP


def numbers_tracks(dimension: str) -> bool:
    """Whether an array holds one track for each index of this `dimension`."""
    return role_of(dimension) == "track" or bool(_TRACK_DIMENSION.fullmatch(dimension))
