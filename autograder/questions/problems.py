"""A problem is a fragment with its givens and its answer, once it is known to be fair."""

import re
from dataclasses import dataclass
from random import Random
from typing import Any

from torch import Tensor

from autograder.questions.fragments import Fragment
from autograder.questions.givens import MOST_NUMBERS, Givens, Shapes, Wiring
from autograder.questions.mistakes import Fault
from autograder.questions.notation import is_right, items, write
from autograder.questions.pencil import work_out
from autograder.questions.question import MOST_LINES, NeverFit, Unfit
from autograder.questions.subject import Moments, Subject

MOST_ITEMS = 12  # in an answer
MOST_CELLS = 21  # in an answer of only two different values, such as a mask
LONGEST_ANSWER = 110  # characters


@dataclass(frozen=True, eq=False)
class Plan:
    """A question before its numbers are drawn."""

    fragment: Fragment
    manner: type[Givens]
    fault: Fault | None = None

    @property
    def right(self) -> Fragment:
        return self.fault.right if self.fault else self.fragment


@dataclass(frozen=True)
class Problem:
    """`index` picks the part that is asked for, out of a tensor too large to write."""

    plan: Plan
    givens: Givens
    shown: dict[int, str]  # the function's lines that fit, by their numbers in its listing
    index: tuple[int, ...]
    answer: str
    right_answer: str  # what the code gives without its mistake


def pose(plan: Plan, subject: Subject, moments: Moments, rng: Random) -> Problem:
    """The plan with the variables of one run. Raises Unfit if that is no fair question."""
    fragment, right = plan.fragment, plan.right
    if (variables := moments.get((right.listing.title, right.first))) is None:
        raise Unfit
    try:
        givens = plan.manner(fragment.reads, right.reads, variables, subject, rng)
    except (AttributeError, TypeError, RuntimeError) as error:
        raise Unfit from error
    room = MOST_LINES - sum(len(helper.lines) for helper in givens.printed_helpers)
    needed = [fragment.first, fragment.last, *(plan.fault.lines if plan.fault else [])]
    shown = fragment.listing.excerpt(min(needed), max(needed), room)
    value = work_out(fragment, givens)
    index = () if isinstance(givens, Shapes) else _index(value, rng)
    answer = right_answer = written(value, givens, index)
    _check_answer(answer, value, fragment, givens)
    if plan.fault:
        right_answer = written(work_out(right, givens), givens, index)
        if is_right(right_answer, answer) or not items(right_answer):
            raise Unfit
    if isinstance(givens, Shapes):
        _check_only_shapes_matter(fragment, givens, answer)
    return Problem(plan, givens, shown, index, answer, right_answer)


def written(value: Any, givens: Givens, index: tuple[int, ...] = ()) -> str:
    """A value as the question wants it: its shape, or the value itself."""
    if isinstance(givens, Shapes):
        if not isinstance(value, Tensor):
            raise NeverFit
        return str(tuple(value.shape))
    try:
        return write(value[index] if index else value)
    except (IndexError, TypeError) as error:
        raise Unfit from error


def _index(value: Any, rng: Random) -> tuple[int, ...]:
    index: tuple[int, ...] = ()
    while isinstance(value, Tensor) and value.dim() > 1 and value.numel():
        most = MOST_CELLS if len(value.unique()) <= 2 else MOST_ITEMS
        if value.numel() <= most and value.dim() <= 3:
            break
        index += (rng.randrange(len(value)),)
        value = value[index[-1]]
    return index


def _check_answer(answer: str, value: Any, fragment: Fragment, givens: Givens) -> None:
    """It must be short, take some work, and stand nowhere on the page."""
    found = items(answer)
    if len(found) > (MOST_CELLS if len(set(found)) <= 2 else MOST_ITEMS):
        raise Unfit
    if not found or len(answer) > LONGEST_ANSWER or "None" in answer or "  " in answer:
        raise Unfit
    if isinstance(value, dict) and len(found) != 2 * len(value):
        raise Unfit
    if isinstance(value, str) and " " in value:
        raise Unfit  # spaces are hard to count in handwriting
    if len(set(found)) == 1 and (len(found) > 1 or not isinstance(value, int | float | str)):
        raise Unfit
    if isinstance(value, int | float) and fragment.operations < 3 - isinstance(givens, Wiring):
        raise Unfit
    if isinstance(givens, Shapes) and 0 in found:
        raise Unfit
    tensors = [v for v in (value if isinstance(value, tuple) else [value]) if isinstance(v, Tensor)]
    whole = [items(written(each, givens)) for each in tensors if each.numel() <= MOST_NUMBERS]
    for text in givens.texts.values():
        if items(re.split(" = | of shape ", text, maxsplit=1)[1]) in (found, *whole):
            raise Unfit


def _check_only_shapes_matter(fragment: Fragment, givens: Givens, answer: str) -> None:
    values = givens.values
    givens.values = {
        p: v.new_zeros(v.shape) if isinstance(v, Tensor) else v for p, v in values.items()
    }
    try:
        if written(work_out(fragment, givens), givens) != answer:
            raise NeverFit
    finally:
        givens.values = values
