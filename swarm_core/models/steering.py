"""Vectors as tuples, for rules whose agents turn at a limited rate."""

from collections.abc import Sequence
from math import cos, sin, sqrt
from typing import Any

Vector = Sequence[Any]

SHORTEST = 1e-6  # shorter vectors have no direction; unit vectors that cancel leave about 1e-7


def dot(a: Vector, b: Vector) -> Any:
    first, *rest = (p * q for p, q in zip(a, b, strict=True))
    return sum(rest, first)


def scaled(factor: Any, a: Vector) -> Vector:
    return tuple(factor * p for p in a)


def plus(a: Vector, b: Vector) -> Vector:
    return tuple(p + q for p, q in zip(a, b, strict=True))


def cross(a: Vector, b: Vector) -> Vector:
    return tuple(a[k - 2] * b[k - 1] - a[k - 1] * b[k - 2] for k in range(3))


def direction(a: Vector, otherwise: Vector) -> Vector:
    square = dot(a, a)
    return scaled(1 / sqrt(square), a) if square > SHORTEST**2 else otherwise


def tilted(heading: Vector, aside: Vector, angle: float) -> Vector:
    """Turned by that angle toward a unit vector that is perpendicular to it."""
    return plus(scaled(cos(angle), heading), scaled(sin(angle), aside))


def perpendicular(heading: Vector, rng: Any) -> Vector:
    """To the left in the plane, and a random one in space."""
    if len(heading) == 2:
        return -heading[1], heading[0]
    return direction(cross(heading, [rng.normal() for _ in heading]), (0, 0, 0))


def steered(heading: Vector, wanted: Vector, noise: float, most: float, rng: Any) -> Vector:
    """The `wanted` direction, off by a normal angle, or as near as a turn by `most` gets."""
    sideways = perpendicular(wanted, rng)
    wanted = tilted(wanted, sideways, rng.normal(0, noise))
    ahead = dot(wanted, heading)
    if ahead < cos(most):
        aside = direction(plus(wanted, scaled(-ahead, heading)), sideways)
        wanted = tilted(heading, aside, most)
    # Rounding errors in the length would otherwise feed on themselves.
    return direction(wanted, heading)
