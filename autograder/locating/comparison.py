"""Reading a trace backwards, from the wrong result to the values that lead to no right one."""

from collections import Counter, defaultdict
from functools import cached_property

import torch
from torch import Tensor

from autograder.checks.pretend_gpu import tensors_in
from autograder.locating.matching import Values
from autograder.locating.steps import Step, behind
from autograder.locating.tracing import Trace


class Comparison:
    """The student's steps in one run, beside the reference's in the same run."""

    def __init__(self, trace: Trace, right: list[Step]) -> None:
        self.steps, self.right, self.stopped_at = trace.steps, right, trace.stopped_at
        # A whole number that a loop passes through matches too much to mean anything.
        runs = Counter((step.site, step.variable) for step in right)
        once = [s for s in right if type(s.value) is not int or runs[s.site, s.variable] == 1]
        self._values = Values(once)
        self._matches: dict[Step, list[Step]] = {}
        self._by_operation: dict[str, list[Step]] = defaultdict(list)
        for step in right:
            self._by_operation[step.site.operation].append(step)

    @cached_property
    def ends(self) -> list[Step]:
        """The crash, or the wrong results. `encode`'s may be right where `decode`'s is not."""
        if self.stopped_at:
            return [self.stopped_at]
        results = (step for step in self.steps if step.is_result)
        return [end for end in results if not any(each.is_result for each in self._equals(end))]

    @cached_property
    def suspects(self) -> list[Step]:
        """The steps that lead to the wrong result, and to no right value, in their order."""
        named = (step for end in self.ends if end.only_passes_on for step in end.inputs)
        ends = [*self.ends, *(step for step in named if step.variable and not step.only_passes_on)]
        found = behind(ends, lambda step: step in ends or not self.is_cleared(step), True)
        kept = [step for step in found if not (step.only_passes_on or self._is_neutral(step))]
        return sorted(kept or ends, key=lambda s: s.order if s.is_done else len(self.steps))

    def twins(self, step: Step) -> list[Step]:
        """The reference's steps with the same operator, function or sublayer."""
        return self._by_operation[step.site.operation]

    def is_right(self, step: Step) -> bool:
        """It was given, or the reference has the same value at some point."""
        return step.is_argument or bool(self._equals(step))

    def is_rearranged(self, step: Step) -> bool:
        """It is a right tensor, perhaps with its axes in another order."""
        tensors = list(tensors_in(step.value))
        return bool(tensors) and all(any(self._values.rearranged_to(each)) for each in tensors)

    def is_cleared(self, step: Step) -> bool:
        return self.is_right(step) or step in self._useful

    def was_ever_right(self, step: Step) -> bool:
        """If so, as in an earlier round of a loop, the fault is more likely in what led here."""
        again = (s for s in self.steps if (s.site, s.variable) == (step.site, step.variable))
        return any(self.is_right(each) for each in again if each not in self.suspects)

    def _equals(self, step: Step) -> list[Step]:
        if step not in self._matches:
            self._matches[step] = list(self._values.equal_to(step.value)) if step.is_done else []
        return self._matches[step]

    def _is_neutral(self, step: Step) -> bool:
        """A blank to be filled in, or the opposite of a right mask."""
        value = step.value
        if isinstance(value, Tensor) and value.dtype == torch.bool:
            return any(self._values.rearranged_to(~value))
        is_blank = step.site.operation.startswith(("zeros", "ones", "empty", "new_", "arange"))
        return is_blank or (isinstance(value, list | dict) and not value)

    @cached_property
    def _useful(self) -> set[Step]:
        """The steps that led to a right value, which was too intricate to be right by luck."""
        given = Values([step for step in self.steps if step.is_argument])

        def is_proof(step: Step) -> bool:
            if step.is_unpacked or not self.is_rearranged(step) or not step.is_intricate:
                return False
            return self.is_right(step) or not any(given.rearranged_to(step.value))

        fed = [each for step in filter(is_proof, self.steps) for each in step.inputs]
        return set(behind(fed, lambda step: not _reads_only_a_size(step)))


def _reads_only_a_size(step: Step) -> bool:
    """Such a step may be right when the tensor that it looks at is not."""
    name = getattr(step.site.node, "attr", step.site.operation)
    return name in ("shape", "size", "len", "device", "dtype") or name.endswith("_like")
