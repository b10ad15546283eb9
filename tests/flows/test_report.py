"""Reports of small real stores."""

import base64
import gc
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import t as student

import swarm_flows
from swarm_core.errors import InputError
from swarm_core.inference.checks import RULES
from swarm_core.sampling.reference import slip_threshold
from swarm_flows.measurements import estimate_into
from swarm_flows.readers.series import read_series
from swarm_flows.report import ensure_report, write_report
from swarm_flows.report.checks import MEANINGS, checks_made
from swarm_flows.report.figures import (
    coordinates,
    drift_diffusion,
    free_energy,
    lags,
    predictions,
    sweep_free_energy,
    sweep_times,
)
from swarm_flows.report.results import Results, observed
from swarm_flows.report.sheet import Sheet
from swarm_flows.report.ticks import logarithmic, settle
from swarm_flows.store.groups import open_store
from swarm_flows.store.root import read_root, update_root
from swarm_flows.summary import number_text

ODD = r"_$\bad{$<script>魚"
SMALL = {"range": [-0.6, 0.9], "bins": 15, "walkers": 128, "bursts": 128, "lags": [2, 20, 100]}
TETHER = """
import numpy as np
from scipy.special import exprel

class Tether:
    # <script>: pushed against a spring, and so running away if there is none.
    def __init__(self, spring=0.0, kind="plain"):
        self.spring, self.dt = spring, 1.0

    def initial(self, n, rng):
        return {"x": np.zeros(n)}

    def step(self, state, rng, time=1):
        x, k = state["x"], self.spring * time
        kick = np.sqrt(0.01 * time * exprel(-2 * k)) * rng.standard_normal(len(x))
        return {"x": x * np.exp(-k) + 0.01 * time * exprel(-k) + kick}

    def observe(self, state):
        return state

    def advance(self, state, at, record, rng):
        rows = [(state := self.step(state, rng, time))["x"] for time in np.diff(at, prepend=0)]
        return state, {name: np.array(rows) for name in record}
"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())
        self.figures = self.values("figure", "id")

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        self.text += " " * (tag == "td")

    def handle_data(self, data):
        self.text += data

    def values(self, tag, attribute):
        return [attrs.get(attribute) for name, attrs in self.tags if name == tag]


def run(folder, **tables):
    config = {"model": {"name": "stick_slip"}, "coarse": SMALL} | tables
    swarm_flows.run(config, folder / "study.zarr", report=False).close()
    return folder / "study.zarr"


def run_tether(folder, **tables):
    (folder / "tether.py").write_text(TETHER)
    model = {"name": f"{folder / 'tether.py'}:Tether"}
    return run(folder, model=model, coarse=SMALL | {"steps": 500, "lags": [2, 4, 10]}, **tables)


def series(*poles, noise=0.0):
    kicks, errors = np.random.default_rng(0).normal(size=(2, 30_000))
    return lfilter([1], np.poly(poles).real, kicks) + noise * errors


def estimated(folder, name="x", values=None, **options):
    values = series(0.9) if values is None else values
    np.savetxt(folder / "x.csv", values, header=name, comments="", encoding="utf-8")
    estimate_into(folder / "x.zarr", name, read_series([folder / "x.csv"], dt=0.5), options)
    return folder / "x.zarr"


def results(store):
    with open_store(store) as tree:
        return Results.of(tree)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return run(
        tmp_path_factory.mktemp("study"),
        reference={"replicas": 16, "steps": 100_000, "compare": {"p_inf": [0.1, 0.2]}},
        diffusion_map={"samples": 200, "sigma": 0.5, "components": 4},
    )


@pytest.fixture(scope="module")
def page(study):
    return write_report(study, None)


@pytest.fixture(scope="module")
def escaped(tmp_path_factory):
    """It has nothing to draw, so its report takes no time."""
    return run_tether(tmp_path_factory.mktemp("escaped"))


@pytest.fixture
def store(escaped, tmp_path):
    return shutil.copytree(escaped, tmp_path / "a[1].zarr")


def test_the_page_gives_verdict_then_numbers_then_figures_then_config(study, page):
    text, coarse = Page(page).text, read_root(study)["summary"][0]
    parts = [
        *coarse["verdict"],
        number_text(coarse["numbers"][0]),
        "Figure 1.",
        "model.p_inf = 0.2",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert f"numpy {np.__version__}" in text


def test_the_page_holds_the_same_figures_as_its_folder_and_needs_nothing_else(page):
    parsed = Page(page)
    assert parsed.figures == [
        *("trajectories", "coordinates", "free_energy", "drift_diffusion", "predictions"),
        *("lags", "diffusion_map", "sigma"),
    ]
    assert {*parsed.values("a", "href"), "index.html"} == set(contents(page.parent))
    assert not {"script", "link"} & {tag for tag, _ in parsed.tags}
    for name, source in zip(parsed.figures, parsed.values("img", "src"), strict=True):
        png = base64.b64decode(source.removeprefix("data:image/png;base64,"))
        assert png == (page.parent / f"{name}.png").read_bytes()
        pdf = (page.parent / f"{name}.pdf").read_bytes()
        assert b"/FontFile2" in pdf and b"/Type3" not in pdf


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    passage = [["-inf", -2], [2, "inf"]]
    return estimated(
        tmp_path_factory.mktemp("noisy"), values=series(0.9, noise=0.5), passage=passage
    )


def test_captions_give_the_method_and_lags_that_the_store_used(noisy):
    coarse, text = results(noisy).coarse, Page(write_report(noisy)).text
    first, last = coarse.drift_lags.values
    fit = f"from one equation fitted to all lags from {first:.0f} to {last:.0f} frames"
    assert f"The drift, {fit}" in text and f"its exponential decay is {fit}" in text
    assert f"drift and diffusion at a lag of {coarse.fokker_planck_lag.item():.0f} frame" in text
    assert "less the blur" in text and "own gaps and noise" in text
    assert "closest" not in text and "earlier release" not in text
    assert read_root(noisy)["summary"][0]["numbers"][0]["note"].startswith("fitted to lags")


def test_a_relaxation_time_that_is_not_the_equations_is_called_measured(noisy):
    found = results(noisy)
    other = found.coarse.assign(relaxation_time=found.coarse.relaxation_time * 1.01)
    assert "decay is measured between lags of" in lags.plate(replace(found, coarse=other)).caption


def test_predictions_are_drawn_against_what_was_measured(noisy):
    coarse, sheet = results(noisy).coarse, predictions.plate(results(noisy))
    pairs = [
        ("free_energy_measured", "free_energy_predicted"),
        ("correlation", "correlation_predicted"),
        ("relaxation_time_by_lag", "relaxation_time_predicted"),
        ("passage_time_counted", "passage_time_most"),
    ]
    for axes, (measured, predicted) in zip(sheet.figure.axes, pairs, strict=True):
        dots, _, line, *_ = (line.get_ydata() for line in axes.lines)
        assert np.isin(dots[np.isfinite(dots)], coarse[measured]).all()
        assert np.isin(line[np.isfinite(line)], coarse[predicted]).all()
        assert np.isfinite(dots).any() and np.isfinite(line).any()
    assert "failed" not in sheet.caption.lower()


def test_an_oscillation_shows_which_checks_failed_and_no_best_estimate(tmp_path):
    store = estimated(tmp_path, values=series(0.95 + 0.2j, 0.95 - 0.2j))
    found, parsed = results(store), Page(write_report(store))
    for name in RULES:
        check = found.coarse.sel(check=name)
        row = re.search(rf" {name} {re.escape(MEANINGS[name])} (\S+) (\S+) (\w+)", parsed.text)
        assert bool(row) == bool(check.check_failed or check.check_value.notnull())
        if row:
            value = float(row[1].replace("unknown", "nan"))
            assert value == pytest.approx(check.check_value.item(), rel=0.05, nan_ok=True)
            assert float(row[2]) == check.check_limit
            assert row[3] == ("failed" if check.check_failed else "passed")
    assert "failed: correlation" in [t.get_text() for t in predictions.plate(found).figure.texts]
    assert "no best estimate of drift or diffusion" in parsed.text
    assert "noise left in" in free_energy.plate(found).caption
    assert not re.search(r"\bnan\b", parsed.text)


def test_a_value_just_past_its_limit_does_not_read_as_the_limit(noisy):
    point = results(noisy).coarse.sel(check=["halves"])
    point = point.assign(check_value=point.check_limit + 1e-4, check_failed=("check", [True]))
    assert float(checks_made(point)[0].value) > point.check_limit.item()


@pytest.mark.parametrize(
    "withheld",
    [
        "drift|drift_slope",
        "(drift|diffusion|mean_diffusion|drift_slope|drift_lags)",
        "relaxation_(time|lags)",
        "free_energy.*",
        "passage_time.*",
    ],
)
def test_figures_do_without_what_is_withheld(noisy, withheld):
    found = results(noisy)
    names = [name for name in found.coarse if re.fullmatch(f"({withheld})(_stderr)?", name)]
    coarse = found.coarse.assign({name: found.coarse[name] * np.nan for name in names})
    for figure in (free_energy, drift_diffusion, predictions, lags):
        if sheet := figure.plate(replace(found, coarse=coarse)):
            sheet.finish()
            assert "nan" not in sheet.caption.split()
            for axes in sheet.figure.axes:
                assert any(np.isfinite(line.get_ydata()).any() for line in axes.lines)


@pytest.mark.parametrize("kind", ["angle", "levels"])
def test_angles_and_uneven_levels_get_every_figure(tmp_path, kind):
    if kind == "angle":
        store = estimated(tmp_path, values=30 * series(0.95) % 360, period=360)
    else:
        walk = np.random.default_rng(0).choice([-1, 0, 1], 30_000, p=[0.05, 0.9, 0.05]).cumsum()
        store = estimated(tmp_path, values=np.array([0, 1, 2, 4, 7, 7, 4, 2, 1, 0.0])[walk % 10])
    figures = Page(write_report(store)).figures
    assert figures == ["free_energy", "drift_diffusion", "predictions", "lags"]


NAMED = """
class Named(Tether):
    def observe(self, state):
        return {name: state["x"] + k for k, name in enumerate(NAMES)}

    def features(self, state):
        return state["x"][:, None]

    def advance(self, state, at, record, rng):
        state, rows = super().advance(state, at, ["x"], rng)
        return state, {name: self.observe(rows)[name] for name in record}
"""
# Attributes of a group, methods of a Dataset, dimensions, and results that a group may lack.
NAMES = [
    *("position", "variable", "observables", "main_case", "settled", "sigma", "stick_slip"),
    *("values", "sizes", "attrs", "step", "observed_step", "case", "sample", "q", "speed"),
    *("mean_speed", "speed_by_q", "fast", "machine", "agent_position", "interval_factor"),
]


@pytest.mark.parametrize("position", [None, "step"])
def test_observables_may_have_any_name(tmp_path, position):
    (tmp_path / "named.py").write_text(f"{TETHER}{NAMED}\nNAMES = {NAMES}")
    store = run(
        tmp_path,
        model={"name": f"{tmp_path / 'named.py'}:Named", "spring": 0.1},
        coarse=SMALL | {"steps": 500, "lags": [2]},
        reference={"replicas": 8, "steps": 2000, "burn_in": 100, "trace_steps": 100}
        | ({"position": position} if position else {}),
        **({"diffusion_map": {"samples": 50, "components": 2}} if position else {}),
    )
    parsed, found = Page(write_report(store)), results(store)
    assert ("trajectories" in parsed.figures) == ("mean speed" in parsed.text) == bool(position)
    traces = np.array([found.reference[observed(name)].values[0] for name in NAMES])
    assert (traces - traces[0]).mean(axis=1) == pytest.approx(range(len(NAMES)))
    panels = coordinates.plate(found).figure.axes
    labels = ["step", "position", "Φ(2)"] if position else ["position"]
    assert [axes.get_ylabel() for axes in panels] == labels
    assert panels[0].lines[0].get_ydata() == pytest.approx(traces[NAMES.index(labels[0])])


def test_the_band_of_the_direct_simulation_is_student_t(study):
    found = results(study)
    axes = free_energy.plate(found).figure.axes[0]
    point = found.reference.sel(q=0.45, method="nearest")
    outline = np.concatenate([path.vertices for path in axes.collections[-1].get_paths()])
    edges = outline[outline[:, 0] == point.q.item(), 1]
    assert edges.mean() == pytest.approx(point.free_energy.item())
    assert np.ptp(edges) / 2 == pytest.approx(
        student.ppf(0.975, 7) * point.free_energy_stderr.item()
    )


def test_the_group_sticks_while_the_informed_agent_is_ahead(study, page):
    reference = results(study).reference
    lead, fast = reference[observed("R")].sel(case="p_inf = 0.2").values, reference.fast.values
    assert lead[~fast].mean() > 0.3 > lead[fast].mean()
    assert "The slip stretches of p_inf = 0.2 are shaded" in Page(page).text


def test_only_a_slow_well_beside_a_fast_one_is_stick_and_slip():
    speed = np.linspace(-2, 2, 401)
    assert slip_threshold(speed, 20 * speed**2 * (speed - 1) ** 2) == pytest.approx(0.5)
    assert slip_threshold(speed, 20 * speed**2 * (speed + 1) ** 2) == pytest.approx(0.5)
    for energy in (speed**2, (speed**2 - 1) ** 2, np.full(401, np.nan)):
        assert slip_threshold(speed, energy) is None


def test_a_system_that_escapes_gets_its_verdict_and_no_empty_axes(store):
    parsed = Page(write_report(store, None))
    assert "escapes for good" in parsed.text and "nothing to draw" in parsed.text
    assert "# <script>: pushed" in parsed.text and "x: there is no free energy." in parsed.text
    assert not parsed.figures and not re.search(r"\bnan\b", parsed.text)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    sweep = {"model.spring": [0.1, 0.0], "model.kind": [ODD]}
    return run_tether(tmp_path_factory.mktemp("swept"), sweep=sweep)


@pytest.mark.parametrize("flag", [None, "converged", "good_coordinate"])
def test_a_point_that_failed_is_never_drawn_like_a_good_one(swept, flag):
    found = results(swept)
    steady = found.sweep.free_energy.notnull().any("q")
    flags = {"converged": steady, "good_coordinate": steady}
    flags |= {flag: steady & False} if flag else {}
    found = replace(found, sweep=found.sweep.assign(flags))
    profiles = sweep_free_energy.plate(found).figure
    assert (profiles.axes[0].lines[-1].get_linestyle() != "-") == bool(flag)
    assert ("failed verdict" in [t.get_text() for t in profiles.legends[0].texts]) == bool(flag)
    (face,) = [
        line.get_markerfacecolor()
        for line in sweep_times.plate(found).figure.axes[0].lines
        if line.get_marker() == "o" and np.isfinite(line.get_ydata()).any()
    ]
    assert (face == "white") == bool(flag)


def test_a_sweep_marks_the_point_that_has_no_free_energy(swept):
    parsed = Page(write_report(swept, None))
    assert parsed.figures == [
        "sweep_free_energy",
        "bifurcation",
        "sweep_times",
        "sweep_drift_diffusion",
    ]
    assert re.search(rf" 0\.1 {re.escape(ODD)} \w+ (yes|not shown) yes", parsed.text)
    assert f" 0 {ODD} no not shown none" in parsed.text
    assert not parsed.values("script", "src")
    assert parsed.text.count(f"halves {MEANINGS['halves']}") == 1
    relaxation = sweep_times.plate(results(swept)).figure.axes[0]
    assert [list(line.get_xdata()) for line in relaxation.lines if line.get_marker() == "x"] == [
        [0]
    ]


@pytest.mark.parametrize("components", [1, 3])
def test_a_map_of_plain_points(tmp_path, components):
    points = np.random.default_rng(0).uniform(size=(200, 2)) * [3, 1]
    swarm_flows.embed(points, 0.5, components=components, out=tmp_path / "map.zarr")
    parsed = Page(write_report(tmp_path / "map.zarr", None))
    assert parsed.figures == ["diffusion_map", "sigma"]
    assert "Diffusion map: solved" in parsed.text


def test_the_users_text_stays_text_and_their_settings_are_left_alone(tmp_path, caplog):
    store = estimated(tmp_path, ODD, lag=[1])
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        before = matplotlib.rcParams.copy()
        parsed = Page(write_report(store, None))
        assert matplotlib.rcParams.copy() == before and gc.isenabled()
    assert f"Coarse dynamics of {ODD}" in parsed.text and not parsed.values("script", "src")
    assert parsed.figures == ["free_energy", "drift_diffusion"]
    assert "The drift, at a lag of 1 frame." in parsed.text
    assert drift_diffusion.plate(results(store)).figure.axes[0].get_xlabel() == ODD
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_a_report_that_fails_half_way_leaves_nothing(tmp_path, monkeypatch):
    store, out = estimated(tmp_path, lag=[1]), tmp_path / "out"
    # Someone takes one of the names after they were checked.
    out.mkdir()
    monkeypatch.setattr(gc, "disable", lambda: (out / "drift_diffusion.pdf").write_text("theirs"))
    with pytest.raises(FileExistsError):
        write_report(store, out)
    assert contents(out) == {"drift_diffusion.pdf": b"theirs"}


def test_the_default_folder_is_the_next_free_one(store):
    (store.parent / "a[1]-report").write_text("mine")
    pages = [write_report(store, None) for _ in range(2)]
    assert [page.parent.name for page in pages] == ["a[1]-report-2", "a[1]-report-3"]
    assert (store.parent / "a[1]-report").read_text() == "mine"
    assert ensure_report(store) == pages[0]


def test_only_a_whole_report_of_this_very_store_is_reused(store):
    first = ensure_report(store)
    assert ensure_report(store) == first
    update_root(store, store_id="f" * 32)
    second = ensure_report(store)
    second.rename(second.with_name("index.html.partial"))
    assert len({first, second, ensure_report(store)}) == 3


def test_reusing_a_report_does_not_load_matplotlib(store):
    ensure_report(store)
    code = (
        "import pathlib, sys; from swarm_flows.report import ensure_report;"
        "ensure_report(pathlib.Path(sys.argv[1])); sys.exit('matplotlib' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, store], check=False).returncode == 0


@pytest.mark.parametrize("taken", ["index.html", "lags.pdf"])
def test_out_may_hold_other_files_but_none_of_ours(store, tmp_path, taken):
    out = tmp_path / "out"
    out.mkdir()
    (out / taken).write_text("mine")
    with pytest.raises(InputError, match=f"{taken} exists"):
        write_report(store, out)
    (out / taken).rename(out / "notes")
    with pytest.raises(InputError, match="not a folder"):
        write_report(store, out / "notes" / "deeper")
    assert write_report(store, out) == out / "index.html"
    assert (out / "notes").read_text() == "mine"


def test_a_partial_store_is_refused(store):
    update_root(store, complete=False)
    with pytest.raises(InputError, match="partial"):
        write_report(store, None)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.floats(-30, 30), st.floats(0.01, 25), st.booleans())
def test_tick_labels_are_short_and_true(power, decades, log):
    sheet = Sheet("", 3.5, 2)
    axes = sheet.panel(sheet.whole, "x", "y")
    axes.plot([10**power, 10 ** (power + decades)])
    if log:
        logarithmic(axes, "y")
    labels = settle(axes.yaxis)
    lowered = str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789")
    read = [
        re.sub("(^|×)10(?=[⁻⁰¹²³⁴⁵⁶⁷⁸⁹])", lambda by: "e" if by[1] else "1e", label)
        for label in labels
    ]
    assert len(labels) >= 2 and max(map(len, labels)) <= 11
    assert [float(text.translate(lowered)) for text in read] == pytest.approx(
        list(axes.get_yticks()), rel=1e-6, abs=0
    )
