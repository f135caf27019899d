"""Telling one failure: the input, what was expected, and what came back."""

from typing import Any

import torch
from torch import Tensor, nn

from autograder.checks import Case, Exercise, Failure
from autograder.checks.compare import Difference, brief
from autograder.checks.crash import Crash
from autograder.report import Block, Code, SideBySide, Text

MOST_VALUES = 30  # an input with more is shown by its shape
MOST_ROWS, MOST_COLUMNS = 6, 8
STOPPED_AFTER = "It was stopped after {:g} s of computing. Is there a loop that never ends?"
FAILS_IN_PRIVATE = "It fails on one of your instructor's own cases, which is not shown."


def explain(failure: Failure, exercise: Exercise) -> list[Block]:
    """Everything that a student may know about a failure."""
    case, outcome = failure.case, failure.outcome
    if case.private:
        return [Text(FAILS_IN_PRIVATE)]
    blocks: list[Block] = [
        Text(says) for says in dict.fromkeys([failure.says, outcome.refusal]) if says
    ]
    blocks += [Text(f"The case: {case.title}."), Code(_inputs(failure, exercise))]
    if outcome.crash:
        blocks += describe_crash(outcome.crash, case.sizes)
    if failure.difference:
        blocks += _describe_difference(failure.difference, case.sizes)
    if outcome.printed.strip():
        blocks += [Text("Your code printed:"), Code(outcome.printed.strip())]
    return blocks


def describe_crash(crash: Crash, sizes: dict[str, int]) -> list[Block]:
    """The student's line, the error, and the shapes on that line with their axes named."""
    if not crash.function:
        return [
            Text("Using your answer as the lesson describes raised an error:"),
            Code(crash.error),
        ]
    lines = [crash.line, crash.error.removeprefix("autograder.checks.").replace("pretend_gpu.", "")]
    lines += [f"{name} has shape {_named(shape, sizes)}" for name, shape in crash.shapes.items()]
    where = f"It stopped on line {crash.line_number}, in `{crash.function}`:"
    return [Text(where), Code("\n".join(filter(None, lines)))]


def _inputs(failure: Failure, exercise: Exercise) -> str:
    case, arguments = failure.case, failure.arguments
    large = {name for name, value in arguments.items() if isinstance(value, Tensor | nn.Module)}
    call = ", ".join(n if n in large else f"{n}={brief.repr(v)}" for n, v in arguments.items())
    if case.build is None:
        lines = [f"{exercise.name}({call})"]
    else:
        sizes = ", ".join(f"{n}={getattr(v, '__name__', v)}" for n, v in case.build.items())
        mode = "train" if case.train else "eval"
        lines = [f"{exercise.name}({sizes}), in {mode} mode, on ({call})"]
    return "\n".join(lines + [_input(n, arguments[n], case) for n in arguments if n in large])


def _input(name: str, value: Tensor | nn.Module, case: Case) -> str:
    if isinstance(value, nn.Module):
        return f"{name}: a {type(value).__name__}"
    axes = ", ".join(f"{axis}={size}" for axis, size in case.drawn[name].axes.items())
    shape = f"({axes})" if axes else tuple(value.shape)
    values = f" = {_numbers(value.tolist())}" if value.numel() <= MOST_VALUES else ""
    return f"{name}, shape {shape}{values}"


def _describe_difference(found: Difference, sizes: dict[str, int]) -> list[Block]:
    blocks: list[Block] = [Text(found.says)]
    expected, actual = found.expected, found.actual
    if found.cells is not None:
        return [*blocks, _window(expected, actual, found.cells)]
    lines = f"expected: {_value(expected, sizes)}\nyours:    {_value(actual, sizes)}"
    return [*blocks, Code(lines)]


def _window(expected: Tensor, actual: Tensor, cells: Tensor) -> SideBySide:
    """The part of the last two axes that holds the first differing cell."""
    expected, actual, cells = torch.atleast_2d(expected, actual, cells)
    *leading, row, column = cells.nonzero()[0].tolist()
    top, left = row - row % MOST_ROWS, column - column % MOST_COLUMNS
    at = (*leading, slice(top, top + MOST_ROWS), slice(left, left + MOST_COLUMNS))
    where = f" at [{', '.join(map(str, leading))}]" if leading else ""
    return SideBySide(
        expected[at].tolist(), actual[at].tolist(), cells[at].tolist(), top, left, where
    )


def _value(value: Any, sizes: dict[str, int]) -> str:
    if isinstance(value, Tensor):
        shown = value.numel() <= MOST_VALUES and not value.is_meta and not value.is_sparse
        values = f" = {_numbers(value.tolist())}" if shown else ""
        known = sizes if value.is_floating_point() else {}  # a row of ids can have any length
        return f"shape {_named(tuple(value.shape), known)}{values}"
    if isinstance(value, tuple):
        return f"({'; '.join(_value(item, sizes) for item in value[:4])})"
    return brief.repr(value)


def _named(shape: tuple[int, ...], sizes: dict[str, int]) -> str:
    """`(2, 3)` as `(batch=2, query=3)`. A case's sizes differ, so a size tells its axis."""

    def axis(size: int) -> str:
        names = [name for name, known in sizes.items() if known == size > 1]
        is_told = shape.count(size) <= len(names)
        return f"{' or '.join(names)}={size}" if is_told else str(size)

    return f"({', '.join(map(axis, shape))})"


def _numbers(values: Any) -> str:
    if isinstance(values, list):
        return f"[{', '.join(map(_numbers, values))}]"
    return f"{values:.5g}" if isinstance(values, float) else str(values)
