"""Questions for a pencil, made from an exercise's inputs, its known mistakes and a student's code."""

import random
from collections.abc import Collection

from autograder.questions.question import KINDS, MOST_LINES, WIDEST, Question

__all__ = ["Question", "ask", "choose"]


def choose(lessons: list[str], seed: str, skip: Collection[str] = ()) -> list[tuple[str, str]]:
    """The (exercise, kind) of each question of a paper."""
    from autograder import catalogue

    names = [n for n, e in catalogue.exercises().items() if e.lesson in lessons and n not in skip]
    random.Random(seed).shuffle(names)
    return list(zip(names * 3, KINDS, strict=False))


def ask(exercise: str, kind: str, seed: str, answer: object | None = None) -> Question:
    """A first form, which only has the right shape: it asks for a sum."""
    import inspect

    from autograder import catalogue

    piece, is_own = catalogue.find(exercise).reference, False
    try:
        lines = inspect.getsource(answer).splitlines()  # type: ignore[arg-type]
        is_own = len(lines) <= MOST_LINES and max(map(len, lines)) <= WIDEST
    except (OSError, TypeError):
        lines = []
    if kind == "mistake" or not is_own:
        lines, is_own = inspect.getsource(piece).splitlines(), False
    code = tuple(line[:WIDEST] for line in lines[:MOST_LINES])
    a, b = random.Random(f"{exercise} {kind} {seed}").sample(range(2, 99), 2)
    given, working = (f"a = {a}", f"b = {b}"), (f"{a} + {b} = {a + b}",)
    text = "What is `a + b`?"
    return Question(exercise, kind, code, (len(code),), given, text, str(a + b), working, is_own)
