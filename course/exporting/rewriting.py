"""Small changes to a statement's text, which keep its comments and its layout."""

import ast
import copy
import re
from collections.abc import Iterator, Mapping

from autograder.notebooks.slicing import Step

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)

# A line, a range of that line's bytes, and what to put there.
Edit = tuple[int, int, int, str]


def only_aliases_pieces(source: str) -> bool:
    """Whether a statement is like `softmax, attention = pieces.softmax, pieces.attention`."""
    match ast.parse(source).body:
        case [ast.Assign([target], value)] if pieces_used(source):
            return ast.unparse(target) == ast.unparse(value).replace("pieces.", "")
    return False


def pieces_used(source: str) -> list[str]:
    """Each NAME of a `pieces.NAME`."""
    return [name for node in ast.walk(ast.parse(source)) if (name := _piece(node))]


def single_imports(step: Step) -> dict[str, ast.Import | ast.ImportFrom]:
    """An import split into one for each name that is needed, by that name."""
    node = ast.parse(step.source).body[0]
    found = {}
    if isinstance(node, ast.Import | ast.ImportFrom):
        for alias in node.names:
            name = alias.asname or alias.name.partition(".")[0]
            if name in step.gives or not step.gives:
                found[name] = single = copy.copy(node)
                single.names = [alias]
    return found


def rewrite(source: str, renames: Mapping[str, str]) -> str:
    """A statement with global names changed, and with `pieces.NAME` as plain `NAME`."""
    lines = [line.encode() for line in source.split("\n")]
    statement = ast.parse(source).body[0]
    for line, start, end, text in sorted(_edits(statement, renames), reverse=True):
        lines[line - 1] = lines[line - 1][:start] + text.encode() + lines[line - 1][end:]
    source = b"\n".join(lines).decode()
    if isinstance(statement, ast.FunctionDef | ast.ClassDef) and statement.name in renames:
        header = rf"(?m)^(def|class)\s+{statement.name}\b"
        source = re.sub(header, rf"\1 {renames[statement.name]}", source, count=1)
    return re.sub(r"(?m)^[ \t]*# YOUR CODE HERE\n", "", source)


def _edits(node: ast.AST, renames: Mapping[str, str]) -> Iterator[Edit]:
    if isinstance(node, ast.Name | ast.Attribute):
        text = renames.get(node.id) if isinstance(node, ast.Name) else _piece(node)
        if text:
            text = "False" if _piece(node) == "grading" else text
            yield node.lineno, node.col_offset, node.end_col_offset or 0, text
            return
    for child in ast.iter_child_nodes(node):
        is_inside = isinstance(node, SCOPES) and child is not node.args
        yield from _edits(child, _without_locals(node, renames) if is_inside else renames)


def _without_locals(function: ast.AST, renames: Mapping[str, str]) -> dict[str, str]:
    nodes = list(ast.walk(function))
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    local -= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    return {name: alias for name, alias in renames.items() if name not in local}


def _piece(node: ast.AST) -> str:
    match node:
        case ast.Attribute(ast.Name("pieces"), name):
            return name
    return ""
