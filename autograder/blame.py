"""Whether the fault lies in another exercise, which an answer calls."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from autograder import catalogue, linking
from autograder.checks import Exercise
from autograder.checks.answer import Answer
from autograder.checks.finding import first_finding
from autograder.rebind import functions_of


def own_helpers(answer: Answer[Exercise]) -> dict[str, Any]:
    """The student's answers to other exercises that this one names."""
    scope, library = _scope(answer), linking.originals()
    named = linking.names_used(answer.piece) & catalogue.exercises().keys() - {answer.exercise.name}
    pieces = {name: scope.get(name) for name in sorted(named)}
    return {n: p for n, p in pieces.items() if callable(p) and p not in (library[n], answer.piece)}


def at_fault(answer: Answer[Exercise], part: str) -> list[str]:
    """Helpers that fail their own checks, and without whose faults this part would pass."""

    def passes_without(names: Iterable[str]) -> bool:
        with reference_for(names, answer) as again:
            return first_finding(again, part) is None

    helpers = own_helpers(answer)
    if not helpers or not passes_without(helpers):
        return []
    needed = list(helpers)
    for name in helpers:
        if passes_without(others := [other for other in needed if other != name]):
            needed = others
    return needed if all(_fails(helpers[name], catalogue.find(name)) for name in needed) else []


@contextmanager
def reference_for(names: Iterable[str], answer: Answer[Exercise]) -> Iterator[Answer[Exercise]]:
    """The answer, while the reference stands behind some of the names that it uses."""
    scope = _scope(answer)
    swaps = {id(scope[name]): catalogue.find(name).reference for name in names}
    replaced = linking.swap(scope, swaps)
    try:
        yield Answer(answer.piece, answer.exercise, trusted=True) if swaps else answer
    finally:
        scope.update(replaced)


def _scope(answer: Answer[Exercise]) -> dict[str, Any]:
    return next((function.__globals__ for function in functions_of(answer.piece)), {})


def _fails(piece: Any, exercise: Exercise) -> bool:
    helper = Answer(piece, exercise, trusted=True)
    return any(first_finding(helper, part) for part in exercise.parts)
