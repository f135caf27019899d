"""Where an answer computes the very value at which a known mistake's code goes wrong."""

import ast
from collections.abc import Iterator
from typing import Any

from torch import Tensor

from autograder.locating.comparison import Comparison
from autograder.locating.matching import Values, is_equal
from autograder.locating.steps import Step, behind


def like_the_mistake(
    run: Comparison, right: ast.AST, wrong: ast.AST, wrong_steps: list[Step]
) -> Step | None:
    """`wrong` is the reference's definition with the mistake, and `wrong_steps` are its run."""
    right_values = Values(run.right)
    for path in _changes(right, wrong):
        for node in path:  # from the change outwards, up to the first value that is not right
            steps = (s for s in wrong_steps if s.site.node is node and _is_telling(s.value))
            if odd := next((s for s in steps if not any(right_values.equal_to(s.value))), None):
                step = _first_with(odd, run)
                return None if step is None or _goes_wrong_above(step, run, wrong_steps) else step
    return None


def _first_with(odd: Step, run: Comparison) -> Step | None:
    """The numbers may be there already in a list, or with their axes in another order."""
    same = [step for step in run.steps if is_equal(step.value, odd.value)]
    if not any(step in run.suspects for step in same):
        return None
    if isinstance(odd.value, Tensor) and not run.is_rearranged(odd):
        suspects = Values([step for step in run.suspects if step.is_done])
        same += [*suspects.rearranged_to(odd.value), *suspects.equal_to(odd.value.tolist())]
    return min(same, key=lambda step: step.order)


def _goes_wrong_above(step: Step, run: Comparison, wrong_steps: list[Step]) -> bool:
    """An earlier statement gives it a value that neither the reference nor the mistake has."""
    known = Values(wrong_steps)
    above = behind([step], lambda each: each.site.statement is step.site.statement)
    given = (each for own in above for each in own.inputs if each not in above)
    return any(
        isinstance(each.value, Tensor)
        and not (run.is_cleared(each) or any(known.rearranged_to(each.value)))
        for each in given
    )


def _is_telling(value: Any) -> bool:
    """A small whole number, or a short list, would match by luck."""
    if isinstance(value, list):
        return len(value) > 2
    return isinstance(value, Tensor | float) or (type(value) is int and abs(value) > 20)


def _changes(right: ast.AST, wrong: ast.AST) -> Iterator[list[ast.AST]]:
    """For each changed expression: its smallest part that holds the change, then those around."""
    ours, theirs = (list(ast.iter_child_nodes(node)) for node in (right, wrong))
    is_alike = type(right) is type(wrong) and len(ours) == len(theirs)
    pairs = zip(ours, theirs, strict=True) if is_alike else ()
    differing = [(one, other) for one, other in pairs if ast.dump(one) != ast.dump(other)]
    if not isinstance(wrong, ast.expr):
        yield from (path for pair in differing for path in _changes(*pair))
    elif len(differing) == 1:
        yield [*next(_changes(*differing[0]), []), wrong]
    else:
        yield [wrong]
