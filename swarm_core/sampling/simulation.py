"""Direct simulation of many replicas of any model."""

from collections.abc import Sequence

import numpy as np
import psutil
import xarray as xr

from swarm_core.arguments import whole_number
from swarm_core.attributes import described
from swarm_core.errors import InputError
from swarm_core.models.protocol import Model, advance, label, rehearse
from swarm_core.models.trial import TRIAL_SIZES, check_observing

MAX_REPLICAS = 10**9
MAX_STEPS = 10**15
# A call covers about this many steps of a small replica: few enough that Ctrl-C is heard and
# its records stay in cache, and enough that starting it costs nothing.
WORK_A_CALL = 2**18
FEWEST_STEPS_A_CALL = 64


def simulate(
    model: Model,
    replicas: int,
    steps: int,
    burn_in: int = 0,
    every: int = 1,
    seed: int | np.random.SeedSequence | np.random.Generator | None = None,
    record: str | Sequence[str] | None = None,
) -> xr.Dataset:
    """Run independent replicas, and return their observables over (replica, time).

    After ``burn_in`` unrecorded steps come ``steps`` more, of which each ``every``-th is recorded.
    ``time`` is model time since the burn-in ended. ``record`` names observables; the default is
    all. One seed gives the same trajectories whatever ``every`` and ``record`` are. Without a
    seed, each call differs.

    >>> from swarm_core import StickSlip
    >>> simulate(StickSlip(), replicas=4, steps=100, every=10, seed=1).R.shape
    (4, 10)
    """
    if isinstance(model, type) or not hasattr(model, "initial"):
        raise InputError(f"model must be a model object, such as StickSlip(), not {model!r}")
    replicas = whole_number("replicas", replicas, 1, MAX_REPLICAS)
    steps = whole_number("steps", steps, 1, MAX_STEPS)
    burn_in = whole_number("burn_in", burn_in, 0, MAX_STEPS)
    every = whole_number("every", every, 1, steps)
    try:
        rng = np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number from 0 up, not {seed!r}") from None

    rehearse(model)
    sample = model.initial(min(replicas, TRIAL_SIZES[0]), np.random.default_rng(0))
    check_observing(model, sample)
    names = _chosen(record, list(model.observe(sample)))
    frames, total = steps // every, burn_in + steps
    state_bytes = sum(values[0].nbytes for values in sample.values())
    stride = max(FEWEST_STEPS_A_CALL, WORK_A_CALL // replicas // (1 + state_bytes // 1_000))
    held = frames + min(frames, stride // every + 2)
    _check_memory(replicas * (8 * len(names) * held + 2 * state_bytes + 8) + 16 * frames)

    series = {name: np.empty((frames, replicas)) for name in names}
    state = model.initial(replicas, rng)
    for start in range(0, total, stride):
        stop = min(start + stride, total)
        first, last = (max(step - burn_in, 0) // every for step in (start, stop))
        at = burn_in - start + every * np.arange(first + 1, last + 1)
        if last == first or at[-1] < stop - start:
            at = np.append(at, stop - start)
        state, records = advance(model, state, at, names if last > first else [], rng)
        for name, values in records.items():
            series[name][first:last] = values[: last - first]

    time = np.arange(every, steps + 1, every) * float(model.dt)
    return xr.Dataset(
        {
            name: (("replica", "time"), values.T, described(*label(model, name)))
            for name, values in series.items()
        },
        coords={
            "replica": ("replica", np.arange(replicas), described("replica", "1")),
            "time": ("time", time, described("model time since the burn-in", "model time")),
        },
    )


def _chosen(record: str | Sequence[str] | None, known: list[str]) -> list[str]:
    if record is None:
        return known
    names = list(record) if np.iterable(record) and not isinstance(record, str) else [record]
    if not names or any(name not in known for name in names):
        raise InputError(f"record must name some of {', '.join(known)}, not {record!r}")
    return [str(name) for name in dict.fromkeys(names)]


def _check_memory(needed: int) -> None:
    available = psutil.virtual_memory().available
    if needed > available:
        raise InputError(
            f"this run needs {needed / 1e9:,.1f} GB of memory, with {available / 1e9:,.1f} free;"
            " raise every, or ask for fewer replicas, steps or observables"
        )
