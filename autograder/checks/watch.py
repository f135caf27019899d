"""Watching what an answer calls. It is judged by what runs, so an alias changes nothing."""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from types import FrameType, FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from autograder.checks.crash import is_students, is_the_checkers


@dataclass(frozen=True)
class Ban:
    """Torch functions that an exercise does not allow: a pattern for their names, and why."""

    pattern: str
    says: str


BUILT_IN_SOFTMAX = Ban(
    "softmax|softmin|cross_entropy|attention",
    "This exercise is to write softmax yourself, so a built-in one is not allowed.",
)
BUILT_IN_ATTENTION = Ban(
    "attention",
    "This exercise is to write attention yourself, so the built-in one is not allowed.",
)
BUILT_IN_NORMS = Ban(
    "(layer|group|instance|batch|rms|response)_norm|^normalize",
    "This exercise is to write the norm yourself, so no built-in norm is allowed.",
)
CALLS_THE_REFERENCE = (
    "Your answer is, or calls, the reference's answer to this same exercise. "
    "Earlier pieces are yours to use, but this one is for you to write."
)
CALLS_NN_TRANSFORMER = "`nn.Transformer` and its layers are not allowed: they are what you build."


class NotAllowed(Exception):
    """The answer used something that its exercise bans."""


class _Calls(TorchFunctionMode):
    """Notes each torch function that is called, and makes dropout repeatable."""

    def __init__(self, steady_dropout: bool) -> None:
        super().__init__()
        self.steady_dropout = steady_dropout
        self.names: set[str] = set()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        self.names.add(name)
        if self.steady_dropout and name in ("dropout", "dropout_"):
            func = _steady_dropout
        return func(*args, **(kwargs or {}))


def _steady_dropout(
    input: Tensor, p: float, training: bool = True, inplace: bool = False, train: bool = True
) -> Tensor:
    """Leave a mark that shows where dropout ran and with which p, whatever the seed."""
    if not (training and train):
        return input
    mark = 1 + p * torch.arange(input.size(-1)).to(input).cos()
    return input.mul_(mark) if inplace else input * mark


@contextmanager
def watching(
    answer: Any, pieces: Sequence[Any], bans: Sequence[Ban], steady_dropout: bool
) -> Iterator[TorchFunctionMode]:
    """Raise NotAllowed afterwards if `answer` ran a banned function, or the reference's `pieces`.

    Watching torch's functions is slow, so it happens only inside a `with` on what this gives.
    """
    codes = {code for piece in pieces for code in _codes(piece)}
    transformer_file = torch.nn.modules.transformer.__file__
    reasons: list[str] = []

    def on_call(frame: FrameType, *_: Any) -> None:
        code = frame.f_code
        if id(code) in codes and (id(code) in _codes(answer) or _called_by_student(frame)):
            reasons.append(CALLS_THE_REFERENCE)
        elif code.co_filename == transformer_file and code.co_name != "_get_clones":
            reasons.append(CALLS_NN_TRANSFORMER)

    calls, earlier = _Calls(steady_dropout), sys.gettrace()
    sys.settrace(on_call if codes else earlier)
    try:
        yield calls
    finally:
        sys.settrace(earlier)
        for ban in bans:
            used = sorted(name for name in calls.names if re.search(ban.pattern, name))
            reasons += [f"Your answer calls `{name}`. {ban.says}" for name in used]
        if reasons:
            raise NotAllowed(reasons[0])


def _codes(piece: Any) -> set[int]:
    """The ids of the code that a function or class is made of, inherited or wrapped."""
    while isinstance(piece, partial):
        piece = piece.func
    if isinstance(piece, type):
        members = [m for cls in piece.__mro__ if cls is not nn.Module for m in vars(cls).values()]
    else:
        members = [piece, inspect.unwrap(piece)]
    return {id(member.__code__) for member in members if isinstance(member, FunctionType)}


def _called_by_student(frame: FrameType) -> bool:
    """The checker runs the reference too, such as for its weights. That is nobody's fault."""
    if frame.f_code.co_flags & inspect.CO_GENERATOR and frame.f_code.co_name != "<genexpr>":
        return True  # its body runs when it is read, after the code that called it has returned
    for caller, _ in traceback.walk_stack(frame):
        if is_students(caller.f_code) or is_the_checkers(caller.f_code):
            return is_students(caller.f_code)
    return False
