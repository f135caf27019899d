"""A replay that asks questions about a student's passing answers, for the quiz.

`ask_about` runs in the sandbox. What it sends is text that a student's code may have forged, so
`question_from` checks all of it.
"""

import re
import symtable
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

from autograder.checks.isolation import TooSlow, time_limit
from autograder.notebooks.plan import Plan, Request, Step, Test
from autograder.notebooks.verdicts import plain_text
from autograder.questions import Question, ask
from autograder.questions.question import MOST_GIVEN, MOST_LINES, WIDEST

MOST_TEXT = 500  # characters of a question, which must fit the page
MOST_WORKING, MOST_IN_THE_KEY = 100, 2_000  # lines; characters of one, or of the answer
MOST_PARSED = 20_000  # characters of a cell


def asking(
    plan: Plan, requests: Sequence[Request], tests: Collection[str], failed: Collection[str]
) -> Plan:
    """The plan with only these `tests`, in which the reference stands in for `failed` answers."""
    steps = [s for s in plan.steps if not isinstance(s.action, Test) or s.action.grade_id in tests]
    stand_ins = [name for name in plan.answers if name in failed]
    return replace(plan, steps=steps, keep="questions", requests=[*requests], stand_ins=stand_ins)


def shortened(plan: Plan) -> Plan:
    """The plan with only the cells that bind a name which the tested answers may read.

    It misses a cell that only changes a value. The tests then fail, and the whole plan is needed.
    """
    names = {step: _names(step.action) for step in plan.steps if isinstance(step.action, str)}
    needed = {test.exercise for test in plan.tests}
    kept: set[Step] = {step for step in names if step.author == "setup"}
    while more := {step for step in names.keys() - kept if names[step][0] & needed}:
        kept |= more
        needed |= {name for step in more for name in names[step][1]} - {*plan.stand_ins}
    return replace(plan, steps=[s for s in plan.steps if s in kept or s not in names])


def ask_about(request: Request, answer: object, seconds: float) -> dict[str, Any] | None:
    """The question's fields, or None if the answer fails or is too slow on its numbers."""
    try:
        with time_limit(seconds):
            return asdict(ask(request.exercise, request.kind, request.seed, answer))
    except (Exception, TooSlow):
        return None


def question_from(fields: dict[str, Any], request: Request) -> Question:
    """The inverse of `asdict`. It raises, or else each field has its type and fits a paper."""
    code, marked = _lines(fields["code"], MOST_LINES, WIDEST), tuple(fields["marked"])
    [text] = _lines([fields["text"]], 1, MOST_TEXT)
    [answer] = _lines([fields["answer"]], 1, MOST_IN_THE_KEY)
    are_lines = all(type(number) is int and 1 <= number <= len(code) for number in marked)
    if not (code and text.strip() and answer.strip() and are_lines and len(marked) <= len(code)):
        raise ValueError("This is no question.")
    given = _lines(fields["given"], MOST_GIVEN, WIDEST)
    working = _lines(fields["working"], MOST_WORKING, MOST_IN_THE_KEY)
    is_own = fields["is_own"] is True
    return Question(
        request.exercise, request.kind, code, marked, given, text, answer, working, is_own
    )


def _lines(lines: object, most: int, widest: int) -> tuple[str, ...]:
    if not isinstance(lines, list) or len(lines) > most:
        raise ValueError("There are too many lines.")
    if not all(isinstance(line, str) and len(line) <= widest for line in lines):
        raise ValueError("A line is too long, or is not text.")
    return tuple(plain_text(line).replace("\n", " ").expandtabs(4) for line in lines)


@lru_cache(maxsize=500)  # the lesson's own cells are in every notebook
def _names(source: str) -> tuple[set[str], set[str]]:
    """The notebook's names that a cell binds, and those that it reads. Nothing is run."""
    try:
        if len(source) <= MOST_PARSED:
            names = list(_globals(symtable.symtable(source, "<cell>", "exec")))
            bound = {name.get_name() for name in names if name.is_assigned() or name.is_imported()}
            return bound, {name.get_name() for name in names if name.is_referenced()}
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # such as IPython's own syntax
        pass
    words = set(re.findall(r"\w+", source))
    return words, words


def _globals(scope: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
    yield from (name for name in scope.get_symbols() if name.is_global())
    for inner in scope.get_children():
        yield from _globals(inner)
