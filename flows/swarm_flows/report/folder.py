"""Find or make a report's folder, without touching anything that is already there."""

import gc
import glob
import itertools
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from swarm_core.errors import InputError
from swarm_flows.places import beside
from swarm_flows.report.contents import FIGURES, FORMATS
from swarm_flows.store.root import read_root
from swarm_flows.store.status import require_whole

PAGE, DRAFT = "index.html", "index.html.partial"
HEAD_BYTES = 512  # the store's id is within these


def write_report(store: Path, out: Path | None = None) -> Path:
    """Write a report into `out`, or into a new folder beside the store, and return its page."""
    root = read_root(store)
    if not root["complete"]:
        require_whole(store)
    if out is not None:
        _refuse_if_taken(out := out.expanduser())
    with _collector_paused():
        from swarm_flows.report.drawing import draw
        from swarm_flows.report.page import render
        from swarm_flows.report.results import Results
        from swarm_flows.store.groups import open_store

        with open_store(store) as tree:
            results = Results.of(tree)
            pictures = draw(results)
            page = render(root, results, pictures)
    files = {
        f"{picture.name}.{ending}": content
        for picture in pictures
        for ending, content in picture.files.items()
    }
    folder = out or _new_folder(beside(store, "report"))
    folder.mkdir(parents=True, exist_ok=True)
    _write(folder, files | {DRAFT: page.encode(errors="replace")})
    return folder / PAGE


def ensure_report(store: Path) -> Path:
    """The page of the report beside this very store, which is written if there is none."""
    default, store_id = beside(store, "report"), read_root(store)["store_id"].encode()
    numbered = default.parent.glob(f"{glob.escape(default.name)}-[0-9]*")
    for folder in (default, *sorted(numbered)):
        with suppress(OSError), (folder / PAGE).open("rb") as page:
            if store_id in page.read(HEAD_BYTES):
                return folder / PAGE
    return write_report(store)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """matplotlib makes so many objects that looking for garbage takes a seventh of the time."""
    with ExitStack() as after:
        if gc.isenabled():
            after.callback(gc.enable)
        gc.disable()
        yield


def _refuse_if_taken(out: Path) -> None:
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder; choose another --out")
    for name in (PAGE, DRAFT, *map(".".join, itertools.product(FIGURES, FORMATS))):
        if os.path.lexists(out / name):
            raise InputError(f"{out / name} exists, and is left as it is; choose another --out")


def _new_folder(default: Path) -> Path:
    folder, number = default, 1
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            number += 1
            folder = default.with_name(f"{default.name}-{number}")
        else:
            return folder


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    """The page gets its name last, so a folder that has one is whole."""
    with ExitStack() as undo:
        for name, content in files.items():
            with (folder / name).open("xb") as file:
                undo.callback((folder / name).unlink)
                file.write(content)
        (folder / DRAFT).rename(folder / PAGE)
        undo.pop_all()
