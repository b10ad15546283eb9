"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk, without the GIL, and with NumPy's rules for division."""
    decorate = numba.njit(**{"cache": True, "nogil": True, "error_model": "numpy", **options})
    return cast(Callable[[Function], Function], decorate)
