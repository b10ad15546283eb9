"""The docs' snippets, run in order as a reader would. One that starts `# name.ext` is a file."""

import doctest
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page",
    [
        "own-model",
        "own-data",
        *(pytest.param(page, marks=pytest.mark.slow) for page in ("config", "store", "python")),
        pytest.param("group-rules", marks=pytest.mark.slow),
        "agent-rules",
    ],
)
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    text, names = (ROOT / "docs" / f"{page}.md").read_text(), {}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S):
        if file := re.match(r"# (\w+\.\w+)\n", code):
            Path(file[1]).write_text(code)
        elif language == "sh":
            subprocess.run(["sh", "-ec", code], check=True)
        elif language == "python":
            exec(code, names)
    assert page in ("python", "agent-rules") or list(tmp_path.glob("*-report/index.html"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    "module", ["swarm_core.estimation", "swarm_core.analysis", "swarm_core.dynamics.sde"]
)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(import_module(module))
    assert attempted
    assert not failed
