"""An answer cell, made from the reference's code with nbgrader's markers around the solution."""

import ast
import inspect
import itertools
import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from course.building import BuildError

GIVEN = "  # given"
NOT_FOR_STUDENTS = re.compile(rf"({GIVEN}|  # type: ignore.*)$", re.MULTILINE)


def answer_source(piece: Any, defined: set[str]) -> str:
    """A function or class of the reference, for a lesson whose cells define these names.

    What else the solution needs from its module, such as a helper, is written out inside it.
    """
    text = inspect.getsource(inspect.getmodule(piece) or piece)
    lines, module = text.splitlines(), ast.parse(text).body
    [node] = [statement for statement in module if piece.__name__ in names_bound(statement)]

    cell = {number: lines[number - 1] for number in _line_numbers(node)}
    for member in node.body if isinstance(node, ast.ClassDef) else [node]:
        if isinstance(member, ast.AnnAssign) and member.value is None:
            del cell[member.lineno]  # the type of a buffer, for mypy: it would name the solution
        elif isinstance(member, ast.FunctionDef) and GIVEN not in lines[member.lineno - 1]:
            for solution in _solutions(member, lines):
                first, last = _line_numbers(solution[0])[0], _line_numbers(solution[-1])[-1]
                while lines[first - 2].lstrip().startswith("#"):
                    first -= 1
                indent = " " * solution[0].col_offset
                opening = "### BEGIN SOLUTION\n" + _needed_by(solution, module, lines, defined)
                cell[first] = textwrap.indent(opening, indent) + cell[first]
                cell[last] += f"\n{indent}### END SOLUTION"
    source = NOT_FOR_STUDENTS.sub("", "\n".join(cell.values()))
    return re.sub(r"\n{3,}", "\n\n", source)


def names_bound(statement: ast.stmt) -> set[str]:
    """The names that a top-level statement defines."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    return _names([statement], ast.Store)


def _solutions(function: ast.FunctionDef, lines: list[str]) -> Iterator[list[ast.stmt]]:
    """Each run of statements that the student writes."""

    def is_given(statement: ast.stmt) -> bool:
        line = lines[statement.lineno - 1]
        return line.endswith(GIVEN) or line.strip() == "super().__init__()"

    body = function.body[1:] if ast.get_docstring(function) else function.body
    return (list(run) for given, run in itertools.groupby(body, is_given) if not given)


def _needed_by(
    solution: list[ast.stmt], module: list[ast.stmt], lines: list[str], defined: set[str]
) -> str:
    """The source of what a solution uses from its module, and the lesson does not define."""
    used, source = _names(solution, ast.Load), ""
    for extra in reversed(module):  # a module defines a name before it uses it
        if wanted := names_bound(extra) & (used - defined):
            if isinstance(extra, ast.ImportFrom) and str(extra.module).startswith("reference"):
                raise BuildError(f"an answer uses {min(wanted)}, so a set-up cell must define it")
            used |= _names([extra], ast.Load)
            source = "".join(f"{lines[n - 1]}\n" for n in _line_numbers(extra)) + "\n" + source
    return source


def _names(statements: Iterable[ast.stmt], use: type[ast.expr_context]) -> set[str]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, use)}


def _line_numbers(statement: ast.stmt) -> range:
    first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
    return range(first, (statement.end_lineno or first) + 1)
