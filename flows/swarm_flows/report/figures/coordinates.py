"""The position and the coarse variables along one trajectory (the paper's Fig. 3)."""

import math
from itertools import cycle

from matplotlib.artist import Artist

from swarm_flows.report.results import Results, known, observed
from swarm_flows.report.sheet import BOTTOM, WIDTH, Sheet
from swarm_flows.report.stretches import shade_fast, stretches_text
from swarm_flows.report.style import DISTINCT, INK, label

HEIGHT = 1.25


def plate(results: Results) -> Sheet | None:
    reference = results.reference
    if "step" not in reference.dims:
        return None
    position, variable, observables = (
        reference.attrs[name] for name in ("position", "variable", "observables")
    )
    names = position, variable if variable in observables else observables[0]
    wanted = {observed(name): name for name in names} | {"machine": "Φ(2)"}
    shown = [name for name in wanted if known(reference, name)]
    if not shown:
        return None
    # Where there is a position, the figure of trajectories compares the cases.
    cases = [reference.attrs["main_case"]] if position else reference["case"].values.tolist()

    height = HEIGHT * len(shown) + BOTTOM + 0.1
    sheet = Sheet("Coordinates along a trajectory", WIDTH, height, lettered=len(shown) > 1)
    if reference.sizes["case"] > 1 and len(cases) == 1:
        sheet.say(f"Direct simulation at {reference.attrs['main_case']}.")
    for name, cell in zip(shown, sheet.whole.less(bottom=BOTTOM).split(len(shown), 1), strict=True):
        series, last = reference[name], name == shown[-1]
        about = f"The {series.attrs['long_name']}."
        if name == "machine":
            about = (
                f"The {series.attrs['long_name']} (the MACHINE coordinate), by Nyström extension."
            )
        axes = sheet.panel(
            cell.less(bottom=-BOTTOM * last),
            "time step" * last,
            label(wanted[name], series),
            about,
            key_rows=math.ceil(len(cases) / 5),
        )
        key: dict[str, Artist] = {}
        for case, colour in zip(cases, cycle(DISTINCT) if cases[1:] else [INK], strict=False):
            if "case" in series.dims or case == reference.attrs["main_case"]:
                values = series.sel(case=case) if "case" in series.dims else series
                key[case] = axes.plot(series["step"], values, color=colour, linewidth=0.5)[0]
        key = shade_fast(axes, reference) or (key if cases[1:] else {})
        if key and name == shown[0]:
            sheet.key_above(axes, key, columns=5)
        axes.margins(x=0)
    if "fast" in reference:
        sheet.say(stretches_text(reference))
    return sheet
