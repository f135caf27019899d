"""Judging one test cell on what the notebook's names hold at that moment."""

from numbers import Real
from typing import Any

import torch

from autograder import CheckFailed, Report, check, evaluate
from autograder.checks.isolation import TooSlow
from autograder.explanation import STOPPED_AFTER
from autograder.notebooks.plan import Test
from autograder.notebooks.shell import Shell, error_of, last_line
from autograder.notebooks.verdicts import TOO_SLOW, Verdict
from autograder.report import Block, Code, Text


def judge(test: Test, shell: Shell, seconds: float, brief: bool = False) -> Verdict:
    if test.code:
        return _run_code(test, shell, seconds)
    if test.exercise not in shell.user_ns:
        return Verdict.saying(f"The notebook does not define {test.exercise}.", error="NameError")
    piece = shell.user_ns[test.exercise]
    return _from_report(evaluate(test.exercise, piece, test.part, seconds=seconds, brief=brief))


def _run_code(test: Test, shell: Shell, seconds: float) -> Verdict:
    theirs, shell.user_ns["check"] = shell.user_ns.get("check", check), check
    result = shell.run(test.code, seconds)
    shell.user_ns["check"] = theirs
    error, value = error_of(result), result.result
    if isinstance(error, CheckFailed):
        return _from_report(error.report)
    if isinstance(error, TooSlow):
        return Verdict.saying(STOPPED_AFTER.format(seconds), error=TOO_SLOW)
    if error:
        words = f"The test cell failed. {last_line(error)}"
        return Verdict.saying(words, error=type(error).__name__)
    if isinstance(value, torch.Tensor) and value.ndim == 0:
        value = value.item()
    if value is True or not isinstance(value, Real) or float(value) >= test.points > 0:
        return Verdict(1)
    # As in nbgrader, a cell that ends with a number gives that many points. False gives none.
    share = float(value) / test.points if float(value) > 0 < test.points else 0
    return Verdict.saying(f"The test cell ended with {value}.", share=share)


def _from_report(report: Report) -> Verdict:
    blocks = [_block(block) for block in report.blocks]
    return Verdict(report.passed, report.attempted, report.proven, blocks, report.error)


def _block(block: Block) -> dict[str, Any]:
    if isinstance(block, Text):
        return {"kind": "strong" if block.strong else "text", "text": block.words}
    if isinstance(block, Code):
        return {"kind": "code", "text": block.lines}

    def cells(rows: list[list[float]]) -> list[Any]:
        pairs = (zip(*row, strict=True) for row in zip(rows, block.differs, strict=True))
        return [[(f"{value:.5g}", differs) for value, differs in row] for row in pairs]

    corner = f", from row {block.top}, column {block.left}" if block.top or block.left else ""
    titled = {"expected": block.expected, "yours": block.actual}
    tables = [(title + block.where + corner, cells(rows)) for title, rows in titled.items()]
    return {"kind": "tables", "text": block.text(), "tables": tables}
