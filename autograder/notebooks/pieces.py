"""The pieces that an answer or a lesson builds on: the student's own, or else the reference's."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from types import CodeType, FunctionType
from typing import Any

import reference
from autograder.catalogue import exercises
from autograder.rebind import rebind


def earlier_pieces(exercise: str, own: Mapping[str, Any]) -> dict[str, Any]:
    """What this exercise's answer may use. `own` holds the student's passing answers so far."""
    return assemble(list(takewhile(lambda name: name != exercise, exercises())), own)


def originals() -> dict[str, Any]:
    """The reference's answer to each exercise, and the code that it gives beside them."""
    given = {name: getattr(reference, name) for name in reference.__all__}
    return given | {name: exercise.reference for name, exercise in exercises().items()}


def assemble(names: list[str], own: Mapping[str, Any]) -> dict[str, Any]:
    """These exercises' pieces, and the given code. All that is not in `own` is built on `own`."""
    library = originals()
    built = {name: own[name] for name in names if name in own}

    def build(name: str) -> Any:
        if name not in built:
            piece = built[name] = library[name]
            parts = {n: build(n) for n, part in _looked_up(piece).items() if part is library.get(n)}
            if any(part is not library[n] for n, part in parts.items()):
                built[name] = rebind(piece, parts)
        return built[name]

    return {name: build(name) for name in library if name in names or name not in exercises()}


def _looked_up(piece: Any) -> dict[str, Any]:
    """The functions and classes that a function, or a class's methods, look up by name."""
    members = vars(piece).values() if isinstance(piece, type) else [piece]
    return {
        name: member.__globals__[name]
        for member in members
        if isinstance(member, FunctionType)
        for name in _names(member.__code__)
        if callable(member.__globals__.get(name))
    }


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
