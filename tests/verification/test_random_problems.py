"""The estimator on random problems with exact answers, and its stated errors against true ones."""

import os
from collections import Counter

import numpy as np
import pytest
from scipy.signal import lfilter

import random_problems as problems
from swarm_core import analyse, estimate

slow = pytest.mark.slow
# Whoever changes the estimator should judge it last from a seed that nobody has looked at.
FIRST = int(os.environ.get("SWARM_FLOWS_FIRST_SEED", 0))


def check_grades(grades):
    counts = Counter(grades)
    print(counts)
    assert counts["right"] >= 0.9 * counts.total()
    assert counts["wrong"] <= 0.01 * counts.total()


@pytest.mark.parametrize("count", [12, pytest.param(200, marks=slow)])
def test_recordings(count):
    made = map(problems.random_recording, range(FIRST, FIRST + count))
    grades = [problems.grade(problem, estimate(x, dt)) for problem, x, dt in made]
    check_grades(grades)


@slow
def test_models():
    made = map(problems.random_model, range(FIRST, FIRST + 30))
    check_grades(problems.grade(problem, analyse(model)) for problem, model in made)


@pytest.mark.parametrize("count", [5, pytest.param(50, marks=slow)])
def test_what_one_variable_cannot_describe_gives_no_wrong_number(count):
    for seed in range(FIRST, FIRST + count):
        kind, x, truth = problems.undescribable_recording(seed)
        assert not problems.misleads(estimate(x), truth), (seed, kind)


@slow
@pytest.mark.parametrize("flaw", ["noise", "smoothing"])
@pytest.mark.parametrize("shape", [problems.single_well, problems.cubic_well])
def test_stated_errors_match_the_true_ones_over_40_seeds(shape, flaw):
    land, across = shape(), [[-np.inf, -0.8], [0.8, np.inf]]
    problem, found, passages = problems.Problem(land, 1, 0, 1, ""), [], []
    for seed in range(FIRST, FIRST + 40):
        rng = np.random.default_rng([4, seed])
        x = problems.record(land, 0.03, 8, 25_000, rng)
        if flaw == "noise":
            x += 0.25 * land.well * rng.normal(size=x.shape)
        else:
            x = lfilter(np.ones(5) / 5, 1, x)[:, 5:]
        if problems.passed(result := estimate(x, 0.03, passage=across)):
            found.append(list(problems.errors(problem, result).values()))
            passages.append([result.passage_time, result.passage_time_stderr])
    # The truth of a passage is counted in a far longer recording with no flaw.
    clean = problems.record(land, 0.03, 64, 500_000, np.random.default_rng(0)).ravel()
    truth = 0.03 * len(clean) / np.count_nonzero(np.diff(np.sign(clean[np.abs(clean) >= 0.8])))
    times, stated = np.moveaxis(passages, 1, 0)
    errors = np.sqrt(np.mean(np.square(found), axis=0))
    ratios = [
        *errors[:, 1] / errors[:, 0],
        np.sqrt(np.mean(stated**2) / np.mean((times - truth) ** 2)),
    ]
    print(shape.__name__, flaw, len(found), np.round(ratios, 2))
    assert len(found) >= 37
    assert all(0.7 < ratio < 1.4 for ratio in ratios)
