"""`estimate` against kramersmoyal and PyDaddy, on one core each."""

import tempfile
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from harness import Row, measure, peer_python

PEERS = {
    "one lag": ("kramersmoyal", "kramersmoyal==0.4.1", "numpy", "scipy"),
    "default": ("PyDaddy", "pydaddy==1.0.0", "setuptools<81", "numpy==1.23.5", "scipy==1.11.4"),
}


def rows():
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "series.npy"
        for size in 10**7, 10**5:
            np.save(file, lfilter([0.2], [1, -0.98], np.random.default_rng(0).normal(size=size)))
            for mode, (peer, *requirements) in PEERS.items():
                mine = measure("estimate_once.py", mode, file)
                python = peer_python(peer, *requirements)
                other = measure("estimate_once.py", peer, file, python=python)
                yield Row(
                    f"estimate, {mode}, with errors, {size:,} samples",
                    "{seconds:.3f} s, {peak_mb:,.0f} MB".format(**mine),
                    "{}: {seconds:.3f} s, {peak_mb:,.0f} MB".format(peer, **other),
                    f"{other['seconds'] / mine['seconds']:.2f}x",
                )
