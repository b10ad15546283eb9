"""The alias that annotates every NumPy array, and named arrays within one another."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


def nested(**sections: Mapping[str, Array]) -> dict[str, Array]:
    """As one flat mapping, which is what a file can hold."""
    return {f"{title}/{name}": by for title, part in sections.items() for name, by in part.items()}


def section(arrays: Mapping[str, Array], title: str) -> dict[str, Array]:
    """One of the `nested` mappings."""
    prefix = f"{title}/"
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
