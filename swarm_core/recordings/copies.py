"""Tracks that are exact copies of others, which would make every error too small."""

import hashlib

import numpy as np

from swarm_core.arrays import Array
from swarm_core.recordings.chance import FALSE_ALARM
from swarm_core.recordings.recording import Recording
from swarm_core.recordings.trace import Trace


def find_copies(recording: Recording) -> Array:
    """Whether each track repeats an earlier one, in more detail than chance would."""
    values, starts = recording.values, recording.starts
    lengths = np.diff(starts)
    copies = np.zeros(len(lengths), bool)
    if len(lengths) < 2:
        return copies
    probes = values[0, starts[:-1, None] + lengths[:, None] * np.arange(8) // 8]
    keys = lengths + (np.nan_to_num(probes) / np.arange(11, 19)).sum(axis=1) * np.pi
    _, key, shared = np.unique(keys, return_inverse=True, return_counts=True)
    if shared.max() == 1:
        return copies

    # Short tracks of discrete data do coincide. Each turn in a track makes that less likely.
    trace = Trace(values[0], starts, None)
    kinds = np.unique(trace.steps[trace.steps > 0].astype(np.float32), return_counts=True)[1]
    same_turn = (kinds**2).sum() / max(kinds.sum(), 1) ** 2 / 2 or 0.5
    enough = np.log(FALSE_ALARM / len(lengths) ** 2) / np.log(same_turn)
    seen: set[bytes] = set()
    for index in np.flatnonzero(shared[key] > 1):
        track = values[:, starts[index] : starts[index + 1]]
        digest = hashlib.sha256(track.tobytes()).digest()
        if digest in seen:
            turns = np.abs(np.diff(track[0][~np.isnan(track[0])], 2)) > trace.resolution / 2
            copies[index] = np.count_nonzero(turns) > 2 * enough
        seen.add(digest)
    return copies
