"""The one way that kernels are compiled."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.extending import intrinsic, register_jitable

from swarm_core.machine import processor

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(*, cache: bool = True, **options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk, without the GIL, and with NumPy's rules for division."""

    def decorate(function: Function) -> Function:
        compiled = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
        if cache:
            # Raised when no folder is writable; each process then compiles for itself.
            with suppress(RuntimeError):
                compiled._cache = _CacheOfCallees(function)  # type: ignore[no-untyped-call]
        return cast(Function, compiled)

    return decorate


def inlined(function: Function) -> Function:
    """A part of a kernel, which costs nothing to call. It may not allocate or return arrays."""
    register_jitable(forceinline=True, error_model="numpy", _nrt=False)(function)
    return function


def instructions(typer: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel that writes its own LLVM instructions: numba's `intrinsic`."""
    made: Callable[..., Any] = intrinsic(prefer_literal=True)(typer)
    return made


class _FilesOfProcessor(CompileResultCacheImpl):
    """numba numbers its files without a lock, so a node could load another processor's code."""

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        base = super().get_filename_base(fullname, abiflags)  # type: ignore[no-untyped-call]
        return f"{base}.{processor()}"


class _CacheOfCallees(FunctionCache):
    """numba watches only a kernel's own file, and would run stale copies of what it imports."""

    _impl_class = _FilesOfProcessor

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        sources = sorted(_imported_sources(self._py_func.__globals__, set()))
        digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
        return super()._index_key(signature, codegen), digest  # type: ignore[no-untyped-call]


def _imported_sources(namespace: dict[str, Any], found: set[Path]) -> set[Path]:
    """The files of the same package whose functions or modules a namespace holds, at any depth."""
    package = namespace["__name__"].partition(".")[0]
    for value in list(namespace.values()):
        if callable(value) or inspect.ismodule(value):
            module = inspect.getmodule(value)
            if module and module.__name__.partition(".")[0] == package:
                path = Path(inspect.getfile(module))
                if path not in found:
                    found.add(path)
                    _imported_sources(vars(module), found)
    return found
