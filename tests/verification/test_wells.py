"""Wells, barriers and lifetimes against exact answers."""

import os
from collections import Counter

import numpy as np
import pytest
from scipy.signal import find_peaks

import random_problems as problems
from awkward_models import Angle
from swarm_core import DoubleWell, StickSlip, TwoChoice, analyse, estimate

slow = pytest.mark.slow
FIRST = int(os.environ.get("SWARM_FLOWS_FIRST_SEED", 0))
LIGHT = {"walkers": 1024, "bursts": 1024}


def exact_wells(x, energy, diffusion):
    """Each variable of the wells, with the barriers from each well to the next."""
    bottoms, tops = find_peaks(-energy)[0], find_peaks(energy)[0]
    density = np.exp(energy.min() - energy)
    shares = np.add.reduceat(density, [0, *tops]) / density.sum()
    lifetimes = []
    for k, start in enumerate(bottoms if len(bottoms) > 1 else []):
        low, high = [None, *bottoms, None][k : k + 3 : 2]
        part = slice(low, high and high + 1)
        inverse, here = (x[1] - x[0]) / (diffusion * density)[part], start - (low or 0)
        # Resistances to each goal, summed from there: the far walls would swamp a difference.
        left, right = inverse.cumsum(), inverse[::-1].cumsum()[::-1]
        left, right = np.minimum(left, left[here]), np.minimum(right, right[here])
        green = right if low is None else left if high is None else left * right / inverse.sum()
        lifetimes.append(np.trapezoid(green * density[part], x[part]))
    return {
        "well_position": x[bottoms],
        "well_probability": shares,
        "well_lifetime": np.array(lifetimes or [np.nan]),
        "barrier_position": x[tops],
        "barrier_height": energy[tops] - energy[bottoms[:-1]],
    }


def stated(result, name):
    values = result[name].values, result[f"{name}_stderr"].values
    return [np.diagonal(by, 1) if by.ndim == 2 else by for by in values]


@pytest.mark.parametrize(
    "tilt", [1.0, pytest.param(4.0, marks=slow), pytest.param(5.0, marks=slow)]
)
def test_a_tilted_double_well_up_to_and_past_its_fold(tilt):
    """The fold is at a tilt of 4.62."""
    model, x = DoubleWell(barrier=3, tilt=tilt, dt=0.001), np.linspace(-2.5, 2.5, 20_001)
    result, exact = analyse(model), exact_wells(x, model.potential(x), 1.0)
    assert result.sizes["well"] == len(exact["well_position"]) == 1 + (tilt < 4.62)
    assert result.well_position.values == pytest.approx(exact["well_position"], abs=0.02)
    for name, truth in exact.items():
        value, error = stated(result, name)
        assert (abs(value - truth) <= 4 * error + 1e-3 * abs(truth)).all() or np.isnan(
            truth
        ).all(), name


@pytest.mark.parametrize(("n_agents", "wells"), [(16, [-1, 1]), (20, []), (25, [0])])
def test_noise_makes_wells_in_groups_smaller_than_r2_over_r1(n_agents, wells):
    result = analyse(TwoChoice(n_agents=n_agents, r1=0.05, r2=1.0), **LIGHT)
    assert result.converged
    position, error = (by[np.isfinite(by)] for by in stated(result, "well_position"))
    assert len(position) == len(wells) and (abs(position - wells) <= 3.5 * error + 1e-9).all()


def test_the_wells_of_an_angle_lie_round_the_circle():
    """U = −2 cos 2x − cos(x)/2, with D = 1."""
    result = analyse(Angle(), **LIGHT)
    order = np.argsort(abs(result.well_position.values))
    assert abs(result.well_position.values[order]) == pytest.approx([0, np.pi], abs=0.03)
    x = np.linspace(0, 2 * np.pi, 20_001)
    energy = -2 * np.cos(2 * x) - np.cos(x) / 2
    heights = result.barrier_height.values[order, order[::-1]]
    assert heights == pytest.approx(energy.max() - energy[[0, 10_000]], abs=0.15)
    x = np.linspace(-2 * np.pi - 1, 2 * np.pi + 1, 20_001)
    times = exact_wells(x, -2 * np.cos(2 * x) - np.cos(x) / 2, 1.0)["well_lifetime"][2:4]
    assert result.well_lifetime.values[order] == pytest.approx(times, rel=0.12)


def test_a_range_that_ends_on_a_slope_makes_no_well_there():
    x = problems.record(problems.cubic_well(), 0.1, 4, 100_000, np.random.default_rng(0))
    result = estimate(x, 0.1, range=(-2, 0.6))
    assert result.well_position.values == pytest.approx([-np.sqrt(0.8)], abs=0.05)
    assert result.well_probability.item() == pytest.approx(0.5, abs=0.03)
    assert result.well_lifetime.isnull().all()


@pytest.mark.parametrize("bins", [30, 75])
def test_the_ripples_of_a_lattice_are_no_wells(bins):
    """The paper's R moves by nearly fixed amounts, which leaves dips of 0.9 kT every 0.1."""
    result = analyse(StickSlip(), range=(-0.6, 0.9), bins=bins, **LIGHT)
    assert result.well_position.count() == 1


def graded(problem, result, ratios):
    """Wrong is a well too many, or a number that is far off, beyond its errors too."""
    land, count = problem.land, int(result.well_position.count())
    exact = exact_wells(land.x, land.energy, land.diffusion)
    if count != len(exact["well_position"]):
        return "wrong" if count > len(exact["well_position"]) else "fewer"
    units = {"position": (problem.scale, problem.offset), "lifetime": (problem.time, 0)}
    grade = "right"
    for name, truth in exact.items():
        (value, error), kind = stated(result, name), name.partition("_")[2]
        scale, offset = units.get(kind, (1, 0))
        miss, error = abs((value - offset) / scale - truth), error / scale
        size = {"position": land.well, "height": 1}.get(kind, truth)
        ratios.setdefault(name, []).extend((miss / error)[(error > 1e-9) & (abs(truth - 1) > 1e-9)])
        grade = "wrong" if ((miss > 0.2 * size) & (miss > 3 * error)).any() else grade
    return grade


@pytest.mark.parametrize(
    ("kind", "count"),
    [
        ("recordings", 8),
        *(pytest.param(*by, marks=slow) for by in [("recordings", 80), ("models", 6)]),
    ],
)
def test_random_problems(kind, count):
    grades, ratios = {}, {}
    for seed in range(FIRST, FIRST + count):
        if kind == "models":
            problem, model = problems.random_model(2 * seed)  # a fast mode would blur the wells
            result = analyse(model)
        else:
            problem, x, dt = problems.random_recording(seed)
            result = estimate(x, dt)
        grades[seed, problem.about] = graded(problem, result, ratios)
    counts = Counter(grades.values())
    print(counts, {name: np.sqrt(np.mean(np.square(by))).round(2) for name, by in ratios.items()})
    print([key for key, grade in grades.items() if grade == "wrong"])
    # One number in a hundred misses by three errors, with 16 blocks, and a problem has up to 13.
    assert counts["right"] >= 0.8 * count and counts["wrong"] <= 0.05 * count


@slow
def test_noise_in_a_flat_free_energy_makes_no_wells():
    flat = TwoChoice(n_agents=20, r1=0.05, r2=1.0)
    results = (analyse(flat, seed, walkers=256, bursts=64) for seed in range(FIRST, FIRST + 20))
    assert sum(result.well_position.count() > 0 for result in results) <= 1
