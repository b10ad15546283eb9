"""Find a model's class by name, on the driver and on workers where it is not installed."""

import ast
import hashlib
import inspect
import linecache
import os
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import decode_source, find_spec
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any, Self

from swarm_core.errors import InputError, SwarmError
from swarm_core.models import BUILT_IN
from swarm_core.models.protocol import Model
from swarm_flows.settings import unknown

_loading = RLock()


@dataclass(frozen=True)
class ModelSource:
    """A model's file travels as its text, so that an edit during a run changes nothing."""

    class_name: str
    module: str | None = None
    path: Path | None = None
    text: bytes = b""
    digest: str | None = None  # None for a built-in model

    @classmethod
    def find(cls, name: str, folder: Path) -> Self:
        """A file is looked for in `folder`, and then in the working folder."""
        place, _, class_name = BUILT_IN.get(name, name).rpartition(":")
        if name in BUILT_IN:
            return cls(class_name, place)
        if not place or not class_name.isidentifier():
            complaint = unknown("model", name, BUILT_IN)
            raise InputError(f'{complaint} (your own is named like "my_model.py:MyModel")')
        if place.endswith(".py"):
            options = [base / Path(place).expanduser() for base in (folder, Path.cwd())]
            path = next((option.resolve() for option in options if option.is_file()), None)
            if path is None:
                raise InputError(f"no such file: {options[0]}")
            return cls(class_name, None, path, path.read_bytes(), _digest(path, path.parent))
        try:
            spec = find_spec(place)
        except (ImportError, ValueError):
            spec = None
        if spec is None or spec.origin is None:
            raise InputError(f"no installed module named {place!r}; a file's name ends in .py")
        path = Path(spec.origin)
        root = path.parents[place.count(".") + bool(spec.submodule_search_locations)]
        # An installed package's neighbours are libraries, and no part of the model.
        return cls(class_name, place, path, digest=_digest(path, root, place.partition(".")[0]))

    def load(self) -> type[Model]:
        with self.blamed(), _loading:
            module = import_module(self.module) if self.module else _execute(self)
        found = getattr(module, self.class_name, None)
        if not isinstance(found, type):
            classes = [name for name, value in vars(module).items() if isinstance(value, type)]
            raise InputError(f"{self.path}: {unknown('class', self.class_name, classes)}")
        return found

    def defaults(self) -> dict[str, Any]:
        """Those that a config could spell."""
        declared = inspect.signature(self.load()).parameters.values()
        return {p.name: p.default for p in declared if type(p.default) in (bool, int, float, str)}

    def _check_names(self, given: Mapping[str, Any]) -> None:
        declared = inspect.signature(self.load()).parameters.values()
        named = {
            one.name: one
            for one in declared
            if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)
        }
        if not any(one.kind is one.VAR_KEYWORD for one in declared):
            for name in given.keys() - named.keys():
                raise InputError(unknown("parameter", name, named))
        for name, one in named.items():
            if one.default is one.empty and name not in given:
                raise InputError(f"{self.class_name} needs the parameter {name!r}")

    def build(self, parameters: Mapping[str, Any]) -> Model:
        model_class = self.load()
        self._check_names(parameters)
        with self.blamed():
            return model_class(**parameters)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Report an exception from the user's code by its own file and line."""
        try:
            yield
        except SwarmError:
            raise
        except Exception as error:
            if isinstance(error, SyntaxError) and error.filename:
                raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}") from None
            frames = traceback.extract_tb(error.__traceback__)
            own = [
                one for one in frames if self.path and Path(one.filename).parent == self.path.parent
            ]
            if not own:
                raise
            place = f"{own[-1].filename}, line {own[-1].lineno}, in {own[-1].name}"
            raise SwarmError(f"{place}: {type(error).__name__}: {error}") from error


@cache
def _execute(source: ModelSource) -> ModuleType:
    assert source.path
    module = ModuleType(f"swarm_flows_model_{source.digest}")
    module.__file__ = str(source.path)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    if str(source.path.parent) not in sys.path:
        sys.path.append(str(source.path.parent))
    code = compile(source.text, source.path, "exec", dont_inherit=True)
    # Rules are traced from their source, which must be this text whatever the file now holds.
    lines = decode_source(source.text).splitlines(keepends=True)
    linecache.cache[str(source.path)] = len(source.text), None, lines, str(source.path)
    exec(code, vars(module))
    return module


def _digest(path: Path, root: Path, package: str = "") -> str:
    """Of the file, and all that it imports from `root`, or from that one `package` there."""
    packages = [folder / "__init__.py" for folder in path.parents if root in folder.parents]
    files, digest = [path, *filter(Path.is_file, packages)], hashlib.sha256()
    for file in files:
        digest.update(text := file.read_bytes())
        try:
            nodes = list(ast.walk(ast.parse(text)))
        except (SyntaxError, ValueError):
            continue  # loading it will say where
        imported = {other for node in nodes for other in _imported(node, file, root)}
        own = {other for other in imported if other.is_relative_to(root / package)}
        files += sorted(other for other in own if other.is_file() and other not in files)
    return digest.hexdigest()[:16]


def _imported(node: ast.AST, file: Path, root: Path) -> Iterator[Path]:
    """The files that a statement may run, whether or not they exist."""
    names: list[str] = []
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        names = [f"{node.module or ''}.{alias.name}" for alias in node.names]
        root = file.joinpath(*[".."] * node.level) if node.level else root
    for name in names:
        folder = Path(os.path.normpath(root))
        for part in filter(None, name.split(".")):
            yield from (folder / f"{part}.py", folder / part / "__init__.py")
            if part == "*":
                yield from folder.glob("*.py")
            folder /= part
