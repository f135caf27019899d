"""Running a fragment on its givens alone, and stopping where a pencil could not follow."""

import ast
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from fractions import Fraction
from functools import lru_cache
from types import CodeType, FrameType, SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from autograder.questions.fragments import PAGE, Fragment, variables_set
from autograder.questions.givens import Givens, Shapes
from autograder.questions.listing import Listing
from autograder.questions.notation import exact
from autograder.questions.question import NeverFit, Unfit
from autograder.questions.subject import copied

MOST_LINES_RUN = 45  # each pass of a loop counts
MOST_SUMS = 40  # additions, products and the like; a number that is only moved counts less
MOVING = 0.15
WITH_FRACTIONS = 2.5
_INEXACT = re.compile(r"exp(?!and)|log(?!ical)|sin|cos|tan|soft|entropy|rand|nomial|gelu|silu")
_ARITHMETIC = re.compile(r"add|sub|mul|div|pow|square|sqrt|sum|mean|var|std|norm|rem|mod")
_PRODUCTS = re.compile(r"matmul|^b?mm|einsum|linear")
_RANKING = re.compile(r"^(arg(max|min|sort)|topk|sort|max|min)$")


def work_out(
    fragment: Fragment, givens: Givens, steps: list[tuple[int, str, Any]] | None = None
) -> Any:
    """What is asked for. `steps` gets each line's number, and each variable that it leaves."""
    scope = _scope(givens)
    watch = nullcontext() if isinstance(givens, Shapes) else _Arithmetic()
    try:
        with _counting_lines(), watch, torch.no_grad():
            for statement, code in zip(fragment.statements, fragment.codes, strict=False):
                exec(code, scope)
                if steps is not None:
                    steps += _left_by(statement, scope)
            return eval(fragment.codes[-1], scope)
    except Unfit:
        raise
    except Exception as error:
        raise Unfit from error


def _left_by(statement: ast.stmt, scope: dict[str, Any]) -> list[tuple[int, str, Any]]:
    steps = []
    for name in variables_set(statement):
        with suppress(NameError, AttributeError), torch._C.DisableTorchFunction():
            steps.append((statement.end_lineno or 0, name, copied(eval(name, scope))))
    return steps


def _scope(givens: Givens) -> dict[str, Any]:
    scope: dict[str, Any] = {"self": SimpleNamespace(), **givens.known}
    for path, value in givens.values.items():
        *owners, name = path.split(".")
        names = scope
        for owner in owners:
            names = vars(names.setdefault(owner, SimpleNamespace()))
        names[name] = copied(value)
    for helper in givens.helpers:
        exec(_compiled(helper), scope)
    return scope


@lru_cache(maxsize=128)
def _compiled(helper: Listing) -> CodeType:
    return compile(ast.Module([helper.node], []), PAGE, "exec")


@contextmanager
def _counting_lines() -> Iterator[None]:
    count, earlier = 0, sys.gettrace()

    def on_event(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal count
        if frame.f_code.co_filename != PAGE:
            return None
        if (count := count + (event == "line")) > MOST_LINES_RUN:
            raise Unfit
        return on_event

    sys.settrace(on_event)
    try:
        yield
    finally:
        sys.settrace(earlier)


class _Arithmetic(TorchFunctionMode):
    """Lets through only a few operations, whose results are exact and depend on no tie."""

    def __init__(self) -> None:
        super().__init__()
        self.sums = 0.0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", "").strip("_"), kwargs or {}
        if _INEXACT.search(name) or name == "numpy" or "attention" in name:
            raise NeverFit
        result = func(*args, **kwargs)
        if _RANKING.match(name) and _has_a_tie(name, args, kwargs):
            raise Unfit
        if isinstance(result, Tensor):
            if result.numel() > MOST_SUMS / MOVING:
                raise Unfit
            numbers = [exact(number) for number in set(result.flatten().tolist())]
            has_fractions = any(isinstance(n, Fraction) and n.denominator > 1 for n in numbers)
            self.sums += _effort(name, args, result) * (WITH_FRACTIONS if has_fractions else 1)
            if self.sums > MOST_SUMS:
                raise Unfit
        return result


def _effort(name: str, args: Any, result: Tensor) -> float:
    tensors = [each for each in args if isinstance(each, Tensor)]
    if _PRODUCTS.search(name):
        return 1.5 * result.numel() * (tensors[0].size(-1) if tensors else 4)
    size = max(each.numel() for each in [result, *tensors])
    return size * (1 if _ARITHMETIC.search(name) else MOVING)


def _has_a_tie(name: str, args: Any, kwargs: dict[str, Any]) -> bool:
    numbers = [each for each in args[1 + (name == "topk") :] if type(each) is int]
    dim = kwargs.get("dim", numbers[0] if numbers else None)
    if dim is None and name in ("max", "min"):
        return False  # it gives a value, and no index
    if dim is None and name in ("argmax", "argmin"):
        rows = args[0].flatten()
    else:
        rows = args[0].movedim(-1 if dim is None else dim, -1)
    return any(len(set(row)) < len(row) for row in rows.reshape(-1, rows.size(-1)).tolist())
