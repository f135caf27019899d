"""Singling out one of the suspects. Each way gives None unless its own evidence is there."""

import ast
import builtins

import torch
from torch import Tensor

from autograder.checks.pretend_gpu import tensors_in
from autograder.locating.comparison import Comparison
from autograder.locating.matching import Values, is_equal
from autograder.locating.sites import variable
from autograder.locating.steps import Step, behind


def culprit(run: Comparison, may_guess: bool) -> Step | None:
    """With `may_guess`, the first of several suspects will do."""
    if not run.suspects:
        return None
    if step := _odd_setting(run) or _misfed(run):
        return step
    ways = [_only_suspect, _near_miss, _namesake] if may_guess else [_only_suspect]
    step = next(filter(None, (way(run) for way in ways)), None)
    return None if step is None or _is_doubtful(step, run) else step


def odd_size(run: Comparison, step: Step) -> Step | None:
    """A wrong number that a statement above worked out for this step."""
    above = behind(step.inputs, lambda each: not run.is_right(each))
    sizes = [each for each in above if each.variable and type(each.value) is int]
    return sizes[0] if len(sizes) == 1 else None


def _is_doubtful(step: Step, run: Comparison) -> bool:
    """Values often part from the right ones at such a statement, when the cause is elsewhere."""
    statement = step.site.statement
    if step is run.stopped_at:
        return False
    result = statement.value if isinstance(statement, ast.Return) else None
    only_packs = isinstance(result, ast.Tuple) and all(map(variable, result.elts))
    # In or after a loop, the cause may be where it starts or ends, or what an earlier round left.
    loops = {
        s.site.statement for s in run.steps if isinstance(s.site.statement, ast.For | ast.While)
    }
    near = {statement, *(each.site.statement for each in step.inputs)}
    is_in_a_loop = any(near.intersection(ast.walk(loop)) for loop in loops)
    is_the_references = any(
        ast.dump(each) == ast.dump(statement) for each in {s.site.statement for s in run.right}
    )
    return only_packs or is_in_a_loop or is_the_references


def unused(run: Comparison) -> Step | None:
    """A statement whose value is right, and needed, and that nothing reads."""
    read = {each for step in run.steps for each in step.inputs}
    used = {s.site.statement for s in run.steps if s.is_result or (s.variable and s in read)}
    needed = Values([each for step in run.right for each in step.inputs if each.variable])
    taken = Values([step for step in run.steps if step.site.statement in used])
    for step in run.steps if not run.stopped_at else []:
        is_assigned = step.variable and isinstance(step.site.node, ast.Assign)
        if not is_assigned or step.site.statement in used or not step.is_intricate:
            continue
        if any(needed.equal_to(step.value)) and not any(taken.equal_to(step.value)):
            return step
    return None


def _odd_setting(run: Comparison) -> Step | None:
    """The first wrong statement reads an attribute, such as `eps`, that is not the reference's."""
    right = {s.variable: s.value for s in run.right if s.is_set_up and "." in s.variable}
    first = next((step for step in run.suspects if not step.is_set_up), run.suspects[0])
    readers = [step for step in [*run.steps, first] if step.site.statement is first.site.statement]
    settings = (s for reader in readers for s in reader.inputs if not isinstance(s.value, Tensor))
    return next(
        (s for s in settings if s.variable in right and not is_equal(s.value, right[s.variable])),
        None,
    )


def _misfed(run: Comparison) -> Step | None:
    """The first sublayer or piece to go wrong gets an input that the reference's does not."""
    calls = (s for s in run.suspects if _calls_a_piece(s) and (s.is_intricate or not s.is_done))
    call = next(filter(run.twins, calls), None)
    if call is None or run.was_ever_right(call):
        return None
    odd = min((_odd_arguments(call, twin) for twin in run.twins(call)), key=len)
    start = odd[0] if len(odd) == 1 else call
    above = behind([start], lambda step: step is start or not run.is_cleared(step))
    if places := {step.site.statement: step for step in run.suspects if step in above}:
        return places.popitem()[1] if len(places) == 1 else None
    # A value that is right in another place: was it made for this call, or picked by mistake?
    users = {step.site.statement for step in [*run.steps, call] if start in step.inputs}
    is_made_for_it = len(users) == 1 and not isinstance(start.site.node, ast.FunctionDef)
    return start if is_made_for_it else call


def _only_suspect(run: Comparison) -> Step | None:
    """All suspects are in one statement."""
    first = run.suspects[0]
    if run.was_ever_right(first) or not _all_in(first.site.statement, run.suspects):
        return None
    if run.stopped_at:  # unless the axes were put in a wrong order above
        given = (step for step in run.stopped_at.inputs if step.variable)
        return None if any(run.is_rearranged(s) and not run.is_right(s) for s in given) else first
    # Words and verdicts match too easily to clear the statements above, or to accuse this one.
    is_numeric = any(isinstance(end.value, Tensor | tuple | float) for end in run.ends)
    computed = [step for step in run.steps if not step.is_argument]
    return first if is_numeric or _all_in(first.site.statement, computed) else None


def _near_miss(run: Comparison) -> Step | None:
    """The first new value comes from an operation that the reference has, with another result."""
    own = Values(run.steps)
    new = [step for step in run.suspects if step.is_done and not run.is_rearranged(step)]
    for step in (each for each in new if each.site.statement is new[0].site.statement):
        results = [tensor for twin in run.twins(step) for tensor in tensors_in(twin.value)]
        missed = {tensor.shape for tensor in results if not any(own.rearranged_to(tensor))}
        is_fed_rightly = all(run.is_right(each) or run.is_rearranged(each) for each in step.inputs)
        if not (run.stopped_at and is_fed_rightly):  # before a crash, the shape may be off too
            missed &= {tensor.shape for tensor in tensors_in(step.value)}
        if missed and step.is_intricate:
            return step
    return None


def _namesake(run: Comparison) -> Step | None:
    """The first suspect leaves a variable unlike the reference's of that name and shape."""
    own, right = (
        {step.variable: step for step in steps if step.variable and step.is_intricate}
        for steps in (run.steps, run.right)
    )
    for name in sorted(own.keys() & right.keys()):
        shapes = {getattr(steps[name].value, "shape", None) for steps in (own, right)}
        if own[name].site.statement is run.suspects[0].site.statement and len(shapes) == 1:
            return None if run.is_rearranged(own[name]) else run.suspects[0]
    return None


def _all_in(statement: ast.stmt, steps: list[Step]) -> bool:
    return all(step.site.statement is statement for step in steps)


def _calls_a_piece(step: Step) -> bool:
    """Torch's and Python's functions serve so many ends that two calls need not correspond."""
    name, places = step.site.operation, (torch, Tensor, torch.nn.functional, builtins, list, dict)
    return isinstance(step.site.node, ast.Call) and not any(hasattr(at, name) for at in places)


def _odd_arguments(call: Step, twin: Step) -> list[Step]:
    """The arguments of a call that differ from those in the same places of the reference's."""

    def arguments(step: Step) -> list[Step | None]:
        made = {each.variable or each.site.node: each for each in step.inputs}
        return [made.get(variable(node) or node) for node in getattr(step.site.node, "args", [])]

    pairs = zip(arguments(call), arguments(twin), strict=False)
    return [own for own, right in pairs if own and right and not is_equal(own.value, right.value)]
