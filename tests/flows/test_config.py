import subprocess
import sys

import pytest

from commands import swarm_flows
from swarm_core.errors import InputError
from swarm_flows.bundled import bundled_names
from swarm_flows.study import load_study


@pytest.mark.parametrize("name", bundled_names("configs"))
def test_a_resolved_config_is_itself_a_config(name):
    resolved = load_study(name).resolved()
    assert load_study(resolved).resolved() == resolved


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.p_if=0.1", "unknown parameter 'p_if'; did you mean 'p_inf'"),
        ("model.p_inf=1.5", "p_inf must be a number from 0 to 1"),
        ("model.p_inf=0,2", "p_inf must be a number"),
        ("model.name=stickslip", "did you mean 'stick_slip'"),
        ("model.name=absent.py:Model", "no such file"),
        ("model.name=absent.module:Model", "no installed module"),
        ("Coarse.bins=5", "did you mean 'coarse'"),
        ("coarse.bin=5", "did you mean 'bins'"),
        ("coarse.bins=true", "coarse.bins"),
        ("coarse.bins=1000000", "coarse.bins"),
        ("coarse.variable=r", "did you mean 'R'"),
        ("coarse.range=[1, 0]", "range must be"),
        ("coarse.range=[-0,6, 0,9]", "range must be"),
        ("coarse.range=[0, inf]", "range must be"),
        ("coarse.lags=[0, 2]", "a lag must be"),
        ("coarse.lags=[2, 2]", "twice"),
        ("coarse.passage=[[0, 1], [0.5, 2]]", "do not touch"),
        ("coarse.populations=4", "coarse.populations"),
        ("reference.steps=100", "steps must be at least 2000"),
        ("reference.position=middle", "reference.position"),
        ("reference.compare.p_inf=[2]", "reference.compare: p_inf"),
        ("diffusion_map.sigma=-1", "sigma must be"),
        ("sweep.model.p_inf=[0.1, 7]", "sweep: p_inf"),
        ("sweep.model.p_inf=[0,1, 0,2]", "twice"),
        ("sweep.coarse.bins=[5, 6]", "only parameters"),
        ("seed=-1", "seed"),
        ("seed.x=1", "seed is not a table"),
        ("seed", "KEY=VALUE"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(override, message):
    with pytest.raises(InputError) as error:
        load_study("quick", [override])
    assert message in str(error.value)
    assert "\n" not in str(error.value)


def test_overrides_reach_every_table():
    study = load_study(
        "paper", ["model.rule=printed", 'sweep."model.dt" = [0.1, 0.2]', "reference=false"]
    )
    assert study.model().rule == "printed"
    assert study.points == [{"dt": 0.1}, {"dt": 0.2}]
    assert study.config.reference is None


@pytest.mark.parametrize(
    ("start", "ending"), [("\ufeff", "\n"), ("", "\r\n"), ("\n# title\n", "\n\n")]
)
def test_a_config_as_people_save_it(tmp_path, start, ending):
    text = start + ending.join(["[model]", 'name = "two_choice"', "r3 = 0.08"])
    (tmp_path / "c.toml").write_bytes(text.encode())
    assert load_study(tmp_path / "c.toml").model().r3 == 0.08


def test_the_command_fails_before_it_makes_anything(tmp_path):
    done = swarm_flows("run", "quick", "--set", "coarse.bin=5", cwd=tmp_path, check=False)
    assert done.stderr == "error: quick: coarse: unknown key 'bin'; did you mean 'bins'?\n"
    assert not list(tmp_path.iterdir())


def test_checking_a_config_loads_no_heavy_library():
    code = (
        "import sys, swarm_flows.cli, swarm_flows.store.status, swarm_flows.study as s;"
        "s.load_study('paper');"
        "print({'dask', 'numba', 'scipy', 'xarray', 'zarr', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    "overrides",
    [
        ["coarse.walkers=10000000", "model.n_agents=10000"],
        ["reference.steps=10000000000", "reference.replicas=100000"],
        ["coarse.bursts=100000000", "coarse.lags=[100000000]"],
    ],
)
def test_a_config_too_big_for_the_machine_is_refused(tmp_path, overrides):
    settings = [f"--set={override}" for override in overrides]
    assert "too big" in swarm_flows("run", "quick", *settings, cwd=tmp_path, check=False).stderr
    assert not list(tmp_path.iterdir())


def test_init_writes_a_working_config_and_overwrites_nothing(tmp_path):
    swarm_flows("init", cwd=tmp_path)
    text = (tmp_path / "study.toml").read_text()
    examples = [line.removeprefix("# ") for line in text.splitlines()[2:]]
    (tmp_path / "study.toml").write_text("\n".join(examples))
    assert len(load_study(tmp_path / "study.toml").points) == 3
    assert "already there" in swarm_flows("init", cwd=tmp_path, check=False).stderr
