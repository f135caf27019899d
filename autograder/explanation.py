"""Telling one failure: the input, what was expected, and what came back."""

import linecache
import math
import textwrap
from typing import Any

import torch
from torch import Tensor, nn

from autograder.axes import cell_in_words, named_shape, result_axes
from autograder.checks import Case, Exercise, Failure
from autograder.checks.compare import Difference, brief
from autograder.checks.crash import Crash, line_in_cell
from autograder.locating import Line
from autograder.report import Block, Code, SideBySide, Text

MOST_VALUES, MOST_ON_A_LINE = 30, 12  # an input, or a variable, with more is shown by its shape
MOST_ROWS, MOST_COLUMNS, MOST_LINES = 6, 8, 6
MASK_CELLS = {  # by the expected value and the student's
    (-math.inf, 0): "Query {} may look at key {}, which should be blocked.",
    (0, -math.inf): "Query {} may not look at key {}, which should be open.",
}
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
        blocks += _describe_difference(failure.difference, case, exercise)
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
    lines += [
        f"{name} has shape {named_shape(shape, sizes)}" for name, shape in crash.shapes.items()
    ]
    number = line_in_cell(crash.filename, crash.line_number)
    where = f"It stopped on line {number}, in `{crash.function}`:"
    return [Text(where), Code("\n".join(filter(None, lines)))]


def describe_line(line: Line, sizes: dict[str, int]) -> list[Block]:
    """The student's own statement, and its variables in the case that is shown."""
    source = "".join(linecache.getline(line.filename, n) for n in line.statement[:MOST_LINES])
    values = [
        f"{name}: {_value(value, sizes, MOST_ON_A_LINE)}" for name, value in line.values.items()
    ]
    number = line_in_cell(line.filename, line.number)
    look = f"Look at line {number}, in `{line.function}`. {line.says}"
    code = [textwrap.dedent(source).rstrip(), *([""] if values else []), *values]
    return [Text(look, strong=True), Code("\n".join(code))]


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


def _describe_difference(found: Difference, case: Case, exercise: Exercise) -> list[Block]:
    expected, actual, cells = found.expected, found.actual, found.cells
    if cells is None:
        lines = f"expected: {_value(expected, case.sizes)}\nyours:    {_value(actual, case.sizes)}"
        return [Text(found.says), Code(lines)]
    axes = result_axes(exercise, case, found.item, cells)
    first = _first_cell(expected, actual, cells, axes)
    return [Text(f"{found.says} {first}".strip()), _window(expected, actual, cells)]


def _first_cell(expected: Tensor, actual: Tensor, cells: Tensor, axes: list[str]) -> str:
    """In words. Of attention's cells, one that should be shut tells the most."""
    is_attention = axes[-2:] == ["query", "key"]
    shut = cells & (expected.isneginf() | (expected == 0) & (actual > 0))
    index = (shut if is_attention and shut.any() else cells).nonzero()[0].tolist()
    wanted, found = expected[tuple(index)].item(), actual[tuple(index)].item()
    if is_attention and (wanted, found) in MASK_CELLS:
        return MASK_CELLS[wanted, found].format(*index[-2:])
    if is_attention and wanted == 0 < found and not expected.isinf().any() and expected.any():
        return "Query {} gives weight to key {}, which should get none.".format(*index[-2:])
    where = f"At {cell_in_words(index, axes)}, yours" if cells.numel() > 1 else "Yours"
    return f"{where} is {_numbers(found)}, and it should be {_numbers(wanted)}."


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


def _value(value: Any, sizes: dict[str, int], most: int = MOST_VALUES) -> str:
    if isinstance(value, Tensor):
        shown = value.numel() <= most and not value.is_meta and not value.is_sparse
        values = f" = {_numbers(value.tolist())}" if shown else ""
        known = sizes if value.is_floating_point() else {}  # a row of ids can have any length
        return f"shape {named_shape(tuple(value.shape), known)}{values}"
    if isinstance(value, tuple):
        return f"({'; '.join(_value(item, sizes, most) for item in value[:4])})"
    return brief.repr(value)


def _numbers(values: Any) -> str:
    if isinstance(values, list):
        return f"[{', '.join(map(_numbers, values))}]"
    return f"{values:.5g}" if isinstance(values, float) else str(values)
