"""Models with known answers, and the analysis run in one process with no store."""

import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

CASES = {
    case["p_inf"]: case
    for case in json.loads(Path(__file__).with_name("stick_slip_reference.json").read_text())[
        "cases"
    ]
}
STICK_AND_SLIP = ((-np.inf, 0.0), (0.5, np.inf))


@dataclass
class OrnsteinUhlenbeck:
    """dx = -rate x dt + sqrt(2 diffusion) dW, stepped exactly."""

    rate: float = 1.0
    diffusion: float = 0.5
    dt: float = 0.02

    def initial(self, n, rng):
        return {"x": np.zeros(n)}

    def step(self, state, rng):
        decay = np.exp(-self.rate * self.dt)
        kick = np.sqrt(self.diffusion / self.rate * (1 - decay**2))
        return {"x": decay * state["x"] + kick * rng.standard_normal(len(state["x"]))}

    def observe(self, state):
        return state


@dataclass
class Jittery(OrnsteinUhlenbeck):
    """The same, seen with a fast mode on top."""

    jitter: float = 0.3

    def initial(self, n, rng):
        return {"x": np.zeros(n), "fast": np.zeros(n)}

    def step(self, state, rng):
        fast = 0.5 * state["fast"] + rng.normal(0, np.sqrt(0.75), len(state["x"]))
        return super().step(state, rng) | {"fast": fast}

    def observe(self, state):
        return {"x": state["x"] + self.jitter * state["fast"]}


@dataclass
class HiddenSlowVariable:
    """x follows a slow y that it half hides."""

    dt: float = 0.1

    def initial(self, n, rng):
        return {"x": np.zeros(n), "y": np.zeros(n)}

    def step(self, state, rng):
        x, y = state["x"], state["y"]
        fast, slow = np.sqrt(self.dt) * rng.standard_normal((2, len(x)))
        return {
            "x": x + (y - x) * self.dt + np.sqrt(2) * fast,
            "y": y - 0.01 * y * self.dt + np.sqrt(0.02) * slow,
        }

    def observe(self, state):
        return state


def rms_error(energy, q, truth):
    """In kT, where the truth is below 4 kT, after removing the mean offset."""
    q, truth = np.asarray(q), np.asarray(truth)
    low = (truth < 4) & (q >= energy.q.min().item() - 1e-6) & (q <= energy.q.max().item() + 1e-6)
    return np.std(energy.sel(q=q[low], method="nearest", tolerance=1e-6).values - truth[low])


def reference_error(energy, p_inf):
    reference = CASES[p_inf]["free_energy"]
    return rms_error(energy, reference["R"], reference["value"])


def reference_value(p_inf, name):
    return CASES[p_inf]["statistics"][name]["value"]


class Counted:
    """An exact Ornstein–Uhlenbeck process that appends its steps to a `ledger` file.

    It may `sleep` so many seconds for each of them, and a replica may carry `ballast` bytes.
    """

    dt = 0.02

    def __init__(self, ledger="", tilt=0.0, width=1.0, sleep=0.0, ballast=0):
        self.ledger, self.tilt, self.width = ledger, tilt, width
        self.sleep, self.ballast = sleep, ballast

    def potential(self, x):
        return (x / self.width) ** 2 / 2 + self.tilt * x

    def initial(self, n, rng):
        return {"x": np.zeros(n), "ballast": np.zeros((n, self.ballast or 1), np.uint8)}

    def step(self, state, rng):
        return self.advance(state, [1], [], rng)[0]

    def advance(self, state, at, record, rng):
        x, path, decay = state["x"], [], np.exp(-self.dt)
        centre, kick = -self.tilt * self.width**2, self.width * np.sqrt(1 - decay**2)
        for steps in np.diff(at, prepend=0):
            spread = kick * np.sqrt((1 - decay ** (2 * steps)) / (1 - decay**2))
            x = centre + (x - centre) * decay**steps + spread * rng.standard_normal(len(x))
            path.append(x)
        time.sleep(self.sleep * len(x) * at[-1])
        if self.ledger:
            with Path(self.ledger).open("a") as file:
                print(len(x) * at[-1], file=file)
        return state | {"x": x}, dict.fromkeys(record, np.array(path))

    def observe(self, state):
        return {"x": state["x"]}


class Featureless(Counted):
    def features(self, state):
        return np.zeros((len(state["x"]), 2))
