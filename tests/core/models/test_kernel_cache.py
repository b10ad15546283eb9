import importlib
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
