"""Long direct simulation, to set beside the coarse result."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from swarm_core.arrays import Array
from swarm_core.attributes import described
from swarm_core.coordinates.binning import choose_bins
from swarm_core.coordinates.partition import Partition
from swarm_core.inference.jackknife import leave_one_out, widely_seen
from swarm_core.inference.statics import anchored, energy_of
from swarm_core.inference.variables import Axes, with_stderr
from swarm_core.models.protocol import Model, Records, State, advance, take
from swarm_core.sampling.long_runs import in_pieces
from swarm_core.sampling.restriction import Restriction
from swarm_core.sampling.snapshots import configurations, frames, observed, with_observables

TRACE_FRAMES = 2_000
FIT_DEGREE, FIT_DEPTH = 8, 5.0
LEAST_RETAINED, MOST_MEMORY = 0.7, 0.3
LEAST_BARRIER = 0.2  # kT; a polynomial's own ripples stay below this


def run_directly(
    restriction: Restriction,
    position: str | None,
    replicas: int,
    at: Array,
    rng: np.random.Generator,
) -> dict[str, Array]:
    """q, and the observable named `position` if any, over (frame, replica)."""
    model, others = restriction.model, [position] if position else []

    def run(state: State, at: Array) -> tuple[State, Records]:
        if restriction.coordinate.learned:
            rows = []
            for steps in np.diff(at, prepend=0):
                state, records = advance(model, state, np.array([steps]), others, rng)
                rows.append([restriction.value(state), *(records[name][0] for name in others)])
            series = list(np.swapaxes(rows, 0, 1))
        else:
            state, records = advance(model, state, at, [restriction.name, *others], rng)
            series = [records[name] for name in (restriction.name, *others)]
        return state, dict(zip(("q", "position"), series, strict=False))

    return in_pieces(run, model.initial(replicas, rng), at, rng)[1]


@np.errstate(all="ignore")
def reduce_runs(
    runs: Mapping[str, Array],
    axes: Axes,
    every: int,
    windows: Sequence[int],
    speed_window: int,
    position_units: str,
) -> xr.Dataset:
    """`runs` are over (batch, frame, replica), with frames `every` steps apart."""
    q, partition = runs["q"], axes.binning.bins
    if period := axes.binning.cells.axis.period:
        q = (q - partition.axis.edges[0]) % period + partition.axis.edges[0]
    bins = partition.locate(q).clip(min=0)
    early, late = (_sums(half, None, partition) for half in np.array_split(bins, 2, axis=1))
    # Runs that stay in the well where they began would weigh the wells by their starts.
    memory = np.nan_to_num(np.corrcoef(bins[:, 0].ravel(), bins[:, -1].ravel())[0, 1])
    mixed = memory < max(MOST_MEMORY, 3.5 / np.sqrt(bins[:, 0].size))
    settled = mixed and late.sum() > LEAST_RETAINED * early.sum()
    mean, square = (_mean(np.nanmean(q**power, axis=(1, 2), dtype=float)) for power in (1, 2))
    estimates = {
        "free_energy": (_energy(early + late), ("q",), "free energy by binning", "kT"),
        "q_mean": (mean, (), f"mean of {axes.name}", axes.units),
        "q_std": (np.sqrt(square - mean**2), (), f"standard deviation of {axes.name}", axes.units),
    }
    if not settled:
        estimates = {name: (by[0] * np.nan, *by[1:]) for name, by in estimates.items()}
    reduced = xr.Dataset(
        coords={"q": axes.q()}, attrs={"variable": axes.name, "settled": bool(settled)}
    )

    if (position := runs.get("position")) is not None:
        speed_units = f"{position_units}/({axes.time_units})"

        def speeds(window: int) -> Array:
            span = window // every
            return np.asarray((position[:, span:] - position[:, :-span]) / (window * axes.dt))

        by_q = []
        for window in windows:
            middle = bins[:, window // every // 2 : -(window // every // 2)]
            total, count = (_sums(middle, by, partition) for by in (speeds(window), None))
            by_q.append(leave_one_out(total) / leave_one_out(count * widely_seen(count)))
        speed = speeds(speed_window)
        low, high = np.quantile(speed[:, :: speed_window // every], [1e-4, 1 - 1e-4])
        grid = choose_bins((low, high if high > low else low + 1), least=40)
        centres = grid.centres[grid.bounded]
        energy = _energy(_sums(grid.locate(speed).clip(min=0), None, grid))
        estimates |= {
            "mean_speed": (_mean(speed.mean(axis=(1, 2))), (), "mean speed", speed_units),
            "speed_by_q": (np.stack(by_q, 1), ("window", "q"), "speed around each q", speed_units),
            "speed_free_energy": (energy, ("speed",), "free energy of the speed", "kT"),
        }
        reduced.coords["window"] = "window", list(windows), described("window", "steps")
        reduced.coords["speed"] = "speed", centres, described("speed", speed_units)
        fit = _polynomial_fit(centres, energy[0])
        reduced["speed_free_energy_fit"] = "speed", fit, described("polynomial fit", "kT")
        reduced.attrs |= {"speed_window": speed_window, "fit_degree": FIT_DEGREE}

    for name, (replicates, dims, long_name, units) in estimates.items():
        value, error = with_stderr({name: replicates}).values()
        reduced[name] = dims, value, described(long_name, units)
        reduced[f"{name}_stderr"] = dims, error, described(f"standard error of {long_name}", units)
    return reduced


def with_traces(
    reduced: xr.Dataset,
    models: Mapping[str, Model],
    main: str,
    position: str | None,
    machine: Restriction | None,
    steps: int,
    burn_in: int,
    rng: np.random.Generator,
) -> xr.Dataset:
    """One trajectory of each case, with Φ(2) and a slow and a fast moment along the main one."""
    every = steps // TRACE_FRAMES | 1  # odd, or a vibration would not show
    count = steps // every + 1
    states = {case: frames(model, 1, count, every, burn_in, rng) for case, model in models.items()}
    by_case = [observed(models[case], state, {"step": count}) for case, state in states.items()]
    traces = reduced.assign_coords(
        case=("case", np.array(list(models), dtype=object), described("case")),
        step=("step", every * np.arange(count), described("time step", "steps")),
    ).assign_attrs(main_case=main, position=position or "")
    if machine:
        traces["machine"] = (
            "step",
            machine.value(states[main]),
            described(machine.quantity.long_name),
        )
    if position:
        moments, examples = _regimes(models[main], states[main], position)
        traces["regime_step"] = "regime", every * moments, described("slowest, fastest", "steps")
        traces = traces.assign(configurations(models[main], examples, "regime"))
        traces = _with_stretches(traces, models[main].observe(states[main])[position], models[main])
    stacked = {
        name: xr.Variable(("case", "step"), np.stack([one[name] for one in by_case]), first.attrs)
        for name, first in by_case[0].items()
    }
    return with_observables(traces, stacked)


def _regimes(model: Model, states: State, position: str) -> tuple[Array, State]:
    travelled = model.observe(states)[position]
    span = max(len(travelled) // 40, 1)
    advanced = np.abs(travelled[span:] - travelled[:-span])
    moments = np.array([advanced.argmin(), advanced.argmax()]) + span // 2
    return moments, take(states, moments)


def _with_stretches(traces: xr.Dataset, travelled: Array, model: Model) -> xr.Dataset:
    """Mark each step as fast or slow: about the barrier between stick and slip, or the median."""
    steps, half = traces["step"].values, traces.attrs["speed_window"] / 2
    start, end = (np.clip(steps + shift, 0, steps[-1]) for shift in (-half, half))
    advanced = np.interp(end, steps, travelled) - np.interp(start, steps, travelled)
    speed = np.abs(advanced) / ((end - start) * model.dt)
    barrier = slip_threshold(traces["speed"].values, traces["speed_free_energy_fit"].values)
    threshold = np.median(speed) if barrier is None else barrier
    return traces.assign(
        fast=("step", speed > threshold, described("whether the main case is moving fast")),
        speed_threshold=((), threshold, described("least fast speed", traces["speed"].units)),
    ).assign_attrs(stick_slip=barrier is not None)


def slip_threshold(speed: Array, energy: Array) -> float | None:
    """The speed at the barrier between two wells, if one is under half as fast as the other."""
    known = np.isfinite(energy)
    if not known.any():
        return None
    speed, energy = np.abs(speed[known]), energy[known]
    sides = np.minimum.accumulate(energy), np.minimum.accumulate(energy[::-1])[::-1]
    height = energy - np.maximum(*sides)
    top = height.argmax()
    if height[top] < LEAST_BARRIER:
        return None
    slow, fast = sorted([speed[energy[:top].argmin()], speed[top + energy[top:].argmin()]])
    return float(speed[top]) if slow < min(fast / 2, speed[top]) else None


def _sums(bins: Array, weights: Array | None, partition: Partition) -> Array:
    """Over (batch, bounded bin)."""
    sums = [
        np.bincount(batch.ravel(), None if weights is None else weights[k].ravel(), partition.size)
        for k, batch in enumerate(bins)
    ]
    return np.array(sums)[:, partition.bounded]


def _mean(by_batch: Array) -> Array:
    return np.asarray(leave_one_out(by_batch) / leave_one_out(np.ones(len(by_batch))))


def _energy(counts: Array) -> Array:
    return anchored(energy_of(leave_one_out(counts * widely_seen(counts))))


def _polynomial_fit(speed: Array, energy: Array) -> Array:
    low = energy < FIT_DEPTH
    if low.sum() <= 2 * FIT_DEGREE:
        return np.full(len(speed), np.nan)
    fit = np.polynomial.Polynomial.fit(speed[low], energy[low], FIT_DEGREE)
    return np.where((speed >= speed[low][0]) & (speed <= speed[low][-1]), fit(speed), np.nan)
