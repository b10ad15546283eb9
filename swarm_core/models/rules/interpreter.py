"""Run a user's scalar Python on terms. What does not depend on the agent simply runs."""

import ast
import inspect
import linecache
import operator
import random
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from types import CodeType, FunctionType, GeneratorType, MethodType
from typing import Any, NamedTuple

import numpy as np

from swarm_core.errors import InputError
from swarm_core.models.rules import functions
from swarm_core.models.rules.branching import Merger, refill
from swarm_core.models.rules.source import TRACER, statements
from swarm_core.models.rules.terms import Term, Untraceable, truth

MOST_STATEMENTS, LONGEST_TABLE = 20_000, 256
_LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy"} - {"__main__"}
_GENERATORS = random.Random, np.random.RandomState, np.random.Generator
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Is": lambda a, b: _identical(a, b),
    "IsNot": lambda a, b: functions.negation(_identical(a, b)),
}
_VARYING_LOOP = (
    "a loop must take the same turns for every agent. Loop over a fixed range with an if inside, "
    "and no break or return, or write a GroupRule"
)

Later = Callable[[], Any]


class Interpreter(Merger):
    """Its methods stand in for the expressions that `source.statements` has rewritten."""

    statements_run = 0
    negation = staticmethod(functions.negation)

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        function = getattr(function, "py_func", function)  # one that was compiled by numba
        owner, name = (getattr(function, key, None) for key in ("__self__", "__name__"))
        if isinstance(owner, _GENERATORS) or name == "rvs":  # as SciPy's distributions have
            raise Untraceable("draw every random number from the rng that update is given")
        if isinstance(function, partial):
            return self.call(function.func, *function.args, *args, **function.keywords | keywords)
        if isinstance(function, MethodType) and _is_users(function.__func__):
            return self.call(function.__func__, function.__self__, *args, **keywords)
        if _is_users(function):
            return _Frame(self, function, args, keywords).result()
        if function is map:
            return [self.call(args[0], *row) for row in zip(*args[1:], strict=False)]
        if known := getattr(function, "__hash__", None) and functions.FUNCTIONS.get(function):
            args = tuple(list(arg) if isinstance(arg, GeneratorType) else arg for arg in args)
            function = known if _holds_terms([*args, *keywords.values()]) else function
        elif isinstance(function, np.ufunc) and _holds_terms(args):
            float(next(arg for arg in args if isinstance(arg, Term)))  # says what to do
        return function(*args, **keywords)

    def choose(self, test: Any, yes: Later, no: Later) -> Any:
        if isinstance(condition := truth(test), Term):
            return self.merged(condition, yes(), no())
        return yes() if condition else no()

    def both(self, first: Any, *rest: Later) -> Any:
        if not rest:
            return first
        return self.choose(first, lambda: self.both(rest[0](), *rest[1:]), _as(first, False))

    def either(self, first: Any, *rest: Later) -> Any:
        if not rest:
            return first
        return self.choose(first, _as(first, True), lambda: self.either(rest[0](), *rest[1:]))

    def compare(self, names: str, left: Any, first: Later, *rest: Later) -> Any:
        (name, _, others), right = names.partition(" "), first()
        if name not in ("In", "NotIn"):
            result = _COMPARISONS[name](left, right)
        else:
            traced = isinstance(left, Term)
            result = self.call(any, [left == one for one in right]) if traced else left in right
            result = result if name == "In" else self.negation(result)
        return self.both(result, lambda: self.compare(others, right, *rest)) if rest else result

    def item(self, table: Any, index: Any) -> Any:
        """A place that depends on the agent gives NaN if it is not in the table."""
        if not _holds_terms([index]):
            return table[index]
        table = table.tolist() if isinstance(table, np.ndarray) else table
        if isinstance(index, tuple):
            return self.item(self.item(table, index[0]), index[1:] if index[2:] else index[1])
        if len(table) > LONGEST_TABLE:
            raise Untraceable(f"a table may have at most {LONGEST_TABLE} entries. Use a field")
        if not isinstance(table, Mapping):
            table, index = dict(enumerate(table)), index + (index < 0) * len(table)
        found = _nan_like(next(iter(table.values())))
        for key, value in table.items():
            found = self.merged(index == key, value, found)
        return found


def _nan_like(entry: Any) -> Any:
    return list(map(_nan_like, entry)) if isinstance(entry, tuple | list) else np.nan


class _Returned(NamedTuple):
    value: Any


_BREAK = object()


class _Frame:
    """One call of a user's function. Its variables and its module's share one namespace."""

    def __init__(
        self, tracer: Interpreter, function: FunctionType, args: Any, keywords: Any
    ) -> None:
        self._tracer, self._function = tracer, function
        bound = inspect.signature(function, follow_wrapped=False).bind(*args, **keywords)
        bound.apply_defaults()
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        closure = {name: cell.cell_contents for name, cell in cells}
        self._names = function.__globals__ | closure | bound.arguments | {TRACER: tracer}

    def result(self) -> Any:
        self._tracer.scopes.append(self._variables)
        try:
            return self._run(statements(self._function)).value
        finally:
            self._tracer.scopes.pop()

    def _variables(self) -> list[Any]:
        shared = self._function.__globals__
        nested = TRACER in shared  # so the variables of the function around it are its globals
        return [
            value
            for name, value in self._names.items()
            if (nested or value is not shared.get(name)) and not name.startswith("__")
        ]

    def _run(self, block: list[ast.stmt]) -> Any:
        """What was returned, a break, or None on reaching the end of a loop's body or a branch."""
        todo = block[::-1]
        while todo:
            statement = todo.pop()
            if isinstance(statement, ast.Continue):
                return None
            try:
                if outcome := self._execute(statement, todo):
                    return outcome
            except InputError:
                raise
            except Exception as error:
                raise _located(error, self._function.__code__.co_filename, statement) from None
        return None

    def _execute(self, statement: ast.stmt, todo: list[ast.stmt]) -> Any:
        self._tracer.statements_run += 1
        if self._tracer.statements_run > MOST_STATEMENTS:
            raise Untraceable(f"this takes over {MOST_STATEMENTS:,} statements. Write a GroupRule")
        match statement:
            case ast.Return(value):
                return _Returned(value and self._evaluate(value))
            case ast.Break():
                return _BREAK
            case ast.If(test, body, orelse):
                if isinstance(condition := truth(self._evaluate(test)), Term):
                    return self._branch(condition, statement, todo)
                todo += (body if condition else orelse)[::-1]
            case ast.For() | ast.While():
                for _ in self._turns(statement):
                    if outcome := self._run(statement.body):
                        return None if outcome is _BREAK else outcome
                todo += statement.orelse[::-1]
            case _:
                _check_plain(statement)
                self._evaluate(statement)
                self._tracer.check_frozen()
        return None

    def _turns(self, loop: ast.For | ast.While) -> Iterator[None]:
        if isinstance(loop, ast.For):
            for item in self._evaluate(loop.iter):
                self._names[_ITEM] = item
                self._evaluate(_taking_item(loop))
                del self._names[_ITEM]
                yield
        else:
            while not isinstance(condition := truth(self._evaluate(loop.test)), Term):
                if not condition:
                    return
                yield
            raise Untraceable(_VARYING_LOOP)

    def _branch(self, condition: Term, statement: ast.If, todo: list[ast.stmt]) -> Any:
        # Where a way may leave early, each takes the rest of the block with it.
        rest: list[ast.stmt] = []
        if _contains(statement, ast.Return, ast.Break, ast.Continue):
            rest, todo[:] = todo[::-1], []
        names, before, own = self._names, self._names.copy(), self._variables()
        if any(isinstance(value, Iterator) for value in own):
            raise Untraceable("both ways of this if would use up one iterator. Make that a list")

        def way(block: list[ast.stmt]) -> tuple[Any, dict[str, Any]]:
            refill(names, before)
            return self._run(block + rest), names.copy()

        ways = partial(way, statement.body), partial(way, statement.orelse)
        (yes, after_yes), (no, after_no) = self._tracer.both_ways(condition, ways, own)
        refill(names, before)
        if isinstance(yes, _Returned) and isinstance(no, _Returned):
            return self._tracer.merged(condition, yes, no)
        if yes is not no:
            raise Untraceable(_VARYING_LOOP)
        refill(names, self._tracer.variables(condition, after_yes, after_no))
        return yes

    def _evaluate(self, node: ast.expr | ast.stmt) -> Any:
        return eval(_compiled(node, self._function.__code__.co_filename), self._names)


_ITEM = "__item__"


@lru_cache(maxsize=1024)
def _taking_item(loop: ast.For) -> ast.stmt:
    assignment = ast.Assign([loop.target], ast.Name(_ITEM, ast.Load()))
    return ast.fix_missing_locations(ast.copy_location(assignment, loop))


@lru_cache(maxsize=8192)
def _compiled(node: ast.expr | ast.stmt, file: str) -> CodeType:
    if any(
        isinstance(part, ast.Lambda) and _contains(part, ast.NamedExpr) for part in ast.walk(node)
    ):
        raise Untraceable(":= cannot be compiled here. Assign on a line of its own")
    if isinstance(node, ast.expr):
        return compile(ast.Expression(node), file, "eval", dont_inherit=True)
    return compile(ast.Module([node], []), file, "exec", dont_inherit=True)


@lru_cache(maxsize=8192)
def _contains(statement: ast.AST, *kinds: type) -> bool:
    return any(isinstance(node, kinds) for node in ast.walk(statement))


@lru_cache(maxsize=8192)
def _check_plain(statement: ast.stmt) -> None:
    if isinstance(statement, ast.Try | ast.With | ast.Match | ast.Raise):
        raise Untraceable(f"{type(statement).__name__.lower()} cannot be compiled. Use if")
    if _contains(statement, ast.Global, ast.Nonlocal) or any(
        isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        for node in ast.walk(statement)
    ):
        raise Untraceable(
            "a rule changes only its own variables. Keep this in a field of the state, and have "
            'update return its new value, as in {"x": me.x + 1}'
        )


def _located(error: Exception, file: str, statement: ast.stmt) -> InputError:
    frames = [one for one in traceback.extract_tb(error.__traceback__) if one.filename == file]
    line = (frames[-1].lineno if frames else None) or statement.lineno
    why = f"{type(error).__name__}: {error}".replace("Draws.", "rng.")
    if isinstance(error, Untraceable):
        why = str(error)
    elif isinstance(error, TypeError) and re.search(r"'Term'|^(least|most)\(|<lambda>", str(error)):
        why = "this cannot be done with an agent's numbers. Write it with if and arithmetic"
    return InputError(f"{file}, line {line}, `{linecache.getline(file, line).strip()}`: {why}")


def _is_users(function: Any) -> bool:
    if not isinstance(function, FunctionType) or inspect.isgeneratorfunction(function):
        return False
    module = function.__globals__.get("__name__", "")
    return not (
        TRACER in function.__code__.co_names  # a lambda that has been rewritten already
        or module.partition(".")[0] in _LIBRARIES
        or module.startswith(f"{__package__}.")
    )


def _identical(a: Any, b: Any) -> Any:
    truths = all(not one.kind if isinstance(one, Term) else isinstance(one, bool) for one in (a, b))
    return a == b if truths else a is b


def _holds_terms(values: Any) -> bool:
    return any(
        _holds_terms(value) if isinstance(value, tuple | list) else isinstance(value, Term)
        for value in values
    )


def _as(first: Any, known: bool) -> Later:
    """The value of `first`, where it is known to be true or false."""
    return lambda: known if isinstance(first, Term) and not first.kind else first
