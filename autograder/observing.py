"""What can be seen of a wrong answer from outside: what it ignores, and what leaks into it."""

import math
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from autograder.axes import cell_in_words, result_axes
from autograder.checks import Case, Exercise, Failure
from autograder.checks.answer import Answer
from autograder.checks.compare import difference
from autograder.checks.edges import POSITIONS, padded_inputs, repadded
from autograder.checks.pretend_gpu import tensors_in

MOST_POSITIONS = 4


def observations(answer: Answer[Exercise], failure: Failure) -> Iterator[str]:
    """Sentences about the failed case. Each comes from running the answer on a changed input."""
    if failure.outcome.drew_random_numbers or not answer.exercise.edges:
        return
    case, right = failure.case, answer.exercise.right
    if padded_inputs(case):
        plain = repadded(case, "no padding")
        if right.can_answer(plain, failure.seed) and not answer.failure(plain, failure.seed):
            yield "With real tokens in place of the padding, your result is right."
    if (found := failure.difference) and found.cells is not None:
        if not found.actual[found.cells].isfinite().any():
            return  # NaN and inf stay as they are, whatever changes
        yield from _ignored(answer, failure)
        yield from _leaks(answer, failure)


def _ignored(answer: Answer[Exercise], failure: Failure) -> Iterator[str]:
    """Two changes are tried, since one may leave a result as it was by luck."""
    for name, value in failure.arguments.items():
        if (other := _another(value)) is None:
            continue
        cases = [_with(failure.case, name, each) for each in (other, _another(other))]
        ours = _result(answer.exercise.right, cases[0], failure)
        if ours is None or not difference(failure.expected, ours):
            continue
        if not any(difference(failure.actual, _result(answer, c, failure), 0) for c in cases):
            to = "" if isinstance(other, Tensor) else f" to {other}"
            yield f"Your result stays the same when `{name}` changes{to}. It should not."


def _leaks(answer: Answer[Exercise], failure: Failure) -> Iterator[str]:
    exercise = answer.exercise
    for name, axis, index, other in _one_position_changed(failure):
        case = _with(failure.case, name, other)
        theirs, ours = (_result(each, case, failure) for each in (answer, exercise.right))
        results = [
            list(tensors_in(r))[:1] for r in (failure.expected, ours, failure.actual, theirs)
        ]
        if not all(results) or len({found[0].shape for found in results}) > 1:
            continue
        expected, ours, actual, theirs = (found[0].double() for found in results)
        leaks = expected.isclose(ours, 0, 1e-7) & ((actual - theirs).abs() > 1e-3)
        if leaks.any():
            cell = cell_in_words(
                leaks.nonzero()[0].tolist(), result_axes(exercise, failure.case, 0, leaks)
            )
            yield (
                f"Changing `{name}` at {axis} {index} changes your result{cell and f' at {cell}'}. "
                "It should not."
            )
            return


def _one_position_changed(failure: Failure) -> Iterator[tuple[str, str, int, Tensor]]:
    for name, recipe in failure.case.drawn.items():
        value = failure.arguments[name]
        if not recipe.differentiable or not value.isfinite().all():
            continue
        for dim, (axis, size) in enumerate(recipe.axes.items()):
            if axis not in {*POSITIONS, "batch"} or size == 1:
                continue
            for index in reversed(range(size)[-MOST_POSITIONS:]):
                other = value.clone()
                other.select(dim, index).copy_(_another(value).select(dim, index))
                yield name, axis, index, other


def _another(value: Any) -> Any:
    """Another value of the same kind. For a mask, that is one that blocks nothing."""
    if isinstance(value, Tensor) and value.is_floating_point():
        waves = torch.arange(value.numel()).mul(math.e).cos().view_as(value)
        return torch.zeros_like(value) if value.isinf().any() else value + waves
    if isinstance(value, Tensor):
        return value.flip(-1)
    return value + 1 if type(value) is int else value / 2 if type(value) is float else None


def _with(case: Case, name: str, value: Any) -> Case:
    recipe, copy = case.arguments[name], lambda _: deepcopy(value)
    # What was drawn is still drawn, so that the later inputs stay the same.
    return case.varied("another value", {name: recipe.then(copy) if name in case.drawn else value})


def _result(answer: Answer, case: Case, failure: Failure) -> Any:
    return answer.outcome(case, failure.seed).value
