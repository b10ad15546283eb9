"""A sweep's wells, in its store, its summary and its figures."""

import numpy as np
import pytest

import swarm_flows
from swarm_flows.report.figures import bifurcation, phase_diagram
from swarm_flows.report.results import Results
from swarm_flows.store.root import read_root


def test_the_two_choice_model_is_bistable_below_r2_over_r1(tmp_path):
    config = {
        "model": {"name": "two_choice"},
        "coarse": {"walkers": 256, "bursts": 128},
        "sweep": {"model.n_agents": [30, 4, 12], "model.r1": [0.05, 0.15]},
    }
    results = Results.of(swarm_flows.run(config, tmp_path / "s.zarr", report=False))
    counts = results.sweep.well_position.count("well").sortby("n_agents")
    assert counts.values.tolist() == [[2, 2], [2, 1], [1, 1]]

    sheet = bifurcation.plate(results)
    assert "(a) There are two or more wells for n_agents from 4 to 12. At 30 all" in sheet.caption
    assert "(b) There are two or more wells for n_agents at 4. At 12 all" in sheet.caption
    wells = sheet.figure.axes[0].lines[0].get_xydata()
    expected = np.array([(4, -1), (4, 1), (12, -1), (12, 1), (30, 0)])
    assert wells[np.isfinite(wells[:, 1])] == pytest.approx(expected, abs=0.2)
    (cells,) = phase_diagram.plate(results).figure.axes[0].collections
    assert cells.get_array().tolist() == counts.T.values.tolist()

    listed = [
        [by.get("name") for by in one["numbers"]]
        for one in read_root(tmp_path / "s.zarr")["summary"]
    ]
    assert [names.count("barrier_height") for names in listed] == [0, 0, 2, 2, 2, 0]
