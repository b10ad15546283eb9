"""A store's headline numbers, as plain JSON and as text."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import xarray as xr

MOST_WELLS = 4  # that are listed


def summarise(tree: "xr.DataTree") -> list[dict[str, Any]]:
    """Sections, each with a `title`, `numbers` and lines of `verdict`."""
    sections = []
    if "coarse" in tree.children:
        wanted = [
            name
            for name, values in tree["coarse"].data_vars.items()
            if not {"lag", "node"} & {*values.dims}
        ]
        coarse = tree["coarse"].to_dataset()[wanted].load()
        swept = coarse.attrs.get("sweep", [])
        for values in itertools.product(*(coarse[name].values.tolist() for name in swept)):
            point = dict(zip(swept, values, strict=True))
            sections.append(_coarse(coarse.sel(point), point))
    if "reference" in tree.children:
        reference = tree["reference"].to_dataset()
        reference = reference.drop_vars(reference.attrs["observables"])
        numbers = [_number(reference, name) for name in ("q_mean", "q_std", "mean_speed")]
        unsettled = [
            "The runs leave the range or remember their start, so they give no free energy."
        ]
        sections.append(
            _section("Direct simulation", numbers, [] if reference.attrs["settled"] else unsettled)
        )
    if "diffusion_map" in tree.children:
        fitted = tree["diffusion_map"].to_dataset()
        eigenvalues = fitted["eigenvalues"].values
        notes = [fitted.attrs["note"]] if "note" in fitted.attrs else []
        numbers = [
            _plain("sigma", fitted.attrs["sigma"]),
            *(
                _plain(f"eigenvalue of Φ({k + 2})", value)
                for k, value in enumerate(eigenvalues[:4])
            ),
            _plain("largest residual", fitted["residual"].values.max()),
            _number(fitted, "rank_correlation"),
        ]
        sections.append(
            _section(f"Diffusion map of {fitted.sizes['sample']:,} points", numbers, notes)
        )
    return sections


def _coarse(coarse: "xr.Dataset", point: Mapping[str, Any]) -> dict[str, Any]:
    name = coarse.attrs["variable"]
    fitted = _lags(coarse["drift_lags"].values, "fitted to lags {:g} to {:g}")
    measured = _lags(coarse["relaxation_lags"].values, "measured between lags {:g} and {:g}")
    numbers = [
        _number(coarse, "relaxation_time", fitted if timed_by_equation(coarse) else measured)
    ]
    for k, note in enumerate(passage_texts(coarse)):
        numbers.append(_number(coarse.isel(direction=k), "passage_time", note))
    if coarse["escape_above"].notnull():
        numbers.append(_number(coarse, "escape_time", "from the model's start"))
        numbers.append(_number(coarse, "lifetime"))
        if 0 < coarse["escape_above"] < 1:
            numbers.append(_number(coarse, "escape_above"))
    else:
        numbers.append(_number(coarse, "escape_time"))
    numbers += [_number(coarse, key, fitted) for key in ("drift_slope", "mean_diffusion")]
    # That is two standard errors of its square, which is what is fitted.
    if coarse["noise"] > 4 * coarse["noise_stderr"]:
        numbers.append(_number(coarse, "noise", "taken out of drift and diffusion"))
    numbers += [*_wells(coarse), _number(coarse, "q_mean")]
    known = coarse["free_energy"].dropna("q")
    if known.size:
        span = f"{known.size} bins from {known.q.values[0]:g} to {known.q.values[-1]:g}"
        note = f"{span}, lowest at {known.idxmin().item():g}"
        numbers.append(_plain("depth of the free energy", known.max().item(), "kT", note))
    where = ", ".join(f"{key} = {value}" for key, value in point.items())
    title = f"Coarse dynamics of {name}" + (f" at {where}" if where else "")
    return _section(title, numbers, str(coarse["verdict"].item()).splitlines()) | {
        "converged": bool(coarse["converged"]),
        "good_coordinate": bool(coarse["good_coordinate"]),
    }


def _wells(coarse: "xr.Dataset") -> Iterator[dict[str, Any] | None]:
    """One well alone needs only its position."""
    count = int(coarse["well_position"].count()) if "well_position" in coarse else 0
    for k in range(min(count, MOST_WELLS)):
        well, note = coarse.isel(well=k), f"well {k + 1} of {count}" * (count > 1)
        names = ("well_position", "well_probability", "well_lifetime")
        yield from (_number(well, name, note) for name in names[: 3 if count > 1 else 1])
        for other in range(count):
            yield _number(
                well.isel(to_well=other), "barrier_height", f"well {k + 1} to {other + 1}"
            )


def _section(
    title: str, numbers: list[dict[str, Any] | None], verdict: list[str]
) -> dict[str, Any]:
    return {"title": title, "numbers": list(filter(None, numbers)), "verdict": verdict}


def _number(dataset: "xr.Dataset", name: str, note: str = "") -> dict[str, Any] | None:
    if name not in dataset or not math.isfinite(dataset[name].item()):
        return None
    variable = dataset[name]
    number = _plain(variable.attrs["long_name"], variable.item(), variable.attrs["units"], note)
    number["name"] = name
    if f"{name}_stderr" in dataset:
        number["stderr"] = dataset[f"{name}_stderr"].item()
    return number


def _plain(label: str, value: float, units: str = "1", note: str = "") -> dict[str, Any]:
    return {"label": label, "value": float(value), "units": units, "note": note}


def _lags(pair: Any, both: str) -> str:
    return both.format(*pair) if pair[0] else f"at lag {pair[1]:g}"


def timed_by_equation(coarse: "xr.Dataset") -> bool:
    """Whether the relaxation time is the fitted equation's, and not a measured one."""
    return (
        "relaxation_time_predicted" in coarse
        and coarse["relaxation_lags"].values.tolist() == coarse["drift_lags"].values.tolist()
        and math.isclose(
            coarse["relaxation_time"].item(), coarse["relaxation_time_predicted"].item()
        )
    )


def passage_texts(coarse: "xr.Dataset") -> list[str]:
    """Where each passage starts and ends, if any were asked for."""
    spans = coarse.attrs.get("passage") or []
    ranges = [_range_text(coarse.attrs["variable"], *map(float, span)) for span in spans]
    return [f"from {start} to {end}" for start, end in zip(ranges, ranges[::-1], strict=True)]


def _range_text(name: str, low: float, high: float) -> str:
    if low == -math.inf:
        return f"{name} ≤ {high:g}"
    return f"{name} ≥ {low:g}" if high == math.inf else f"{low:g} ≤ {name} ≤ {high:g}"


def number_text(number: Mapping[str, Any]) -> str:
    """To the second digit of its standard error."""
    value, error = number["value"], number.get("stderr")
    units = "" if number["units"] == "1" else f" {number['units']}"
    units = re.sub(r"(?:(?<= )1)?/\(?([\w ]+)\)?$", r" per \1", units).replace("  ", " ")
    if not error:
        return f"{value:.4g}{units}"
    size = math.floor(math.log10(max(abs(value), error)))
    power = size if abs(size) > 4 else 0
    digits = max(1 - math.floor(math.log10(error)) + power, 0)
    text = " ± ".join(f"{part / 10**power:.{digits}f}" for part in (value, error))
    return (f"({text})e{power}" if power else text) + units


def summary_lines(sections: list[dict[str, Any]]) -> Iterator[str]:
    for section in sections:
        yield ""
        yield section["title"]
        width = max((len(number["label"]) for number in section["numbers"]), default=0)
        for number in section["numbers"]:
            note = f"  ({number['note']})" if number["note"] else ""
            yield f"  {number['label']:<{width}}  {number_text(number)}{note}"
        yield from (f"  {line}" for line in section["verdict"])
