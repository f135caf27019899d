"""Rewriting a program so that it reports to a `Trace`. `y = f(x)` becomes:

with _trace.statement(0):
    y = _trace.end(_trace.begin(1), f(x))
    _trace.store("y", y, False)
"""

import ast
import copy
from typing import Any

from autograder.locating.sites import Site, is_step, reads, stores

_LEFT_ALONE = ast.Global | ast.Nonlocal | ast.Import | ast.ImportFrom | ast.ClassDef | ast.Match


def instrumented(tree: ast.Module) -> tuple[ast.Module, list[Site]]:
    """A new tree, and the sites that its numbers stand for. Those keep the nodes of the old one."""
    rewriter = _Rewriter()
    body = [rewriter.definition(node, "") for node in tree.body]
    return ast.Module(body, []), rewriter.sites


class _Rewriter:
    """Each method takes a node, and returns a rewritten copy."""

    def __init__(self) -> None:
        self.sites: list[Site] = []

    def definition(self, node: Any, owner: str) -> ast.stmt:
        if isinstance(node, ast.ClassDef):
            return _with_body(node, [self.definition(item, f"{node.name}.") for item in node.body])
        return (
            self._function(node, owner + node.name) if isinstance(node, ast.FunctionDef) else node
        )

    def _function(self, node: ast.FunctionDef, function: str) -> ast.stmt:
        names = [a.arg for a in ast.walk(node.args) if isinstance(a, ast.arg) and a.arg != "self"]
        arguments = "".join(f", {name}={name}" for name in names)
        entry = _parsed(f"_trace.enter({self._site(node, node, function)}{arguments})", node)
        return _with_body(node, [entry, *(self._statement(each, function) for each in node.body)])

    def _statement(self, node: ast.stmt, function: str) -> ast.stmt:
        if isinstance(node, ast.FunctionDef):  # an inner function shares the variables
            return self._function(node, function)
        if isinstance(node, _LEFT_ALONE):
            return node
        block = _parsed(f"with _trace.statement({self._site(node, node, function)}): 0", node)
        noted = [
            _parsed(f"_trace.store({n!r}, {n}, {changed})", node) for n, changed in stores(node)
        ]
        new = self._parts(node, node, function)
        if isinstance(new, ast.For):
            new.body[:0], noted = noted, []
        return _with_body(block, [new, *noted])

    def _parts(self, node: Any, statement: ast.stmt, function: str) -> Any:
        def rewritten(child: Any) -> Any:
            if isinstance(child, ast.stmt):
                return self._statement(child, function)
            if not isinstance(child, ast.AST) or isinstance(child, ast.JoinedStr):
                return child
            new = self._parts(child, statement, function)
            if not is_step(child, node):
                return new
            site = self._site(child, statement, function)
            call = _parsed(f"_trace.end(_trace.begin({site}), 0)", child).value
            call.args[1] = new
            return call

        new = copy.copy(node)
        for name, value in ast.iter_fields(node):
            setattr(
                new,
                name,
                list(map(rewritten, value)) if isinstance(value, list) else rewritten(value),
            )
        return new

    def _site(self, node: Any, statement: ast.stmt, function: str) -> int:
        self.sites.append(Site(node, statement, function, tuple(reads(node))))
        return len(self.sites) - 1


def _with_body(node: Any, body: list[ast.stmt]) -> ast.stmt:
    new = copy.copy(node)
    new.body = body
    return new


def _parsed(source: str, at: ast.AST) -> Any:
    statement = ast.parse(source).body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, at)
    return statement
