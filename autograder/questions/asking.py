"""`choose` picks a paper's exercises, and `ask` makes one student's question."""

import io
from collections.abc import Collection
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import cache
from random import Random

from autograder import catalogue
from autograder.checks import Exercise, isolation
from autograder.questions.explaining import explain
from autograder.questions.question import KINDS, NoQuestion, Question
from autograder.questions.searching import find_problem
from autograder.questions.subject import Subject, of_reference
from autograder.questions.wording import question_of

TIME_LIMIT = 3  # CPU seconds, for a student's code


def choose(lessons: list[str], seed: str, skip: Collection[str] = ()) -> list[tuple[str, str]]:
    """The (exercise, kind) of each question of a paper, with no exercise that is in `skip`.

    There is one of each kind where that is possible, spread over the lessons and their exercises.
    """
    pool = [
        e for name, e in catalogue.exercises().items() if e.lesson in lessons and name not in skip
    ]
    Random(f"paper {seed}").shuffle(pool)
    chosen: list[tuple[Exercise, str]] = []
    for kind in ("mistake", "trace", "explain", "trace", "mistake", "explain", "explain"):
        used = [exercise for exercise, _ in chosen]
        pool.sort(key=lambda e: (used.count(e), sum(e.lesson == other.lesson for other in used)))
        able = (e for e in pool if (e, kind) not in chosen and can_ask(e, kind))
        if len(chosen) < len(KINDS) and (exercise := next(able, None)):
            chosen.append((exercise, kind))
    return [(e.name, kind) for e, kind in sorted(chosen, key=lambda pair: KINDS.index(pair[1]))]


@cache
def can_ask(exercise: Exercise, kind: str) -> bool:
    """Whether the reference gives a question of this kind."""
    with suppress(NoQuestion):
        return bool(ask(exercise.name, kind, ""))
    return False


def ask(exercise: str, kind: str, seed: str, answer: object | None = None) -> Question:
    """The same arguments give the same question, in any process.

    `answer` is a student's passing piece, and it is run. Where it is None, is too long or cannot
    be traced, the question is on the reference. So is every "mistake". Raises NoQuestion if the
    reference gives none of this kind either, which is never so for what `choose` picks.
    """
    if kind not in KINDS:
        raise ValueError(f"There is no kind of question {kind!r}. There are: {', '.join(KINDS)}")
    found, name = catalogue.find(exercise), f"{exercise} {kind} {seed}"
    with isolation.clean_state(), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        if answer is not None and kind != "mistake":
            with (
                suppress(Exception, SystemExit, isolation.TooSlow),
                isolation.time_limit(TIME_LIMIT),
            ):
                return _ask(Subject(found, answer), kind, Random(name))
        return _ask(of_reference(found), kind, Random(name))


def _ask(subject: Subject, kind: str, rng: Random) -> Question:
    if kind == "explain":
        return explain(subject, rng)
    return question_of(find_problem(subject, kind, rng), subject, kind)
