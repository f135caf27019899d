"""The source behind a function or class, as a tree that can be changed and run apart from it."""

import __future__

import ast
import copy
import dataclasses
import inspect
import linecache
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from torch import Tensor

Definition = ast.FunctionDef | ast.ClassDef


class NoSource(Exception):
    """The piece was not made by a `def` or a `class` whose lines can be read."""


class Program:
    """A piece's definition, after those of the helpers that it uses.

    A helper is part of the program if `belongs(helper, its code)`. Any other is called as it is.
    """

    def __init__(self, piece: Any, belongs: Callable[[Any, CodeType], bool]) -> None:
        self.tree = ast.Module([], [])
        self._belongs, self._seen = belongs, {id(piece)}
        self._scope: dict[str, Any] = {}
        if not (functions := functions_in(piece)):
            raise NoSource
        self.filename = functions[0].__code__.co_filename
        self._name = self._add(piece)

    def build(self, tree: ast.Module | None = None, **names: Any) -> Any:
        """A new piece. It has its own copy of each global container, so it spoils no cache."""
        scope = {name: _own_copy(value) for name, value in self._scope.items()} | names
        flags = __future__.annotations.compiler_flag
        exec(compile(tree or self.tree, self.filename, "exec", flags), scope)
        return scope[self._name]

    def with_definition(self, source: str, scope: dict[str, Any]) -> "Program":
        """A copy with another definition of the piece, which finds its names in `scope`."""
        other = copy.copy(self)
        other.tree = ast.Module([*self.tree.body[:-1], *ast.parse(source).body], [])
        other._scope = {name: scope[name] for name in names_in(other.tree) & scope.keys()}
        other._scope = self._scope | other._scope
        return other

    def containers(self) -> dict[str, list | dict | set]:
        """The global lists, dicts and sets that it names."""
        return {n: v for n, v in self._scope.items() if isinstance(v, list | dict | set)}

    def _add(self, piece: Any) -> str:
        functions = functions_in(piece)
        node = copy.deepcopy(_definition(piece, functions))
        if not (hasattr(piece, "__wrapped__") or dataclasses.is_dataclass(piece)):
            node.decorator_list = []  # they only took note of it, and once is enough
        visible = dict(functions[0].__globals__)
        for function in functions:
            visible |= inspect.getclosurevars(function).nonlocals
        self._scope["__name__"] = visible.get("__name__")
        for name in sorted(names_in(node) & visible.keys()):
            helper = self._scope[name] = visible[name]
            inside = functions_in(helper) if id(helper) not in self._seen else []
            if inside and helper.__name__ == name and self._belongs(helper, inside[0].__code__):
                self._seen.add(id(helper))
                self._add(helper)
        self.tree.body.append(node)
        return node.name


def functions_in(piece: Any) -> list[FunctionType]:
    """A function itself, or a class's methods, its own first. Those without source are left out."""
    if not isinstance(piece, type):
        members = [piece] if isinstance(piece, FunctionType) or _is_cached(piece) else []
    else:
        own = [cls for cls in piece.__mro__ if cls.__module__ == piece.__module__]
        members = [getattr(m, "__func__", m) for cls in own for m in vars(cls).values()]
    inner = [inspect.unwrap(member) for member in members if callable(member)]
    functions = [each for each in inner if isinstance(each, FunctionType)]
    return [f for f in functions if f.__name__ != "<lambda>" and _lines(f.__code__)]


def names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _definition(piece: Any, functions: list[FunctionType]) -> Definition:
    code = functions[0].__code__
    name = piece.__name__ if isinstance(piece, type) else code.co_name
    named = [node for node in _definitions("".join(_lines(code))) if node.name == name]
    around = [node for node in named if code.co_firstlineno in _span(node)]
    if not (found := around or named):
        raise NoSource
    return found[-1]


def _span(node: Definition) -> range:
    first = min(each.lineno for each in [node, *node.decorator_list])
    return range(first, (node.end_lineno or node.lineno) + 1)


@lru_cache(maxsize=64)
def _definitions(source: str) -> list[Definition]:
    def inside(node: ast.AST) -> Iterator[Definition]:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, Definition):
                yield child
            if isinstance(child, ast.stmt):
                yield from inside(child)

    return list(inside(ast.parse(source)))


def _lines(code: CodeType) -> list[str]:
    return linecache.getlines(code.co_filename)


def _is_cached(piece: Any) -> bool:
    return hasattr(type(piece), "cache_clear")


def _own_copy(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.detach().clone()
    return copy.copy(value) if isinstance(value, list | dict | set) else value
