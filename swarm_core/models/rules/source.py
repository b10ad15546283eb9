"""Find a function's syntax tree, with each expression rewritten so that terms can pass through."""

import ast
import linecache
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from swarm_core.models.rules.terms import Untraceable

TRACER = "__tracer__"  # the name by which rewritten code reaches the `Interpreter`


def statements(function: FunctionType) -> list[ast.stmt]:
    """Those of its body, ending in a return."""
    code = function.__code__
    return _statements(code, "".join(linecache.getlines(code.co_filename, function.__globals__)))


@lru_cache(maxsize=1024)
def _statements(code: CodeType, text: str) -> list[ast.stmt]:
    if not text:
        raise Untraceable(
            f"the source of {code.co_name} cannot be read. Put it in a file, or in a notebook's "
            "cell with no %% magic"
        )
    found = [node for node in ast.walk(ast.parse(text)) if _defines(node, code)]
    if len(found) != 1 or not any(_within(one, code) for one in _compiled(text)):
        if len(found) > 1:
            raise Untraceable("two lambdas share a line. Give each a line of its own")
        raise Untraceable(f"{code.co_filename} has changed since it was imported. Import it again")
    body = found[0].body  # type: ignore[attr-defined]
    whole = [*body, ast.Return()] if isinstance(body, list) else [ast.Return(body)]
    ast.copy_location(whole[-1], found[0])
    rewriter = _Rewriter(code.co_varnames[0] if code.co_argcount else "")
    return [ast.fix_missing_locations(rewriter.visit(statement)) for statement in whole]


def _defines(node: ast.AST, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
        return (
            node.decorator_list[0] if node.decorator_list else node
        ).lineno == code.co_firstlineno
    anonymous = isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno
    return anonymous and code.co_name == "<lambda>"


def _compiled(source: str | CodeType) -> Iterator[CodeType]:
    code = compile(source, "", "exec", dont_inherit=True) if isinstance(source, str) else source
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _compiled(constant)


def _within(written: CodeType, loaded: CodeType) -> bool:
    """Whether the code that was loaded has the written one's place, names and numbers."""
    numbers = {one for one in written.co_consts if isinstance(one, int | float)}
    return (
        (written.co_name, written.co_firstlineno) == (loaded.co_name, loaded.co_firstlineno)
        and set(written.co_names) <= set(loaded.co_names)
        and numbers <= set(loaded.co_consts)
    )


def _traced(method: str, at: ast.AST, *args: ast.expr, keywords: Any = ()) -> ast.expr:
    function = ast.Attribute(ast.Name(TRACER, ast.Load()), method, ast.Load())
    return ast.copy_location(ast.Call(function, list(args), list(keywords)), at)


def _later(value: ast.expr) -> ast.expr:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), value)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, first_argument: str) -> None:
        self._self = first_argument

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return node  # it is rewritten when it is called

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Name) and node.func.id == "super" and not node.args:
            node.args = [ast.Name(name, ast.Load()) for name in ("__class__", self._self)]
        self.generic_visit(node)
        return _traced("call", node, node.func, *node.args, keywords=node.keywords)

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        return _traced("choose", node, node.test, _later(node.body), _later(node.orelse))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        method = "both" if isinstance(node.op, ast.And) else "either"
        return _traced(method, node, node.values[0], *map(_later, node.values[1:]))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _traced("negation", node, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        names = ast.Constant(" ".join(type(op).__name__ for op in node.ops))
        return _traced("compare", node, names, node.left, *map(_later, node.comparators))

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        sliced = any(isinstance(part, ast.Slice) for part in ast.walk(node.slice))
        if sliced or not isinstance(node.ctx, ast.Load):
            return node
        return _traced("item", node, node.value, node.slice)
