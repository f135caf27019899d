"""Reading a trace backwards, from the wrong result to the first value that leads nowhere."""

import ast
import builtins
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property

import torch
from torch import Tensor

from autograder.checks.pretend_gpu import tensors_in
from autograder.locating.matching import Values, is_equal
from autograder.locating.sites import variable
from autograder.locating.tracing import Step, Trace


class Comparison:
    """The student's steps in one run, beside the reference's in the same run."""

    def __init__(self, trace: Trace, right: list[Step]) -> None:
        self.steps, self.right, self.stopped_at = trace.steps, right, trace.stopped_at
        # A small number that a loop passes through matches too much to mean anything.
        runs = Counter((step.site, step.variable) for step in right)
        self._values = Values(
            [s for s in right if type(s.value) is not int or runs[s.site, s.variable] == 1]
        )
        self._by_operation: dict[str, list[Step]] = {}
        for step in right:
            self._by_operation.setdefault(_operation(step), []).append(step)
        self._matches: dict[Step, list[Step]] = {}
        kept = [s for s in self.steps if "." in s.variable and not is_set_up(s)]
        results = [end for end in [*trace.results, *kept] if not self._is_a_right_result(end)]
        self.ends = [trace.stopped_at] if trace.stopped_at else results

    def matches(self, step: Step) -> list[Step]:
        if step not in self._matches:
            self._matches[step] = list(self._values.equal_to(step.value)) if step.is_done else []
        return self._matches[step]

    def is_right(self, step: Step) -> bool:
        """It was given, or the reference has the same value at some point."""
        return step.is_argument or bool(self.matches(step))

    @cached_property
    def suspects(self) -> list[Step]:
        """The steps that lead to the wrong result, and to no right value, in their order."""
        ends = list(self.ends)
        ends += [
            s
            for end in ends
            if _only_passes_on(end)
            for s in end.inputs
            if s.variable and not _only_passes_on(s)
        ]
        found = behind(ends, lambda step: step in ends or not self._is_cleared(step), True)
        kept = [s for s in found if not (_only_passes_on(s) or self._is_neutral(s))] or ends
        return sorted(kept, key=lambda step: step.order if step.is_done else len(self.steps))

    def only_suspect(self) -> Step | None:
        """Where all suspects are in one statement, which never gave a right value."""
        if len({step.site.statement.lineno for step in self.suspects}) != 1:
            return None
        first = self.suspects[0]
        if self.stopped_at and not all(
            self.is_right(s) or not self._is_rearranged(s)
            for s in self.stopped_at.inputs
            if s.variable
        ):
            return None  # the axes may have been put in a wrong order above
        if self._was_ever_right(first):
            return None
        # Words and verdicts match too easily to clear the statements above, or to accuse this one.
        is_numeric = self.stopped_at or any(
            isinstance(end.value, Tensor | tuple | float) for end in self.ends
        )
        is_alone = all(
            s.site.statement is first.site.statement for s in self.steps if not s.is_argument
        )
        return first if is_numeric or is_alone else None

    def first_misfed(self) -> Step | None:
        """Where the first sublayer or piece to go wrong gets what the reference's does not."""
        calls = (
            s for s in self.suspects if _calls_a_piece(s) and (_is_intricate(s) or not s.is_done)
        )
        call = next(filter(self._twins, calls), None)
        if call is None or self._was_ever_right(call):
            return None
        odd = min((_odd_arguments(call, twin) for twin in self._twins(call)), key=len)
        start = odd[0] if len(odd) == 1 else call
        above = behind([start], lambda step: step is start or not self._is_cleared(step))
        places = {step.site.statement: step for step in self.suspects if step in above}
        if places:
            return places.popitem()[1] if len(places) == 1 else None
        # A value that is right in another place: was it made for this call, or picked by mistake?
        users = {step.site.statement for step in [*self.steps, call] if start in step.inputs}
        is_made_for_it = len(users) == 1 and not isinstance(start.site.node, ast.FunctionDef)
        return start if is_made_for_it else call

    def odd_setting(self) -> Step | None:
        """An attribute that the first wrong statement reads, which is not as the reference sets it."""
        right = {step.variable: step.value for step in self.right if is_set_up(step)}
        first = next((step for step in self.suspects if not is_set_up(step)), None)
        beside = [s for s in self.steps if first and s.site.statement is first.site.statement]
        for step in (each for user in [*beside, *filter(None, [first])] for each in user.inputs):
            is_shared = step.variable.startswith("self.") and step.variable in right
            if is_shared and not isinstance(step.value, Tensor):
                if not (
                    step.value is right[step.variable] or is_equal(step.value, right[step.variable])
                ):
                    return step
        return None

    def first_near_miss(self) -> Step | None:
        """The first new value, if the reference does the same operation with another result."""
        own = Values(self.steps)
        new = [step for step in self.suspects if step.is_done and not self._is_rearranged(step)]
        for step in (s for s in new if s.site.statement is new[0].site.statement):
            results = [tensor for twin in self._twins(step) for tensor in tensors_in(twin.value)]
            missed = {tensor.shape for tensor in results if not any(own.rearranged_to(tensor))}
            is_fed_rightly = all(self.is_right(s) or self._is_rearranged(s) for s in step.inputs)
            if not (self.stopped_at and is_fed_rightly):  # before a crash, the shape may be off
                missed &= {tensor.shape for tensor in tensors_in(step.value)}
            if missed and _is_intricate(step):
                return step
        return None

    def first_namesake(self) -> Step | None:
        """The first suspect's variable, if it ends unlike the reference's of that name and shape."""
        statement = self.suspects[0].site.statement if self.suspects else None
        own, right = (
            {step.variable: step for step in steps if step.variable and _is_intricate(step)}
            for steps in (self.steps, self.right)
        )
        for name in own.keys() & right.keys():
            step, shapes = own[name], (getattr(s[name].value, "shape", None) for s in (own, right))
            if step.site.statement is statement and len(set(shapes)) == 1:
                return None if self._is_rearranged(step) else self.suspects[0]
        return None

    def _was_ever_right(self, step: Step) -> bool:
        """If so, as in an earlier round of a loop, the fault is more likely in what led here."""
        again = (s for s in self.steps if (s.site, s.variable) == (step.site, step.variable))
        return any(self.is_right(each) for each in again if each not in self.suspects)

    def _twins(self, step: Step) -> list[Step]:
        return self._by_operation.get(_operation(step), [])

    def _is_rearranged(self, step: Step) -> bool:
        tensors = list(tensors_in(step.value))
        return bool(tensors) and all(any(self._values.rearranged_to(each)) for each in tensors)

    def _is_a_right_result(self, end: Step) -> bool:
        """Another method's result may be right, as `encode`'s is where `decode` goes wrong."""
        return any(
            isinstance(s.site.node, ast.Return) or "." in s.variable for s in self.matches(end)
        )

    def _is_neutral(self, step: Step) -> bool:
        """A blank to be filled in, or the opposite of a right mask."""
        value = step.value
        if isinstance(value, Tensor) and value.dtype == torch.bool:
            return any(self._values.rearranged_to(~value))
        is_made = _operation(step).startswith(("zeros", "ones", "empty", "new_", "arange"))
        return is_made or (isinstance(value, list | dict) and not value)

    def _is_cleared(self, step: Step) -> bool:
        return self.is_right(step) or step in self._useful

    @cached_property
    def _useful(self) -> set[Step]:
        """The steps that led to a right value, which was too intricate to be right by luck."""
        given = Values([step for step in self.steps if step.is_argument])
        proofs = [
            s
            for s in self.steps
            if self._is_rearranged(s) and _is_intricate(s) and not _is_unpacked(s)
        ]
        fed = [
            each
            for s in proofs
            if self.is_right(s) or not any(given.rearranged_to(s.value))
            for each in s.inputs
        ]
        return set(behind(fed, lambda step: not _reads_only_a_size(step)))


def behind(
    ends: Iterable[Step], follows: Callable[[Step], bool], conditions: bool = False
) -> list[Step]:
    """The steps from which these came, as far back as `follows` is true of each."""
    found: dict[Step, None] = {}
    waiting = list(ends)
    while waiting:
        if (step := waiting.pop()) not in found and follows(step):
            found[step] = None
            waiting += [*step.inputs, *(step.conditions if conditions else [])]
    return list(found)


def origin(ends: Iterable[Step], is_spoilt: Callable[[Step], bool]) -> Step | None:
    """The first step that is spoilt, of those that pass it on to the ends unbroken."""
    starts = [each for end in ends for each in (end, *end.inputs)]
    spoilt = behind(starts, is_spoilt)
    return min(spoilt, key=lambda step: step.order, default=None)


def is_set_up(step: Step) -> bool:
    return step.site.function.endswith("__init__")


def _operation(step: Step) -> str:
    """The function's name or the operator, however it was spelt."""
    match step.site.node:
        case ast.Call(func=function):
            name = ast.unparse(function).rpartition(".")[2]
            return {"matmul": "MatMult", "bmm": "MatMult", "view": "reshape"}.get(name, name)
        case ast.BinOp(op=op) | ast.AugAssign(op=op):
            return type(op).__name__
    return type(step.site.node).__name__


def _is_intricate(step: Step) -> bool:
    return any(t.is_floating_point() and len(t.unique()) > 2 for t in tensors_in(step.value))


def _is_unpacked(step: Step) -> bool:
    """One of several variables that a statement sets. It may be right while another is wrong."""
    targets = getattr(step.site.node, "targets", [None])
    return isinstance(targets[0], ast.Tuple) and not isinstance(step.value, int)


def _calls_a_piece(step: Step) -> bool:
    """Torch's and Python's functions serve so many ends that two calls need not correspond."""
    places = (torch, Tensor, torch.nn.functional, builtins, list, dict)
    is_common = any(hasattr(place, _operation(step)) for place in places)
    return isinstance(step.site.node, ast.Call) and not is_common and _operation(step) != "MatMult"


def _odd_arguments(call: Step, twin: Step) -> list[Step]:
    """The arguments of a call that differ from those in the same places of the reference's."""

    def arguments(step: Step) -> list[Step | None]:
        made = {each.variable or each.site.node: each for each in step.inputs}
        return [made.get(variable(node) or node) for node in getattr(step.site.node, "args", [])]

    pairs = zip(arguments(call), arguments(twin), strict=False)
    return [
        own
        for own, right in pairs
        if own and right and own.value is not right.value and not is_equal(own.value, right.value)
    ]


def _reads_only_a_size(step: Step) -> bool:
    """Such a step may be right when the tensor that it looks at is not."""
    name = getattr(step.site.node, "attr", "") or _operation(step)
    return name in ("shape", "size", "len", "device", "dtype") or name.endswith("_like")


def _only_passes_on(step: Step) -> bool:
    """It names a value, or reads a size, or asks whether an argument was given."""
    match step.site.node:
        case (
            ast.FunctionDef()
            | ast.Return(value=ast.Name())
            | ast.Attribute(attr="shape" | "device" | "dtype")
        ):
            return True
        case ast.Compare(ops=[ast.Is() | ast.IsNot()]) | ast.Call(ast.Attribute(attr="size"), []):
            return True
        case ast.Assign(targets, value) if not isinstance(targets[0], ast.Subscript):
            return not (_is_unpacked(step) or isinstance(value, ast.Constant | ast.Name))
        case ast.Return():
            return True
    return False
