"""`CREATE FUNCTION ... LANGUAGE PYTHON`."""

import ast
import inspect
import sys
import textwrap
import types
from collections.abc import Callable
from typing import Any, cast

from .errors import BadValue, Fatal, Refusal, attempt, name_source
from .values import plain

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


def new_module(name: str, device: str) -> types.ModuleType:
    """For the user's code. Data classes and pickle look it up, but it must hide no other module."""
    module = types.ModuleType(f"dj_sql_user_{name}")
    module.__dict__["DEVICE"] = device
    sys.modules[module.__name__] = module
    return module


def returns(node: ast.AST) -> bool:
    inner = (child for child in ast.iter_child_nodes(node) if not isinstance(child, SCOPES))
    return isinstance(node, ast.Return) or any(map(returns, inner))


class Function:
    def __init__(self, arguments: dict[str, Any]) -> None:
        self.name: str = arguments["name"]
        self.is_batched: bool = arguments["batched"]
        source = textwrap.dedent(arguments["code"]).lstrip(" \t")
        self.file = name_source(self.name, source)
        self.tree = ast.parse(source, self.file)
        self.is_body = returns(self.tree)
        self.function: Callable[..., Any] | None = None
        if not self.is_body:
            self.name = self.defined_name()
        self.compile([])

    def defined_name(self) -> str:
        names = [node.name for node in self.tree.body if isinstance(node, ast.FunctionDef)]
        # SQL folds the case of a name.
        alike = [name for name in names if name.lower() == self.name.lower()]
        if not alike:
            raise Fatal(f"the code neither has a `return` nor defines a function `{self.name}`")
        return self.name if self.name in alike else alike[0]

    def compile(self, parameters: list[str]) -> types.CodeType:
        tree = self.tree
        if self.is_body:
            # Wrapped as a tree, the body keeps its line numbers.
            tree = ast.parse("def _(): pass")
            wrapper = cast(ast.FunctionDef, tree.body[0])
            wrapper.name, wrapper.body = self.name, self.tree.body
            wrapper.args.args = [ast.arg(name) for name in parameters]
        return compile(ast.fix_missing_locations(tree), self.file, "exec")

    def load(self, setting: dict[str, Any]) -> None:
        self.globals = new_module(self.name, setting["device"]).__dict__
        if not self.is_body:
            exec(self.compile([]), self.globals)

    def bind(self, parameters: list[str]) -> Callable[..., Any]:
        """The parameters are known only once rows have come."""
        # A body does not see its own name, which may be a builtin's that it calls.
        scope = {} if self.is_body else self.globals
        try:
            if self.is_body:
                exec(self.compile(parameters), self.globals, scope)
            inspect.signature(scope[self.name]).bind(*parameters)
        except (SyntaxError, TypeError) as error:
            given = ", ".join(parameters)
            raise Fatal(f"`{self.name}` cannot be called with ({given}): {error}") from None
        return cast(Callable[..., Any], scope[self.name])

    def run(self, names: list[str], rows: list[Any], _folders: list[bytes | None]) -> list[Any]:
        function = self.function = self.function or self.bind(names)
        results: list[Any] = [row if isinstance(row, Refusal) else None for row in rows]
        calls = {
            place: list(row.values())
            for place, row in enumerate(rows)
            if results[place] is None and (not row or any(it is not None for it in row.values()))
        }
        if self.is_batched and calls and names:
            values = listed(function(*map(list, zip(*calls.values(), strict=True))), len(calls))
        elif self.is_batched and calls:
            raise Fatal("a batched function needs a parameter")
        else:
            # Copied at once: the function may give the same list again, and change it.
            values = [attempt(lambda *it: plain(function(*it)), *it) for it in calls.values()]
        for place, value in zip(calls, values, strict=True):
            results[place] = value
        return results


def listed(result: Any, count: int) -> list[Any]:
    result = result.to_pylist() if hasattr(result, "to_pylist") else plain(result)
    if not isinstance(result, list):
        raise BadValue(f"a batched function must return a list, not {type(result).__name__}")
    if len(result) != count:
        raise BadValue(f"it returned {len(result)} values for {count} rows")
    return result
