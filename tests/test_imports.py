import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]


def imports(package):
    """What each module imports, at its top or inside a function."""
    found = {}
    for path in package.rglob("*.py"):
        parts = path.relative_to(package.parent).with_suffix("").parts
        names = found.setdefault(".".join(parts).removesuffix(".__init__"), set())
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                base = ".".join([*parts[: -node.level or 0], *filter(None, [node.module])])
                names |= {base, *(f"{base}.{alias.name}" for alias in node.names)}
    return found


def test_the_numerics_know_nothing_of_dask_stores_or_figures():
    forbidden = {"dask", "distributed", "dask_jobqueue", "zarr", "matplotlib", "swarm_flows"}
    for module, names in imports(ROOT / "swarm_core").items():
        assert not forbidden & {name.partition(".")[0] for name in names}, module


def test_no_imports_go_back_and_forth():
    graph = imports(ROOT / "swarm_core") | imports(ROOT / "flows" / "swarm_flows")
    # A package and its own modules may name each other.
    outward = {m: {n for n in names if not m.startswith(f"{n}.")} for m, names in graph.items()}
    assert set(graph) <= set(TopologicalSorter(outward).static_order())
