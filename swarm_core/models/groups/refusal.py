"""Refuse code that cannot be compiled safely, in one message with the user's line."""

import re
from types import CodeType
from typing import Any

from numba import types
from numba.core import ir
from numba.core.compiler import Compiler, DefaultPassBuilder
from numba.core.compiler_machinery import AnalysisPass, register_pass
from numba.core.errors import ForceLiteralArg
from numba.core.typed_passes import NopythonTypeInference

from swarm_core.errors import InputError
from swarm_core.models.groups.rows import NamedRow

_NOISE = re.compile(
    r"\x1b\[[\d;]*m|Failed in \w+ mode pipeline.*|- Resolution failure.*|>>>"
    r"|function Function\(<.*>\) found for signature:"
)
_DETAILS = re.compile(r"\n\s*(?:File \"|During:|There are \d)|\. Raised from")


class RefusingCompiler(Compiler):
    """numba passes an InputError straight up, so the innermost of the user's functions is named."""

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_Vetting, NopythonTypeInference)
        passes.finalize()
        return [passes]

    def compile_extra(self, func: Any) -> Any:
        try:
            return super().compile_extra(func)  # type: ignore[no-untyped-call]
        except (InputError, ForceLiteralArg):
            raise
        except Exception as error:
            raise refusal(func.__code__, error) from None


def refusal(code: CodeType, error: Exception) -> InputError:
    """The gist of numba's pages of complaint about this `code`."""
    text, place = _NOISE.sub("", str(error)), getattr(error, "loc", None)
    line = place.line if place and place.filename == code.co_filename else code.co_firstlineno
    cause = " ".join(_DETAILS.split(text)[0].split())[:300] or type(error).__name__
    if cause.endswith("of type self"):
        cause += ", which offers its numbers, arrays, strings and plain methods"
    elif "re-entrant" in cause:
        cause = "a function may not call itself"
    return InputError(f"{code.co_filename}, line {line}: numba cannot compile this: {cause}")


@register_pass(mutates_CFG=False, analysis_only=True)
class _Vetting(AnalysisPass):
    _name = "vet_group_rule"

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for statement in block.body:
                if fault := _fault(statement, state.typemap):
                    place = statement.loc
                    raise InputError(f"{place.filename}, line {place.line}: {fault}")
        return False


def _fault(statement: Any, kinds: dict[str, Any]) -> str | None:
    if isinstance(statement, ir.Assign):
        # The two ways to an index that numba would not check.
        kind = kinds.get(statement.target.name)
        if isinstance(kind, types.NumpyFlatType):
            return "use .ravel() in place of .flat"
        if isinstance(kind, types.Dispatcher):
            return "a function that is passed to another must be defined at the top of the file"
    elif isinstance(statement, ir.SetAttr):
        owner, name = kinds[statement.target.name], statement.attr
        if isinstance(owner, NamedRow):
            if owner.name != "group":
                return f"{owner}.{name} cannot change; keep all that changes in the state"
            field = owner.members[owner.names.index(name)]
            if field.ndim and kinds[statement.value.name] != field:
                return f"write group.{name}[:] = ..., as this value is not of the field's type"
    return None
