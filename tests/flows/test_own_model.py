import re

import pytest

from commands import swarm_flows
from swarm_core.errors import InputError, SwarmError
from swarm_flows.model_source import ModelSource
from swarm_flows.study import load_study

SMALL = [
    "--set=coarse.walkers=64",
    "--set=coarse.steps=200",
    "--set=coarse.bursts=32",
    "--no-report",
]
MODEL = """import numpy as np
from helper import RATE

class Drifter:
    dt = 0.1
    def __init__(self, limit=np.inf):
        self.limit = limit
    def initial(self, n, rng):
        return {"x": np.zeros(n)}
    def step(self, state, rng):
        if state["x"].max() > self.limit:
            raise RuntimeError("too far")
        return {"x": (1 - RATE) * state["x"] + rng.normal(size=len(state["x"]))}
    def observe(self, state):
        return {"x": state["x"]}
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/drifter.py").write_text(MODEL)
    (tmp_path / "study/helper.py").write_text("RATE = 0.1\n")
    (tmp_path / "study/c.toml").write_text('[model]\nname = "drifter.py:Drifter"\n')
    return tmp_path


def test_it_runs_from_elsewhere_and_an_edit_is_a_changed_config(folder):
    assert "relaxation time" in swarm_flows("run", "study/c.toml", *SMALL, cwd=folder).stdout
    for name in ("helper.py", "drifter.py"):
        text = (file := folder / "study" / name).read_text()
        file.write_text(text + "# changed\n")
        refusal = swarm_flows("run", "study/c.toml", *SMALL, cwd=folder, check=False).stderr
        assert "was edited" in refusal
        file.write_text(text)


def test_an_exception_on_a_worker_shows_its_own_line(folder):
    done = swarm_flows("run", "study/c.toml", "--set=model.limit=11", cwd=folder, check=False)
    assert done.stderr.endswith("drifter.py, line 12, in step: RuntimeError: too far\n")


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("class Drifter:\n  def (", InputError, "line 2"),
        ("import absent_library", SwarmError, "line 1.*absent_library"),
        ("class Driftr: pass", InputError, "did you mean 'Driftr'"),
        ("class Drifter:\n  def __init__(self, size): pass", InputError, "parameter 'size'"),
        ("class Drifter: pass", InputError, "needs a method named initial"),
    ],
)
def test_a_broken_file_is_named(folder, text, error, message):
    (folder / "study/drifter.py").write_text(text)
    with pytest.raises(error, match=message):
        load_study(folder / "study/c.toml")


def test_an_installed_model_by_its_module():
    study = load_study({"model": {"name": "support:OrnsteinUhlenbeck", "rate": 2.0}})
    assert (study.model().rate, study.variable) == (2.0, "x")


@pytest.mark.parametrize(
    "statement", ["from lib import rules", "import lib.rules as rules", "from lib.rules import *"]
)
def test_an_edit_anywhere_in_an_imported_package_is_noticed(tmp_path, statement):
    files = {
        "model.py": statement,
        "lib/__init__.py": "",
        "lib/rules.py": "from .deep import rate",
        "lib/deep/__init__.py": "",
        "lib/deep/rate.py": "from .. import base",
        "lib/base.py": "",
        "lib/unused.py": "",
    }
    (tmp_path / "lib/deep").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    for name, text in files.items():
        before = ModelSource.find("model.py:Model", tmp_path).digest
        (tmp_path / name).write_text(text + "\n# changed")
        noticed = ModelSource.find("model.py:Model", tmp_path).digest != before
        assert noticed == (name != "lib/unused.py"), name


def test_a_crash_names_the_signal_and_the_model(folder):
    crashing = MODEL.replace('raise RuntimeError("too far")', "__import__('ctypes').string_at(0)")
    (folder / "study/drifter.py").write_text(crashing)
    done = swarm_flows("run", "study/c.toml", "--set=model.limit=11", cwd=folder, check=False)
    assert re.search(r"error: .*drifter\.py:Drifter.*Segmentation fault", done.stderr)
