"""How the diffusion map's kernel grows with its width."""

from swarm_flows.report.results import Results
from swarm_flows.report.sheet import ROW, WIDTH, Sheet
from swarm_flows.report.style import VERMILION, curve, label
from swarm_flows.report.ticks import logarithmic

PANELS = {
    "scan_mean_kernel": ("mean kernel entry", "Mean entry of the kernel against its width σ."),
    "scan_dimension": (
        "logarithmic slope",
        "Its slope on logarithmic axes. Where that is level it is the dimension of the points, "
        "and σ is neither too small to link them nor so large that it blurs them.",
    ),
}


def plate(results: Results) -> Sheet | None:
    fitted = results.map
    if not fitted:
        return None
    sheet, sigmas = Sheet("Choice of σ", WIDTH, ROW), fitted["scan_sigma"]
    used = fitted.attrs["sigma"]
    for (name, (y, about)), cell in zip(PANELS.items(), sheet.whole.split(2, 2), strict=True):
        axes = sheet.panel(cell, label("σ", sigmas), y, about)
        curve(axes, sigmas.values, fitted[name].values)
        axes.axvline(used, color=VERMILION, linestyle="--", linewidth=0.9)
        logarithmic(axes, "x")
        if name == "scan_mean_kernel":
            logarithmic(axes, "y")
    sheet.say(f"The dashed line is the σ used, {used:.3g} ({fitted.attrs['sigma_choice']}).")
    return sheet
