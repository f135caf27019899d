"""Split a code cell into top-level statements, and see which names each binds and uses."""

import ast
import re
import symtable
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from autograder.notebooks.reading import Cell

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
COMPOUND = (ast.If, ast.For, ast.While, ast.Try, ast.With, ast.Match)

# Magics that only wrap Python, and what IPython makes of all the others and of `!` commands.
WRAPPING_MAGIC = re.compile(r"(?m)^(?:%%(?:time|capture|prun)\b.*|([ \t]*)%time[ \t]+)")
IPYTHON_CALL = re.compile(r"(?m)^([ \t]*+).*\bget_ipython\(\)\.(?:run_\w+|system|getoutput)\(.*")
LOOKS_DEFINED = re.compile(r"(?m)^(?:[ \t]*(?:def|class)[ \t]+(\w+)|(\w+)[ \t]*=)")


@dataclass(frozen=True, eq=False)
class Statement:
    """One top-level statement, or a whole cell that Python cannot parse."""

    cell: Cell
    line: int  # where it starts in the cell, from 1
    source: str
    binds: frozenset[str] = frozenset()
    changes: frozenset[str] = frozenset()  # `table[0] = 1` and `table.append(1)` change `table`
    uses: frozenset[str] = frozenset()  # as it runs
    uses_later: frozenset[str] = frozenset()  # when a function that it defines is called
    is_import: bool = False
    is_stub: bool = False  # it still reaches `raise NotImplementedError`
    error: str = ""  # the syntax error, with its line


def statements_of(cell: Cell) -> list[Statement]:
    """The cell's statements, without its magics and shell commands. Nothing is run."""
    return [replace(statement, cell=cell) for statement in _statements(cell.source, cell.number)]


@lru_cache(maxsize=200)  # in a class's notebooks, most cells are the same
def _statements(source: str, number: int) -> list[Statement]:
    cell = Cell(number, "code", source)
    with warnings.catch_warnings(action="ignore"):  # such as SyntaxWarning for "\w"
        try:
            code, tree = _parse(cell.source)
            lines = code.split("\n")
            return [_statement(cell, node, lines) for node in tree.body]
        except SyntaxError as error:
            text = f": {error.text.strip()[:120]}" if error.text else ""
            problem = f"a syntax error on line {error.lineno or 1} ({error.msg}){text}"
        except (ValueError, RecursionError, MemoryError):
            problem = "code that Python cannot parse"
    names = frozenset(a or b for a, b in LOOKS_DEFINED.findall(cell.source))
    return [Statement(cell, 1, cell.source, names, error=f"Cell {cell.number} has {problem}")]


def _parse(source: str) -> tuple[str, ast.Module]:
    try:
        tree = ast.parse(source)
    except SyntaxError:
        source = _without_magics(source)
        tree = ast.parse(source)
    # Some errors, such as a `return` that lost its indent, show only when compiling.
    compile(tree, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return source, tree


def _without_magics(source: str) -> str:
    """Plain Python with the same line numbers, and `pass` for each line that needs IPython."""
    from IPython.core.inputtransformer2 import TransformerManager

    source = WRAPPING_MAGIC.sub(r"\1", source)
    blank_lines = source[: len(source) - len(source.lstrip())].count("\n")  # IPython drops them
    try:
        python = TransformerManager().transform_cell(source)
    except Exception:  # its tokenizer gives up on some broken code; Python's will say why
        return source
    return "\n" * blank_lines + IPYTHON_CALL.sub(r"\1pass", python)


def _statement(cell: Cell, node: ast.stmt, lines: list[str]) -> Statement:
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    own_lines = lines[first - 1 : node.end_lineno]
    shares_a_line = (
        node.col_offset or own_lines[-1].encode()[node.end_col_offset :].strip()[:1] == b";"
    )
    source = ast.unparse(node) if shares_a_line else "\n".join(own_lines)

    nodes = list(_run_at_once(node))
    loop_variables = _names([n.target for n in nodes if isinstance(n, ast.comprehension)])
    binds = {node.name} if isinstance(node, ast.ClassDef) else _bound(nodes) - loop_variables
    uses = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
    if isinstance(node, (ast.AugAssign, *COMPOUND)):
        uses |= binds  # it may build on an earlier value, or leave that in place
    return Statement(
        cell,
        first,
        source,
        binds=frozenset(binds),
        changes=frozenset(() if isinstance(node, ast.ClassDef) else map(_changed, nodes)) - {""},
        uses=frozenset(uses - loop_variables),
        uses_later=frozenset(_globals(symtable.symtable(source, "<cell>", "exec"))),
        is_import=isinstance(node, ast.Import | ast.ImportFrom),
        is_stub=any(isinstance(n, FUNCTIONS) and _is_stub(n.body) for n in nodes),
    )


def _run_at_once(node: ast.AST) -> Iterator[ast.AST]:
    """Every node under this one, except the bodies of functions."""
    yield node
    if isinstance(node, (*FUNCTIONS, ast.Lambda)):
        children = [node.args, *getattr(node, "decorator_list", []), getattr(node, "returns", None)]
    else:
        children = list(ast.iter_child_nodes(node))
    for child in filter(None, children):
        yield from _run_at_once(child)


def _names(nodes: list[ast.expr]) -> set[str]:
    return {n.id for node in nodes for n in ast.walk(node) if isinstance(n, ast.Name)}


def _bound(nodes: list[ast.AST]) -> set[str]:
    names = set()
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
    return names


def _changed(node: ast.AST) -> str:
    """The name whose value this node changes in place, if it does."""
    match node:
        case ast.Expr(ast.Call(ast.Name("setattr"), [target, *_])):
            pass
        case ast.Expr(ast.Call(ast.Attribute() as target)):
            pass
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            target = node
        case _:
            return ""
    while isinstance(target, ast.Attribute | ast.Subscript):
        target = target.value
    return target.id if isinstance(target, ast.Name) else ""


def _globals(table: symtable.SymbolTable) -> Iterator[str]:
    """The global names that the functions and classes in a scope look up."""
    for scope in table.get_children():
        yield from (s.get_name() for s in scope.get_symbols() if s.is_global())
        yield from _globals(scope)


def _is_stub(body: list[ast.stmt]) -> bool:
    for statement in body:
        if isinstance(statement, ast.Raise):
            return "NotImplementedError" in ast.unparse(statement)
        if any(isinstance(node, ast.Return) for node in ast.walk(statement)):
            return False
    return False
