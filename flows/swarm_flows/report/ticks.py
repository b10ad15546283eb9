"""Few ticks, with labels that need neither mathtext nor a factor in the corner."""

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedFormatter, FixedLocator, LogLocator, MaxNLocator, NullLocator

RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def linear(axis: Axis, ticks: int, integer: bool = False) -> None:
    axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=integer, min_n_ticks=3))


def logarithmic(axes: Axes, which: str) -> None:
    """Call it once the data are drawn. An axis that spans little stays linear."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_minpos(), axis.get_data_interval()[1]
    if high < 6 * low:
        return
    axes.set(**{f"{which}scale": "log"})
    subs = (1, 2, 5) if high < 100 * low else (1,)
    axis.set_major_locator(LogLocator(subs=subs, numticks=7))
    axis.set_minor_locator(NullLocator())


def settle(axis: Axis) -> list[str]:
    """Fix the ticks that are in view, so that drawing need not find them. Returns their labels."""
    locator = axis.get_major_locator()
    if isinstance(locator, FixedLocator | NullLocator):
        return []
    low, high = axis.get_view_interval()
    values = [value for value in locator() if low <= value <= high]
    if axis.get_scale() == "log":
        plain = low > 1e-4 and high < 1e5
    else:
        plain = 5e-4 < max(abs(low), abs(high)) < 1e6
        values = [value if abs(value) > 1e-9 * (high - low) else 0 for value in values]
    texts = (f"{value:.10g}" if plain or not value else _power(value) for value in values)
    labels = [text.replace("-", "−") for text in texts]
    axis.set_major_locator(FixedLocator(values))
    axis.set_major_formatter(FixedFormatter(labels))
    return labels


def _power(value: float) -> str:
    digits, exponent = f"{value:.9e}".split("e")
    factor = {1.0: "", -1.0: "-"}.get(float(digits), f"{float(digits):.9g}×")
    return f"{factor}10{str(int(exponent)).translate(RAISED)}"
