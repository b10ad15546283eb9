"""Work that is paused again and again, and saved each time, ends as unbroken work does."""

import io
from dataclasses import asdict

import numpy as np
import pytest

import awkward_models
from support import Jittery, OrnsteinUhlenbeck
from swarm_core import StickSlip
from swarm_core.analysis import Analysis
from swarm_core.models.meter import metered
from swarm_core.models.trial import observables
from swarm_core.sampling.effort import Effort
from swarm_core.sampling.pausing import Bookmarks, Paused
from swarm_core.sampling.reference import run_directly
from swarm_core.sampling.restriction import Restriction
from swarm_core.sampling.snapshots import sample_states

SEGMENTS = 20


def check_pausing(work):
    taken = []
    with metered(taken.append):
        unbroken = work()
    whole, saved, segments = sum(taken), {}, []
    while True:
        taken.clear()
        bookmarks = Bookmarks(saved, lambda: sum(taken) > whole / SEGMENTS)
        try:
            with metered(taken.append), bookmarks.in_use():
                np.testing.assert_equal(work(), unbroken)
            break
        except Paused:
            np.savez(file := io.BytesIO(), **bookmarks.saved)
            saved = dict(np.load(io.BytesIO(file.getvalue()), allow_pickle=False))
        finally:
            segments.append(sum(taken) / whole)
    print(np.round(segments, 2))
    assert max(segments) < 0.25 and sum(segments) < 1.5


class Lingering(OrnsteinUhlenbeck):
    """A tenth of the runs start about another centre, which they leave for good."""

    def initial(self, n, rng):
        return super().initial(n, rng) | {"away": rng.random(n) < 0.1}

    def step(self, state, rng):
        stays = rng.random(len(state["x"])) > 2e-4
        return super().step(state, rng) | {"away": state["away"] & stays}

    def observe(self, state):
        return {"q": np.where(state["away"], 60 + 10 * state["x"], state["x"])}


def restricted(model):
    return Restriction.to_observable(model, observables(model)[0])


@pytest.mark.parametrize(
    "model",
    [
        OrnsteinUhlenbeck(),
        StickSlip(p_inf=0.45),
        Jittery(jitter=1.0, dt=0.005),
        awkward_models.Angle(),
        awkward_models.Squares(),
        awkward_models.Runaway(),
        Lingering(dt=0.1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_survey(model):
    analysis = Analysis(restricted(model), Effort(depth=8), seed=1)
    pilot = analysis.pilot()
    plan = analysis.survey(pilot)  # the pilot's legs are stored one by one, and never run again
    assert any("linger" in line for line in plan.remarks) == isinstance(model, Lingering)
    check_pausing(lambda: asdict(analysis.survey(pilot)))


def test_the_search_for_creep():
    analysis = Analysis(restricted(OrnsteinUhlenbeck()), Effort(depth=4), seed=1)
    plan = analysis.survey(pilot := analysis.pilot())
    check_pausing(lambda: analysis.creep(pilot, plan))


def test_direct_runs_and_sampled_states():
    model, at, rng = StickSlip(), np.arange(5_000, 20_000, 7), np.random.default_rng
    check_pausing(lambda: run_directly(restricted(model), "centroid", 64, at, rng(1)))
    check_pausing(lambda: sample_states(model, 5_000, 200, 1_000, rng(1)))
