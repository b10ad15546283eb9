"""The time between samples, from a clock and from what the user says."""

from collections.abc import Mapping
from dataclasses import dataclass

from swarm_core.errors import InputError
from swarm_core.recordings.clock import Clock

SAME_DT = 0.01  # relative difference within which two intervals agree


@dataclass(frozen=True)
class Interval:
    """The time between samples, and where it was found."""

    value: float
    units: str
    source: str
    error: float = 0.0

    def agrees(self, value: float, error: float = 0.0) -> bool:
        """Whether `value`, which is known to within `error`, is the same interval."""
        return abs(self.value - value) <= SAME_DT * self.value + self.error + error

    def __str__(self) -> str:
        return f"{self.value:g}" + ("" if self.units == "time" else f" {self.units}")


def interval_of(
    clock: Clock | None, stamps: str, units: str, dt: float | None, option: str
) -> Interval:
    """The interval of a `clock` that was read from `stamps`, such as "column 't'", in `units`.

    `dt` is the user's time of one frame, and `option` is how the user spells it.
    """
    if clock and clock.role == "time":
        found = Interval(clock.step, units, f"from {stamps}", clock.error)
        if dt is None:
            return found
        if found.agrees(dt):
            return Interval(dt, units, f"from {option}, in line with {stamps}")
        raise InputError(
            f"{option} is {dt:g} but {stamps} steps by {found}; drop {option}, or name it "
            "'frame' if it counts frames"
        )
    stride = clock.step if clock and clock.role == "frame" else 1.0
    source = f"as nothing tells the time (give {option})" if dt is None else f"from {option}"
    if stride != 1 and dt is not None:
        source += f" times the {stride:g} frames between samples"
    source += f"; gaps from {stamps}" if clock else "; samples are taken as consecutive"
    return Interval(stride * (dt or 1), "frames" if dt is None else "time", source)


def common_interval(intervals: Mapping[str, Interval], option: str) -> Interval:
    """The one interval of several named inputs. `option` is how the user spells dt."""
    name = min(intervals, key=lambda n: intervals[n].units == "time")  # one with units, if any
    best = intervals[name]
    for other_name, other in intervals.items():
        if (best.units == "frames") != (other.units == "frames"):
            raise InputError(f"only one of {name} and {other_name} tells the time; give {option}")
        same_units = other.units in ("time", best.units)
        if not (same_units and best.agrees(other.value, other.error)):
            raise InputError(
                f"dt is {best} in {name} but {other} in {other_name}; analyse them separately"
            )
    return best
