import importlib
import os
import subprocess
import sys

KERNEL = """
from swarm_core.kernels.jit import kernel
from toy_kernels.part import value

@kernel()
def run():
    return value()
"""
PART = """
from swarm_core.kernels.jit import inlined

@inlined
def value():
    return {}
"""


def test_the_cache_is_used_until_an_imported_file_changes(tmp_path, monkeypatch):
    package = tmp_path / "toy_kernels"
    package.mkdir()
    (package / "whole.py").write_text(KERNEL)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def result_and_cache_hits(value):
        (package / "part.py").write_text(PART.format(value))
        importlib.invalidate_caches()
        run = importlib.import_module("toy_kernels.whole").run
        result = run()
        for name in "toy_kernels", "toy_kernels.whole", "toy_kernels.part":
            del sys.modules[name]
        return result, sum(run.stats.cache_hits.values())

    assert result_and_cache_hits(1) == (1, 0)
    assert result_and_cache_hits(1) == (1, 1)
    assert result_and_cache_hits(2) == (2, 0)


def test_each_type_of_processor_has_files_of_its_own(tmp_path):
    package, cache = tmp_path / "toy_kernels", tmp_path / "cache"
    package.mkdir()
    (package / "whole.py").write_text(KERNEL)
    (package / "part.py").write_text(PART.format(1))

    def files_after_a_run(**variables):
        subprocess.run(
            [sys.executable, "-c", "from toy_kernels.whole import run; run()"],
            cwd=tmp_path,
            env=os.environ | {"NUMBA_CACHE_DIR": str(cache)} | variables,
            check=True,
        )
        return {path: path.read_bytes() for path in cache.rglob("*.nb?")}

    first, both = files_after_a_run(), files_after_a_run(NUMBA_CPU_NAME="generic")
    assert len(both) == 2 * len(first) == 4
    assert first.items() < both.items()
