"""A problem in words: the question, and the working that leads to its answer."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from torch import Tensor

from autograder.questions.fragments import parts_of, path_of
from autograder.questions.givens import Shapes
from autograder.questions.listing import unparsed
from autograder.questions.notation import write
from autograder.questions.pencil import work_out
from autograder.questions.problems import Problem, written
from autograder.questions.question import Question, Unfit
from autograder.questions.subject import Subject

MOST_PARTS = 4  # of the last line, in the working


def lines_in_words(first: int, last: int) -> str:
    if first == last:
        return f"line {first}"
    return f"lines {first} {'and' if last == first + 1 else 'to'} {last}"


def question_of(problem: Problem, subject: Subject, kind: str) -> Question:
    fragment, fault = problem.plan.fragment, problem.plan.fault
    number = {old: new for new, old in enumerate(problem.shown, 1)}
    marked = list(range(number[fragment.first], number[fragment.last] + 1))
    code = [
        *problem.shown.values(),
        *(x for helper in problem.givens.printed_helpers for x in helper.lines),
    ]
    text = problem.givens.preface + _task(problem, number)
    working = list(_working(problem, number))
    if fault:
        marked = [number[line] for line in fault.lines]
        *others, last = map(str, marked)
        where = f"lines {', '.join(others)} and {last}" if others else f"line {last}"
        text = f"There is a mistake in {where}. Follow the code as it is printed. {text}"
        working += [
            f"Line {number[wrong.lineno]} should be `{unparsed(right)[0]}`."
            for wrong, right in fault.changes
        ]
        working += [f"The answer would then be `{problem.right_answer}`."]
    return Question(
        subject.exercise.name,
        kind,
        tuple(code),
        tuple(marked),
        tuple(problem.givens.lines),
        text,
        problem.answer,
        tuple(working),
        subject.is_own,
    )


def _task(problem: Problem, number: dict[int, int]) -> str:
    fragment = problem.plan.fragment
    first, asked = number[fragment.first], f"`{unparsed(fragment.asked)[0]}`"
    start = f"Suppose that the given values hold just before line {first}."
    if fragment.is_whole:
        nodes = [node for statement in fragment.statements for node in ast.walk(statement)]
        loops = any(isinstance(node, ast.For | ast.While) for node in nodes)
        lines = lines_in_words(first, number[fragment.last])
        start += f" Run {lines}{', with every pass of the loop' if loops else ' once'}."
    elif fragment.statements:
        start += f" Run {lines_in_words(first, number[fragment.statements[-1].end_lineno or 0])}."
    if fragment.is_returned:
        thing = "the returned value"
    elif fragment.at:
        thing = f"{asked} in line {number[fragment.asked.lineno]}"
    else:
        thing = f"{asked} after that"
    if isinstance(problem.givens, Shapes):
        return f"{start} What is the shape of {thing}?"
    form = " It is a tuple: give all its parts." * problem.answer.startswith("(")
    form += " Give fractions exactly." * ("/" in problem.answer)
    if not problem.index:
        return f"{start} What is {thing}?{form}"
    index = ", ".join(map(str, problem.index))
    if not fragment.at:
        return f"{start} What is `{path_of(fragment.asked)}[{index}]` after that?{form}"
    return f"{start} Let `result` be {thing}. What is `result[{index}]`?{form}"


def _working(problem: Problem, number: dict[int, int]) -> Iterator[str]:
    """The variables after each statement, and the last statement part by part."""
    fragment, givens = problem.plan.fragment, problem.givens
    steps: list[tuple[int, str, Any]] = []
    result = work_out(fragment, givens, steps)
    last = fragment.at or fragment.statements[-1]
    earlier = tuple(each for each in fragment.statements if each is not last)
    told = [(line, "After", name, value) for line, name, value in steps]
    whole = fragment.asked if fragment.at else getattr(last, "value", None)
    for part in list(parts_of(whole))[-MOST_PARTS:] if whole else ():
        with suppress(Unfit):
            value = work_out(replace(fragment, statements=earlier, asked=part), givens)
            told.append((last.lineno, "In", unparsed(part)[0], value))
    if problem.index and fragment.at:
        told.append((fragment.last, "After", "result", result))
    for line, when, name, value in sorted(told, key=lambda step: (step[0], step[1] == "After")):
        yield from _step(f"{when} line {number[line]}", name, value, problem)
    yield f"So the answer is `{problem.answer}`."


def _step(where: str, name: str, value: Any, problem: Problem) -> Iterator[str]:
    with suppress(Unfit):
        if isinstance(problem.givens, Shapes) and isinstance(value, Tensor):
            yield f"{where}, `{name}` has the shape `{written(value, problem.givens)}`."
        elif isinstance(value, Tensor) and value.numel() > 4 and len(value.unique()) == 1:
            filled = write(value.flatten()[0])
            yield f"{where}, `{name}` has the shape `{tuple(value.shape)}`, and is all `{filled}`."
        else:
            yield f"{where}, `{name}` is `{write(value)}`."
