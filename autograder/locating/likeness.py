"""Where an answer computes the very value at which a known mistake's code goes wrong."""

import ast
from collections.abc import Iterator
from typing import Any

from torch import Tensor

from autograder.locating.comparison import Comparison
from autograder.locating.matching import Values, is_equal
from autograder.locating.steps import Step


def like_the_mistake(
    run: Comparison, right: ast.AST, wrong: ast.AST, wrong_steps: list[Step]
) -> Step | None:
    """`wrong` is the reference's definition with the mistake, and `wrong_steps` are its run."""
    right_values = Values(run.right)
    for path in _changes(right, wrong):
        for node in path:  # from the change outwards, up to the first value that is not right
            steps = (s for s in wrong_steps if s.site.node is node and _is_telling(s.value))
            if odd := next((s for s in steps if not any(right_values.equal_to(s.value))), None):
                return next((s for s in run.suspects if is_equal(s.value, odd.value)), None)
    return None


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
