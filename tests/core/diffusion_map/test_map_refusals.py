"""A refusal says what is wrong with the points."""

import numpy as np
import pandas as pd
import pytest

from swarm_core import DiffusionMap, InputError, SwarmError

POINTS = np.random.default_rng(0).normal(size=(800, 3))


@pytest.mark.parametrize(
    ("points", "sigma", "message"),
    [
        (POINTS, 1e-4, "800 of 800 points .* isolated"),
        (np.r_[POINTS, POINTS + 9, POINTS + 18], 1e-4, "1,200 of a sample of 1,200 points"),
        (np.r_[POINTS, [[99, 0, 0]]], 1.0, r"1 of 801 points \(row 800\)"),
    ],
)
def test_isolated_points_are_counted(points, sigma, message):
    with pytest.raises(SwarmError, match=message):
        DiffusionMap(sigma=sigma).fit(points)


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_dates_are_no_features(zone):
    table = pd.DataFrame(POINTS, columns=list("xyz"))
    with pytest.raises(InputError, match="column 'when' holds dates"):
        DiffusionMap().fit(table.assign(when=pd.date_range("2024", periods=800, tz=zone)))
