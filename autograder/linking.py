"""Which piece stands behind each name: the student's own, or the reference's."""

import dis
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from types import CodeType
from typing import Any

import reference
from autograder.catalogue import exercises
from autograder.checks.crash import is_students
from autograder.rebind import functions_of, rebind


def originals() -> dict[str, Any]:
    """The reference's answer to each exercise, and the code that it gives beside them."""
    given = {name: getattr(reference, name) for name in reference.__all__}
    return given | {name: exercise.reference for name, exercise in exercises().items()}


class Linked(dict[str, Any]):
    """Pieces by name. Put the student's in; any other is the reference's, built on those."""

    def __init__(self) -> None:
        self.library = originals()

    def __missing__(self, name: str) -> Any:
        piece = self[name] = self.library[name]
        parts = {part: self[part] for part in parts_of(piece) if part in self.library}
        if any(part is not self.library[n] for n, part in parts.items()):
            self[name] = rebind(piece, parts)
        return self[name]


@cache
def parts_of(piece: Any) -> set[str]:
    return {name for function in functions_of(piece) for name in looked_up(function.__code__)}


@contextmanager
def on_the_reference(lesson: str) -> Iterator[set[str]]:
    """For a while, give the running notebook the reference in place of all earlier lessons.

    A grader has only the one notebook, so only then is the verdict the same everywhere.
    """
    notebook = vars(sys.modules["__main__"])
    pieces, library = getattr(notebook.get("pieces"), "__dict__", {}), originals()
    earlier = pieces.keys() & library.keys()
    earlier -= {name for name, exercise in exercises().items() if exercise.lesson == lesson}
    swaps = {id(pieces[name]): library[name] for name in earlier}
    undo = [(scope, swap(scope, swaps)) for scope in (notebook, pieces)]
    try:
        yield earlier
    finally:
        for scope, replaced in undo:
            scope.update(replaced)


def swap(scope: dict[str, Any], new_by_old_id: Mapping[int, Any]) -> dict[str, Any]:
    """Replace some objects under every name that they have, and return what was there."""
    replaced = {
        name: old for name, old in scope.items() if new_by_old_id.get(id(old), old) is not old
    }
    scope.update({name: new_by_old_id[id(old)] for name, old in replaced.items()})
    return replaced


def names_used(piece: Any) -> set[str]:
    """What a student's piece looks up, itself or through their other code, and `import NAME`s."""
    found: set[str] = set()
    waiting = [piece]
    while waiting:
        for function in functions_of(waiting.pop()):
            if is_students(function.__code__):
                new = set(looked_up(function.__code__)) - found
                found |= new
                waiting += map(function.__globals__.get, new)
    return found


def looked_up(code: CodeType) -> Iterator[str]:
    """The global names and the `pieces` that some code reads, and its `import NAME`s."""
    for before, step in pairwise(dis.get_instructions(code)):
        if step.opname == "LOAD_GLOBAL" or (
            before.argval == "pieces" and step.opcode in dis.hasname
        ):
            yield step.argval
        elif step.opname == "IMPORT_NAME":
            yield f"import {step.argval.partition('.')[0]}"
        elif isinstance(step.argval, CodeType):
            yield from looked_up(step.argval)
