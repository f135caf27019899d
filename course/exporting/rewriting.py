"""Renaming the global names in a statement's text, which keeps its comments and its layout."""

import ast
import re
from collections.abc import Iterator, Mapping

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
MARKERS = re.compile(r"(?m)^[ \t]*(# YOUR CODE HERE|### (BEGIN|END) SOLUTION)\n?")


def rewrite(source: str, renames: Mapping[str, str]) -> str:
    lines = [line.encode() for line in source.split("\n")]
    renames = {old: new for old, new in renames.items() if old != new}
    for line, start, old, new in sorted(_edits(ast.parse(source), renames), reverse=True):
        before, rest = lines[line - 1][:start], lines[line - 1][start:].decode()
        lines[line - 1] = before + re.sub(rf"\b{re.escape(old)}\b", new, rest, count=1).encode()
    return MARKERS.sub("", b"\n".join(lines).decode()).rstrip()


def _edits(node: ast.AST, renames: Mapping[str, str]) -> Iterator[tuple[int, int, str, str]]:
    """Each is a line, the byte from which to look in it, a word, and what to put for that."""
    match node:
        case ast.Name(name) | ast.FunctionDef(name) | ast.ClassDef(name) if name in renames:
            yield node.lineno, node.col_offset, name, renames[name]
        case ast.alias(name, None) if name in renames:
            yield node.lineno, node.col_offset, name, f"{name} as {renames[name]}"
        case ast.alias(name, str(alias)) if alias in renames:
            yield node.lineno, node.col_offset + len(name), alias, renames[alias]
        case ast.Global(names):
            yield from (
                (node.lineno, node.col_offset, n, renames[n]) for n in names if n in renames
            )
    inner = _without_locals(node, renames) if isinstance(node, FUNCTIONS) else renames
    for child in ast.iter_child_nodes(node):
        is_outside = isinstance(child, ast.arguments) or child in getattr(
            node, "decorator_list", ()
        )
        edits = _edits(child, renames if is_outside else inner)
        if isinstance(node, ast.ClassDef) and isinstance(child, ast.stmt):  # it names an attribute
            edits = (edit for edit in edits if edit[:2] != (child.lineno, child.col_offset))
        yield from edits


def _without_locals(function: ast.AST, renames: Mapping[str, str]) -> dict[str, str]:
    nodes = list(ast.walk(function))
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    local -= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    return {name: alias for name, alias in renames.items() if name not in local}
