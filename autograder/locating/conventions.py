"""Where a broken convention begins: a tensor left on the CPU, a cut gradient, a changed input."""

import ast
from collections.abc import Callable, Iterable

from torch import Tensor

from autograder.checks import FollowsDevice, FollowsDtype, KeepsInputs, PassesGradients
from autograder.checks.exercise import Check
from autograder.locating.matching import is_equal
from autograder.locating.steps import Step, behind
from autograder.locating.tracing import Trace


def first_to_break(rule: Check | None, trace: Trace) -> tuple[Step | None, str]:
    """The step at which a convention breaks, if that can be told, and what is seen there."""
    ends = [trace.stopped_at] if trace.stopped_at else [s for s in trace.steps if s.is_result]
    match rule:
        case FollowsDevice():
            return _stray(ends, lambda step: not step.on_gpu), "Its tensor is on the CPU."
        case FollowsDtype(dtype=dtype):
            found = _stray(ends, lambda s: s.value.is_floating_point() and s.value.dtype != dtype)
            return found, f"Its tensor is not {str(dtype).removeprefix('torch.')}."
        case PassesGradients() if not trace.stopped_at:
            cuts = filter(_cuts_gradient, behind(ends, lambda step: True))
            return _first(cuts), "No gradient passes through it."
        case KeepsInputs():
            return trace.changed_an_argument, "It changes an input."
    return None, ""


def _stray(ends: list[Step], is_stray: Callable[[Step], bool]) -> Step | None:
    """The first stray tensor that reaches the ends. For one that `__init__` made, that is the
    line that keeps it where `.to()` does not look."""

    def passes_it_on(step: Step) -> bool:
        if isinstance(step.value, tuple | list | dict):
            return any(map(passes_it_on, step.inputs))
        if not (isinstance(step.value, Tensor) and step.value.dim() and is_stray(step)):
            return False
        is_plain_attribute = isinstance(step.site.node, ast.Assign) and "." in step.variable
        return not step.is_set_up or (is_plain_attribute and not step.has_gradient)

    return _first(behind([each for end in ends for each in (end, *end.inputs)], passes_it_on))


def _cuts_gradient(step: Step) -> bool:
    is_cut = isinstance(step.value, Tensor) and not step.has_gradient
    return is_cut and any(
        each.has_gradient and is_equal(each.value, step.value) for each in step.inputs
    )


def _first(steps: Iterable[Step]) -> Step | None:
    return min(steps, key=lambda step: step.order, default=None)
