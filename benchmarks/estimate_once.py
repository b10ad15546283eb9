"""One analysis of an Ornstein–Uhlenbeck series: estimate_once.py TOOL FILE

Every tool is first run on a short piece, so that no one pays for loading.
"""

import json
import sys
import time

import numpy as np


def ours(series, **options):
    from swarm_core import estimate

    estimate(series, dt=0.1, **options)


def kramers_moyal(series):
    from kramersmoyal import km

    km(series, bins=[100], powers=2)


def pydaddy(series):
    from pydaddy import Characterize

    Characterize([series], t=0.1, show_summary=False)


TOOLS = {
    "one lag": lambda series: ours(series, lag=1),
    "default": ours,
    "kramersmoyal": kramers_moyal,
    "PyDaddy": pydaddy,
}

if __name__ == "__main__":
    tool, series = TOOLS[sys.argv[1]], np.load(sys.argv[2])
    tool(series[:20_000])
    start = time.perf_counter()
    tool(series)
    print("\n" + json.dumps({"seconds": time.perf_counter() - start}))
