"""The cells that one line of a lesson's source stands for."""

import ast
import inspect
from collections.abc import Iterator

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

import reference
from autograder import catalogue
from course.building import BuildError
from course.building.answers import answer_source, names_bound


def place_exercises(cells: list[NotebookNode]) -> Iterator[NotebookNode]:
    """The cells, with each `exercise="NAME"` and `given="NAME"` written out in full."""
    defined: set[str] = set()
    for cell in cells:
        for made in _expand(cell, defined):
            if made.metadata.get("role") in ("setup", "answer"):
                defined |= _names_defined(made.source)
            yield made


def _expand(cell: NotebookNode, defined: set[str]) -> list[NotebookNode]:
    match cell.metadata:
        case {"exercise": name, **rest} | {"given": name, **rest} if rest or cell.source:
            raise BuildError(f"the line that places {name} must stand alone in its cell")
        case {"exercise": name}:
            return list(_exercise_cells(name, defined))
        case {"given": name} if name in reference.__all__:
            source = inspect.getsource(getattr(reference, name)).rstrip()
            return [_cell(source, role="setup", id=f"given-{name}")]
        case {"given": name}:
            raise BuildError(f"the reference exports nothing named {name}")
    return [cell]


def _exercise_cells(name: str, defined: set[str]) -> Iterator[NotebookNode]:
    if not (exercise := catalogue.exercises().get(name)):
        raise BuildError(f"autograder/exercises/__init__.py lists no exercise named {name}")
    if unknown := exercise.points.keys() - exercise.parts:
        raise BuildError(f"{name} has points for {min(unknown)!r}, which is no part of it")
    yield _cell(answer_source(exercise.reference, defined | {name}), role="answer", id=name)
    for part in exercise.parts:
        source = f'check("{name}", {name}, part="{part}")'
        yield _cell(source, role="test", id=f"{name}-{part}", points=exercise.points.get(part, 1))


def _cell(source: str, **header: object) -> NotebookNode:
    return new_code_cell(source, metadata=header)


def _names_defined(source: str) -> set[str]:
    try:
        return {name for statement in ast.parse(source).body for name in names_bound(statement)}
    except SyntaxError:  # IPython's own syntax, such as a magic
        return set()
