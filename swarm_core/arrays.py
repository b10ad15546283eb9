"""The alias that annotates every NumPy array."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
