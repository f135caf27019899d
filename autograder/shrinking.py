"""Cutting a failed case down, until it can be worked by hand."""

from collections.abc import Iterator

from torch import Tensor, nn

from autograder.checks import Case, Drawn, Failure
from autograder.checks.answer import Answer
from autograder.checks.edges import POSITIONS, axes_by_size, cut

BY_HAND = 16  # so many numbers, or items of a list, in one input are left as they are
MOST_TRIES = 40
SMALLER = "a smaller input"


def shrink(answer: Answer, failure: Failure) -> Failure:
    """The smallest case that was found on which the answer fails in the same way."""
    seed, tries = failure.seed, 0
    if not answer.exercise.edges or _is_small(failure):
        return failure
    while True:
        for case in _smaller(failure):
            if (tries := tries + 1) > MOST_TRIES:
                return failure
            if answer.exercise.right.can_answer(case, seed):
                found = answer.failure(case, seed)
                if found and found.manner == failure.manner:
                    found.says, failure = failure.says, found
                    break
        else:
            return failure


def _is_small(failure: Failure) -> bool:
    values = [*failure.arguments.values(), failure.expected]
    sizes = [
        v.numel() if isinstance(v, Tensor) else len(v)
        for v in values
        if isinstance(v, Tensor | list)
    ]
    return max(sizes, default=0) <= BY_HAND


def _smaller(failure: Failure) -> Iterator[Case]:
    case, arguments = failure.case, failure.arguments
    for sentence in range(case.sizes.get("batch", 0)):
        yield cut(case, {"batch": 1}, SMALLER, first_sentence=sentence)
    if case.sizes.get("batch", 0) > 2:
        yield cut(case, {"batch": 2}, SMALLER)
    for size, axes in axes_by_size(case, POSITIONS.__contains__).items():
        yield from (cut(case, dict.fromkeys(axes, n), SMALLER) for n in range(2, min(size, 5)))
    if case.build or case.call or any(isinstance(v, nn.Module) for v in arguments.values()):
        return  # other sizes must fit the module, or what `call` does with them
    if case.sizes.get("heads", 1) > 1 and "heads" not in arguments:
        yield cut(case, {"heads": 1}, SMALLER)
    for size, axes in axes_by_size(case, lambda axis: axis.startswith(("d_", "width"))).items():
        yield from [cut(case, dict.fromkeys(axes, 2), SMALLER)] * (size > 2)
    for name, value in arguments.items():
        recipe = case.arguments[name]
        if isinstance(recipe, Drawn) and recipe.extremes and value > recipe.extremes[0]:
            yield case.varied(SMALLER, {name: recipe.extremes[0]})
        elif isinstance(value, list) and len(value) > 1:
            half = len(value) // 2
            yield from (case.varied(SMALLER, {name: v}) for v in (value[:half], value[half:]))
