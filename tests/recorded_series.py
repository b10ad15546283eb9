"""Random honest series, and the flaws that trackers add to them."""

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import lfilter, savgol_filter


def relaxing(rng, shape, frames=None, kicks=None):
    """Ornstein–Uhlenbeck tracks of unit variance, which forget in so many frames."""
    decay = np.exp(-1 / (frames or 10 ** rng.uniform(0.5, 2.3)))
    kicks = rng.normal(size=shape) if kicks is None else kicks
    kicks[..., 1:] *= np.sqrt(1 - decay**2)
    return lfilter([1], [1, -decay], kicks)


def random_shape(rng):
    tracks = rng.choice([1, 1, 4, 30, 300])
    return tracks, max(int(10 ** rng.uniform(3.5, 5.2) / tracks), 40)


def switching(rng, shape):
    return (rng.random(shape) < 10 ** rng.uniform(-2.7, -0.7)).cumsum(axis=1) % 2.0


def carried_forward(values, lost):
    frames = np.where(lost, 0, np.arange(values.shape[1]))
    return np.take_along_axis(values, np.maximum.accumulate(frames, axis=1), axis=1)


def lost_frames(rng, shape, share, length):
    """Runs of about `length` frames, which never reach the ends of a track."""
    begins = rng.random(shape) < -np.log1p(-share) / length
    lost = lfilter(np.ones(length), [1], begins) > 0.5
    lost[:, [0, -1]] = False
    return lost


def interpolated(values, lost):
    frames = np.arange(values.shape[1])
    return np.array(
        [np.interp(frames, frames[~m], x[~m]) for x, m in zip(values, lost, strict=True)]
    )


def smoothed(rng, shape):
    window = rng.integers(2, 30)
    return lfilter(np.ones(window) / window, [1], relaxing(rng, shape))


def coarsely(rng, values):
    step = 10 ** rng.uniform(-2.5, 0.3)
    return np.round(values / step) * step


def heavy(rng, shape):
    return rng.standard_t(rng.uniform(1.5, 5), shape)


def chain(rng, shape):
    levels = rng.normal(size=rng.integers(3, 40))
    stay = rng.random(shape) < rng.uniform(0, 0.98)
    return carried_forward(rng.choice(levels, shape), stay)


def mixed_rounding(rng, shape):
    values = relaxing(rng, (4, shape[0] * shape[1] // 4))
    values[0] = coarsely(rng, values[0])
    return values


def dead_band(rng, shape):
    values = relaxing(rng, shape)
    return np.where(abs(values) < rng.uniform(0.05, 0.7), 0, values)


def fraction(rng, shape):
    total = rng.integers(10, 16, shape)
    return rng.binomial(total, 1 / (1 + np.exp(-relaxing(rng, shape)))) / total


HONEST = {
    "plain": relaxing,
    "noisy": lambda r, s: relaxing(r, s) + r.uniform(0, 1) * r.normal(size=s),
    "from the origin": lambda r, s: relaxing(r, s, kicks=r.normal(size=s) * (np.arange(s[1]) > 0)),
    "white": lambda r, s: r.normal(size=s),
    "uniform": lambda r, s: r.random(s),
    "float32": lambda r, s: (relaxing(r, s) + 10 ** r.uniform(0, 4)).astype(np.float32),
    "decimals": lambda r, s: relaxing(r, s).round(r.integers(1, 6)),
    "rounded": lambda r, s: coarsely(r, relaxing(r, s)),
    "rounded, then centred": lambda r, s: coarsely(r, relaxing(r, s)) + r.normal(size=(s[0], 1)),
    "one track rounded": mixed_rounding,
    "two states": switching,
    "two noisy states": lambda r, s: switching(r, s) + 10 ** r.uniform(-3, -0.7) * relaxing(r, s),
    "two clipped states": lambda r, s: (switching(r, s) + 0.03 * r.normal(size=s)).clip(0, 1),
    "two wells": lambda r, s: np.tanh(r.uniform(1, 4) * relaxing(r, s)),
    "chain": chain,
    "counts": lambda r, s: r.poisson(10 ** r.uniform(-1.5, 2.5) * np.exp(relaxing(r, s))),
    "fraction": fraction,
    "walk": lambda r, s: r.choice([-1, 1], s).cumsum(axis=1),
    "lazy walk": lambda r, s: 0.1 * (r.choice([-1, 1], s) * (r.random(s) < 0.2)).cumsum(axis=1),
    "persistent walk": lambda r, s: (0.3 * (2 * switching(r, s) - 1)).cumsum(axis=1),
    "heavy kicks": lambda r, s: relaxing(r, s, kicks=heavy(r, s)),
    "heavy kicks, rounded": lambda r, s: relaxing(r, s, kicks=heavy(r, s)).round(2),
    "heavy white": heavy,
    "lognormal": lambda r, s: np.exp(r.uniform(0.5, 2) * relaxing(r, s)),
    "lognormal, rounded": lambda r, s: np.exp(r.uniform(0.5, 2) * relaxing(r, s)).round(2),
    "smoothed": smoothed,
    "smoothed, rounded": lambda r, s: smoothed(r, s).round(r.integers(1, 6)),
    "rounded, smoothed": lambda r, s: lfilter([0.2] * 5, [1], coarsely(r, relaxing(r, s))),
    "very smooth": lambda r, s: savgol_filter(smoothed(r, s), 31, 2).round(r.integers(2, 7)),
    "median filter": lambda r, s: median_filter(relaxing(r, s), (1, r.choice([3, 5, 9]))),
    "clipped": lambda r, s: np.maximum(relaxing(r, s) + r.uniform(-1, 3), 0),
    "clipped, rounded": lambda r, s: (relaxing(r, s) + r.uniform(0, 2)).clip(0, 3).round(2),
    "dead band": dead_band,
    "stop and go": lambda r, s: (r.normal(size=s) * (r.random(s) < r.uniform(0.1, 0.9))).cumsum(1),
    "cosine": lambda r, s: np.cos(r.uniform(0.05, 2) * r.normal(size=s).cumsum(axis=1)),
}


def honest(kind, seed):
    """One random recording of a kind, in any units, and at times with lost frames."""
    rng = np.random.default_rng([seed, *kind.encode()])
    values = np.array(HONEST[kind](rng, random_shape(rng)), float)
    values *= rng.choice([1, 10 ** rng.uniform(-6, 6)])
    values[rng.random(values.shape) < rng.choice([0, 0, 0.05, 0.4])] = np.nan
    return values


def coded(rng, values, lost):
    return np.where(lost, rng.choice([-9999, 0, 0, -1, 999]), values + rng.choice([0, 3, 8]))


def glitched(rng, values, lost):
    size = rng.choice([-1, 1], values.shape) * rng.uniform(12, 30, values.shape)
    return np.where(lost, size * 10 ** rng.integers(4), values)


# What each flaw does, the range of log10 of its share, and the lengths of its runs.
FLAWS = {
    "codes": (coded, (-2.5, -0.2), [1, 3, 20]),
    "interpolated": (lambda _, x, lost: interpolated(x, lost), (-2, -0.3), [1, 3, 20]),
    "held": (lambda _, x, lost: carried_forward(x, lost), (-2, -0.3), [1, 3, 20]),
    "glitches": (glitched, (-3.5, -2), [1, 1, 3]),
}


def flawed(flaw, seed):
    """One random recording with a flaw, and which of its values were never measured."""
    rng = np.random.default_rng([seed, *flaw.encode()])
    spoil, shares, lengths = FLAWS[flaw]
    shape = random_shape(rng)
    values = relaxing(rng, shape) + rng.choice([0, 0.1]) * rng.normal(size=shape)
    lost = lost_frames(rng, shape, 10 ** rng.uniform(*shares), rng.choice(lengths))
    return spoil(rng, values, lost).round(rng.choice([3, 4, 5, 16])), lost


def wrapped(rng, period):
    """An angle that wanders freely, or keeps near the cut."""
    shape = random_shape(rng)
    if rng.random() < 0.5:
        turns = rng.uniform(0.005, 0.12) * rng.normal(size=shape)
        turns += (rng.random(shape) < rng.choice([0, 0.003])) * rng.random(shape)
        turns = turns.cumsum(axis=1) + rng.random((shape[0], 1))
    else:
        turns = 10 ** rng.uniform(-2.3, -0.8) * (relaxing(rng, shape) + rng.uniform(-2, 2))
    return (period * (turns % 1 - rng.choice([0, 0.5]))).round(rng.choice([3, 5, 16]))
