"""Where a broken convention begins: a tensor left on the CPU, a cut gradient, a changed input."""

import ast
from typing import Any

from torch import Tensor

from autograder.checks import FollowsDevice, FollowsDtype, KeepsInputs, PassesGradients
from autograder.locating.matching import is_equal
from autograder.locating.suspects import behind, is_set_up, origin
from autograder.locating.tracing import Step, Trace


def first_to_break(rule: Any, trace: Trace) -> tuple[Step | None, str]:
    """The step at which a convention breaks, if that can be told, and what is seen there."""
    ends = [trace.stopped_at] if trace.stopped_at else trace.results
    match rule:
        case FollowsDevice():
            return _stray(ends, lambda step: not step.on_gpu), "Its tensor is on the CPU."
        case FollowsDtype(dtype=dtype):
            found = _stray(ends, lambda s: s.value.is_floating_point() and s.value.dtype != dtype)
            return found, f"Its tensor is not {str(dtype).removeprefix('torch.')}."
        case PassesGradients() if not trace.stopped_at:
            cuts = filter(_cuts_gradient, behind(ends, lambda step: True) if ends else trace.steps)
            return min(
                cuts, key=lambda step: step.order, default=None
            ), "No gradient passes through it."
        case KeepsInputs():
            return trace.changed_an_argument, "It changes an input."
    return None, ""


def _stray(ends: list[Step], is_stray: Any) -> Step | None:
    """For a tensor that `__init__` made, the line that keeps it where `.to()` does not look."""

    def is_spoilt(step: Step) -> bool:
        if isinstance(step.value, tuple | list | dict):
            return any(map(is_spoilt, step.inputs))
        return isinstance(step.value, Tensor) and step.value.dim() > 0 and is_stray(step)

    def in_this_call(step: Step) -> bool:
        return is_spoilt(step) and (not is_set_up(step) or _is_a_plain_attribute(step))

    return origin(ends, in_this_call)


def _is_a_plain_attribute(step: Step) -> bool:
    is_assigned = isinstance(step.site.node, ast.Assign) and "." in step.variable
    return is_assigned and not step.value.requires_grad


def _cuts_gradient(step: Step) -> bool:
    is_float = isinstance(step.value, Tensor) and step.value.is_floating_point()
    fed = [each for each in step.inputs if each.has_gradient]
    return (
        is_float and not step.has_gradient and any(is_equal(each.value, step.value) for each in fed)
    )
