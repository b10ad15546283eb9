"""Long stick-slip runs against the reference values, which come from a plain float64 program."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from swarm_core import StickSlip, simulate
from swarm_core.models.stick_slip import model as stick_slip

CASES = json.loads((Path(__file__).parents[1] / "stick_slip_reference.json").read_text())["cases"]
EVERY = 25


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"p_inf={case['p_inf']}")
@pytest.mark.parametrize(
    ("kernel", "steps"),
    [
        ("small", 100_000),
        ("large", 10_000),
        pytest.param("small", 2_000_000, marks=pytest.mark.slow),
        pytest.param("large", 400_000, marks=pytest.mark.slow),
    ],
)
def test_speed_and_lead_agree_with_the_reference(case, kernel, steps, monkeypatch):
    if kernel == "large":
        monkeypatch.setattr(stick_slip, "LARGEST_SMALL_GROUP", 0)
    model = StickSlip(**{name: case[name] for name in ("n_agents", "p_inf", "p_flip", "dt")})
    run = simulate(model, 128, steps, burn_in=5000, every=EVERY, seed=1, record=["R", "centroid"])
    # The reference describes whole groups. At p_inf 0.4, one in 4e9 steps loses its leader.
    whole = np.abs(run.R.values).max(axis=1) < 5
    assert (~whole).sum() <= 2
    lead, centroid = run.R.values[whole], run.centroid.values[whole]
    spread = lead.std()
    by_replica = {
        "centroid_speed": (centroid[:, -1] - centroid[:, 0]) / np.ptp(run.time.values),
        "R_mean": lead.mean(axis=1),
        "R_std": (((lead - lead.mean()) ** 2).mean(axis=1) / spread + spread) / 2,
        "share_R_above_0.3": (lead > 0.3).mean(axis=1),
    }
    for name, values in by_replica.items():
        reference = case["statistics"][name]
        error = np.hypot(stats.sem(values), reference["stderr"])
        assert values.mean() == pytest.approx(reference["value"], abs=3.5 * error), name


def test_the_free_energy_agrees_with_the_reference():
    reference = CASES[0]["free_energy"]
    centres, expected = np.array(reference["R"]), np.array(reference["value"])
    lead = simulate(StickSlip(), 256, 100_000, burn_in=5000, every=11, seed=2, record="R").R
    counts, _ = np.histogram(lead, np.append(centres - 0.01, centres[-1] + 0.01))
    assert np.std((-np.log(counts) - expected)[expected < 4]) < 0.02


@pytest.mark.parametrize("p_inf", [0.1, 0.4])
def test_the_printed_rule_never_sticks(p_inf):
    model = StickSlip(rule="printed", p_inf=p_inf)
    run = simulate(model, 64, 2000, burn_in=20_000, seed=3, record="polarisation")
    assert np.median(np.abs(run.polarisation.mean("time"))) > 0.9
