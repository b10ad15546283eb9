"""Print the table of docs/performance.md: python benchmarks/run.py [NAME ...]"""

import sys
from importlib import import_module

from harness import HERE


def main():
    known = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    names = sys.argv[1:] or known
    if unknown := set(names) - set(known):
        sys.exit(f"no benchmark named {', '.join(unknown)}; choose from {', '.join(known)}")
    print("| Case | swarm-flows | Compared with | Ratio |\n|---|---|---|---|")
    for name in names:
        for row in import_module(f"bench_{name}").rows():
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
