"""Random diffusions with exact answers, as flawed recordings and as models."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy.linalg import eigh_tridiagonal, expm
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.signal import lfilter, savgol_filter

POINTS = 1500
SHAPES = ("wells", "wells", "wells", "wells", "skewed", "walled")
FLAWS = (
    *("none", "white", "differenced", "correlated", "smoothed", "rounded"),
    *("lost", "coded", "interpolated", "short", "uneven noise", "noisy and lost"),
    *("heavy noise", "filtered", "spikes"),
)
FILTERS = (
    lambda x, window: savgol_filter(x, window + 2, 2),
    lambda x, window: gaussian_filter1d(x, window / 4),
    lambda x, window: median_filter(x, (1, window)),
    lambda x, window: lfilter([2 / (window + 1)], [1, 2 / (window + 1) - 1], x),
)


@dataclass
class Landscape:
    """Drift and diffusion on a fine grid, with time in units of the stiffest well's relaxation."""

    x: np.ndarray
    energy: np.ndarray
    drift: np.ndarray
    diffusion: np.ndarray
    relaxation: float
    well: float  # the standard deviation within the narrowest well

    @property
    def density(self):
        return np.exp(-self.energy) / np.exp(-self.energy).sum()

    def draw(self, size, rng):
        return np.interp(rng.random(size), self.density.cumsum() - self.density / 2, self.x)


def landscape(rng, highest, wells=None, shape=None):
    shape = shape or rng.choice(SHAPES)
    wells = wells or rng.integers(1, 4)
    x = np.linspace(-14, 14, 8 * POINTS)
    if shape == "skewed":  # like a speed: a wall on one side, a long tail on the other
        power = rng.uniform(0.2, 0.6)
        energy = (np.exp(-power * 3 * x) + power * 3 * x) / power**2 + 0.4 * x**2
    elif shape == "walled":  # nearly flat between steep sides
        energy = x**6 + rng.uniform(-1, 1) * x
    elif wells == 1:
        energy = x**2 * rng.uniform(0.3, 1) + rng.uniform(0, 0.1) * x**4
    else:
        # Cosine humps between wells at whole numbers, and parabolic walls outside.
        inner = x.clip(0, wells - 1)
        heights = rng.uniform(0.8, highest, wells - 1)
        height = heights[0] + (heights[-1] - heights[0]) * (1 + np.tanh(3 * (x - 1))) / 2
        energy = height * (np.sin(np.pi * inner) ** 2 + (np.pi * (x - inner)) ** 2)
        energy += rng.uniform(-1, 1) * x / (wells - 1)
    energy -= energy.min()
    span = x[energy < 45][[0, -1]]
    grid = np.linspace(*span, POINTS)
    energy = np.interp(grid, x, energy)
    energy = np.convolve(
        np.pad(energy, 12, "reflect", reflect_type="odd"), np.hanning(25) / 12, "valid"
    )
    x = grid
    bulk = np.ptp(x[energy < 5])
    ratio = rng.uniform(1, 3)
    diffusion = ratio ** (np.sin(rng.uniform(2, 6) * x / bulk + rng.uniform(0, 7)) / 2)
    force = -np.gradient(energy, x)
    density = np.exp(-energy)
    stiffness = (diffusion * force**2) @ density / density.sum()
    diffusion /= stiffness
    return solved(x, energy, diffusion)


def solved(x, energy, diffusion):
    force, density = -np.gradient(energy, x), np.exp(-energy)
    link = np.sqrt(diffusion[1:] * diffusion[:-1]) / (x[1] - x[0]) ** 2
    up, down = link * np.exp(-np.diff(energy) / 2), link * np.exp(np.diff(energy) / 2)
    rate = eigh_tridiagonal(up + down, -np.sqrt(up[1:] * down[:-1]), True, "i", (0, 0))[0]
    well = (force**2 @ density / density.sum()) ** -0.5
    drift = diffusion * force + np.gradient(diffusion, x)
    return Landscape(x, energy - energy.min(), drift, diffusion, 1 / rate, well)


def single_well():
    """V = −x and D = 1."""
    x = np.linspace(-7, 7, POINTS)
    return solved(x, x**2 / 2, np.ones(POINTS))


def cubic_well():
    """V = x − x³ and D = 0.2 + 0.1 x²."""
    x = np.linspace(-3.5, 3.5, POINTS)
    return solved(x, 5 * x**2 - 14 * np.log(1 + x**2 / 2), 0.2 + 0.1 * x**2)


@numba.njit(cache=False, fastmath=True)
def _walk(start, low, gap, drift, kick, substeps, frames, rng):
    """Euler steps, with the drift and the size of a kick looked up for a step."""
    path = np.empty((len(start), frames))
    x = start.copy()
    for frame in range(frames):
        for _ in range(substeps):
            for k in range(len(x)):
                place = min(max((x[k] - low) / gap, 0.0), len(drift) - 1.001)
                i = int(place)
                x[k] += drift[i] + (place - i) * (drift[i + 1] - drift[i])
                x[k] += kick[i] * rng.standard_normal()
        path[:, frame] = x
    return path


def walk(land, start, step, substeps, frames, rng):
    kick = np.sqrt(2 * land.diffusion * step)
    gap = land.x[1] - land.x[0]
    return _walk(start, land.x[0], gap, land.drift * step, kick, substeps, frames, rng)


def record(land, frame, tracks, frames, rng):
    substeps = int(np.ceil(frame / 0.004))
    return walk(land, land.draw(tracks, rng), frame / substeps, substeps, frames, rng)


@dataclass
class Problem:
    land: Landscape
    scale: float  # of q
    offset: float
    time: float  # one unit of the landscape's time, in the problem's own
    about: str


def _units(land, rng, about):
    scale = 10 ** rng.uniform(-3, 3)
    return Problem(land, scale, scale * rng.uniform(-5, 5), 10 ** rng.uniform(-2, 3), about)


def correlated(shape, frames, rng):
    decay = np.exp(-1 / frames)
    kicks = rng.normal(size=shape)
    kicks[..., 1:] *= np.sqrt(1 - decay**2)
    return lfilter([1], [1, -decay], kicks)


def _runs(shape, rng):
    length = rng.integers(5, 30)
    gone = rng.random((shape[0], shape[1] // length + 1)) < rng.uniform(0.03, 0.3)
    return gone.repeat(length, axis=1)[:, : shape[1]]


def random_recording(seed, flaw=None):
    """The problem, the tracks and their dt."""
    rng = np.random.default_rng([1, seed])
    flaw = flaw or FLAWS[seed % len(FLAWS)]
    land, frame = landscape(rng, 3), 10 ** rng.uniform(-2, np.log10(0.3))
    samples, tracks = int(10 ** rng.uniform(5, 6)), int(rng.choice([1, 4, 10, 30]))
    if flaw == "short":
        tracks = max(int(samples / max(rng.uniform(2, 5) * land.relaxation / frame, 20)), 16)
    x = record(land, frame, tracks, samples // tracks, rng)
    noise = land.well * rng.uniform(0.1, 0.5) * rng.normal(size=(tracks, x.shape[1] + 1))
    if flaw in ("white", "noisy and lost"):
        x += noise[:, 1:]
    elif flaw == "uneven noise":
        x += noise[:, 1:] * (1 + 0.5 * np.tanh((x - x.mean()) / x.std()))
    elif flaw == "heavy noise":
        freedom = rng.uniform(3, 8)
        x += noise.std() * rng.standard_t(freedom, x.shape) * np.sqrt(1 - 2 / freedom)
    elif flaw == "spikes":
        mistaken = rng.random(x.shape) < 10 ** rng.uniform(-3.5, -1.7)
        x += noise[:, 1:] / 2 + mistaken * rng.uniform(1, 3) * x.std() * rng.normal(size=x.shape)
    elif flaw == "filtered":
        window = int(np.clip(rng.uniform(0.05, 0.5) / frame, 3, 15)) // 2 * 2 + 1
        x = FILTERS[rng.integers(len(FILTERS))](x + noise[:, 1:], window)[:, 3 * window :]
    elif flaw == "differenced":
        x += np.diff(noise) / np.sqrt(2)
    elif flaw == "correlated":
        x += noise.std() * correlated(x.shape, rng.uniform(0.02, 0.12) / frame, rng)
    elif flaw == "smoothed":
        window = int(np.clip(rng.uniform(0.05, 0.5) / frame, 2, 15))
        x = lfilter(np.ones(window) / window, 1, x)[:, window:]
    elif flaw == "rounded":
        spacing = land.well * rng.uniform(0.1, 1.2)
        x = np.round(x / spacing) * spacing
    problem = _units(
        land, rng, f"{flaw}, frame {frame:.3f}, {x.shape}, slowest {land.relaxation:.1f}"
    )
    x = problem.offset + problem.scale * x
    if flaw in ("lost", "noisy and lost"):
        x[(rng.random(x.shape) < rng.uniform(0, 0.5)) | _runs(x.shape, rng)] = np.nan
    elif flaw == "coded":
        x[_runs(x.shape, rng)] = rng.choice([0, -1, -9999])
    elif flaw == "interpolated":
        for track, gone in zip(x, _runs(x.shape, rng), strict=True):
            track[gone] = np.interp(np.flatnonzero(gone), np.flatnonzero(~gone), track[~gone])
    return problem, x, frame * problem.time


class Langevin:
    """Euler steps on a landscape, seen with a fast mode of this size and memory on top."""

    def __init__(self, problem, step, fast, memory):
        self.problem, self.length, self.fast, self.memory = problem, step, fast, memory
        self.dt = step * problem.time

    def initial(self, n, rng):
        land = self.problem.land
        return {"x": np.full(n, land.x[land.energy.argmin()]), "fast": np.zeros(n)}

    def step(self, state, rng):
        x = walk(self.problem.land, state["x"], self.length, 1, 1, rng)[:, 0]
        if not self.fast:
            return state | {"x": x}
        decay = np.exp(-1 / self.memory)
        kick = self.fast * np.sqrt(1 - decay**2) * rng.standard_normal(len(x))
        return {"x": x, "fast": decay * state["fast"] + kick}

    def observe(self, state):
        return {"q": self.problem.offset + self.problem.scale * (state["x"] + state["fast"])}


def random_model(seed):
    rng = np.random.default_rng([2, seed])
    land, step = landscape(rng, 9), 10 ** rng.uniform(-2.2, -1.4)
    fast = land.well * rng.uniform(0.1, 0.4) * (seed % 2)
    problem = _units(land, rng, f"step {step:.3f}, fast {fast:.2g}, slowest {land.relaxation:.1f}")
    return problem, Langevin(problem, step, fast, rng.uniform(0.02, 0.1) / step)


def errors(problem, result):
    """The true and the stated relative error of each answer given, RMS under the density."""
    land = problem.land
    x = (result.q.values - problem.offset) / problem.scale
    weight = np.interp(x, land.x, land.density) * np.gradient(x)
    found = {}
    for name, power in (("drift", 1), ("diffusion", 2)):
        truth = np.interp(x, land.x, getattr(land, name)) * problem.scale**power / problem.time
        given = result[name].notnull().values
        if weight[given].sum() > 0.9 * weight.sum():
            parts = result[name].values - truth, result[f"{name}_stderr"].values, truth
            error, stated, size = (np.sqrt(by[given] ** 2 @ weight[given]) for by in parts)
            found[name] = error / size, stated / size
    if result.relaxation_time.notnull():
        truth = land.relaxation * problem.time
        time, stated = result.relaxation_time.item(), result.relaxation_time_stderr.item()
        found["relaxation_time"] = abs(time / truth - 1), stated / truth
    return found


def passed(result):
    return bool(result.converged and result.good_coordinate)


def is_wrong(error, stated):
    return error > 0.2 and error > 3 * stated


def grade(problem, result):
    found = errors(problem, result)
    if passed(result) and any(is_wrong(*by) for by in found.values()):
        return "wrong"
    return "right" if passed(result) and len(found) == 3 else "withheld"


UNDESCRIBABLE = ("two slow modes", "inertia", "oscillation", "trend", "unlike trials")


def _spring(shape, damping, frame, rng):
    """The position of x″ = −x − damping x′ + noise, exactly sampled, with unit variance."""
    step = expm(np.array([[0, 1], [-1, -damping]]) * frame)
    kicks = rng.multivariate_normal([0, 0], np.eye(2) - step @ step.T, (shape[0], shape[1] + 3000))
    rates, modes = np.linalg.eig(step)
    parts = kicks @ np.linalg.inv(modes).T
    moved = [lfilter([1], [1, -rate], parts[..., k]) for k, rate in enumerate(rates)]
    return (modes[0, 0] * moved[0] + modes[0, 1] * moved[1]).real[:, 3000:]


def undescribable_recording(seed):
    """Its kind, tracks of dt 1, and the numbers that a passing verdict would have to give.

    Those are the slowest relaxation time and that mode's diffusion, or None if nothing is right.
    """
    rng = np.random.default_rng([3, seed])
    kind, frame = UNDESCRIBABLE[seed % 5], 10 ** rng.uniform(-2, -0.7)
    tracks = int(rng.choice([1, 4, 12]))
    shape, truth = (tracks, int(10 ** rng.uniform(5, 6)) // tracks), None
    if kind == "two slow modes":
        slow, share = rng.uniform(3, 20) / frame, rng.uniform(0.15, 0.8)
        x = np.sqrt(1 - share) * correlated(shape, 1 / frame, rng)
        x += np.sqrt(share) * correlated(shape, slow, rng)
        truth = slow, share / slow
    elif kind == "inertia":
        damping = rng.uniform(2.05, 3.5)
        x = _spring(shape, damping, frame, rng)
        slow = 2 / (damping - np.sqrt(damping**2 - 4)) / frame
        # The diffusion lies between the variance and the slow mode's amplitude, over its time.
        truth = slow, np.array([1, 1 / (1 - (slow * frame) ** -2)]) / slow
    elif kind == "oscillation":
        x = _spring(shape, rng.uniform(0.1, 1.3), frame, rng)
    elif kind == "trend":
        along = np.linspace(0, 1, shape[1])
        course = [along, np.exp(-along / 0.1), np.sin(2 * np.pi * along)][seed // 5 % 3]
        x = correlated(shape, 1 / frame, rng) + rng.uniform(0.5, 1.5) * course / course.std()
        truth = 1 / frame, frame
    else:
        shape = max(tracks, 4), shape[1] * tracks // max(tracks, 4)
        other = np.arange(shape[0])[:, None] % 2
        x = correlated(shape, 1 / frame, rng)
        x = [
            x + other * rng.uniform(1, 3),
            x * (1 + other * rng.uniform(0.6, 2)),
            np.where(other, correlated(shape, rng.uniform(2.5, 8) / frame, rng), x),
        ][seed // 5 % 3]
    return kind, x + rng.choice([0, 0.1]) * rng.normal(size=x.shape), truth


def misleads(result, truth):
    """Whether a passing verdict comes with a wrong number."""
    if not passed(result) or truth is None:
        return passed(result)
    for name, allowed in zip(("relaxation_time", "mean_diffusion"), truth, strict=True):
        true = np.clip(result[name].item(), np.min(allowed), np.max(allowed))
        if is_wrong(abs(result[name].item() / true - 1), result[f"{name}_stderr"].item() / true):
            return True
    return False
