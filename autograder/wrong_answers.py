"""Turning an exercise's known mistakes into answers that can be run beside the student's."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from autograder import catalogue
from autograder.checks import Exercise, Mistake
from autograder.checks.answer import Answer
from autograder.checks.editing import apply_edits, edited, source_of
from autograder.rebind import rebind

MOST_PAIRS = 70  # keeps the slowest diagnosis to about a second


@dataclass(frozen=True, eq=False)
class WrongAnswer:
    """An answer that has exactly these mistakes."""

    mistakes: tuple[Mistake, ...]
    answer: Answer[Exercise]
    edits: Mapping[str, str] | None = None  # to the reference's source, if it was made so


@cache
def with_own_mistakes(exercise: Exercise) -> list[WrongAnswer]:
    """One for each wrong code that the exercise lists."""
    return [
        _wrong(exercise, code, mistake)
        if callable(code)
        else replace(_wrong(exercise, edited(exercise.reference, code), mistake), edits=code)
        for mistake in exercise.mistakes
        for code in mistake.code
    ]


@cache
def with_inherited_mistakes(exercise: Exercise) -> list[WrongAnswer]:
    """The reference, built on a wrong earlier piece: as if the student wrote that out again."""
    return [
        _wrong(
            exercise, rebind(exercise.reference, {piece.name: inner.answer.piece}), *inner.mistakes
        )
        for piece in map(catalogue.find, exercise.builds_on)
        for inner in with_own_mistakes(piece) + with_inherited_mistakes(piece)
    ]


@cache
def with_two_mistakes(exercise: Exercise) -> list[WrongAnswer]:
    """Two mistakes at once, where their edits don't get in each other's way."""
    source = source_of(exercise.reference)
    edits = [(m, m.code[0]) for m in exercise.mistakes if m.code and isinstance(m.code[0], Mapping)]
    pairs = (
        _wrong(exercise, edited(exercise.reference, {**one, **other}), first, second)
        for (first, one), (second, other) in itertools.combinations(edits, 2)
        if not one.keys() & other.keys() and all(old in apply_edits(source, one) for old in other)
    )
    return list(itertools.islice(pairs, MOST_PAIRS))


def _wrong(exercise: Exercise, piece: Any, *mistakes: Mistake) -> WrongAnswer:
    return WrongAnswer(mistakes, Answer(piece, exercise, trusted=True))
