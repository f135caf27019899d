"""Running one job. This is the only part of grading that shares a process with a student's code."""

import ast
import contextlib
import json
import linecache
import shutil
import traceback
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any, BinaryIO

from autograder import CheckFailed, Report, check, evaluate
from autograder.catalogue import exercises
from autograder.checks import Exercise
from autograder.checks.isolation import clean_state
from autograder.grading.jobs import Job, Verdict
from autograder.grading.scheme import Test
from autograder.grading.tampering import Snapshot
from autograder.notebooks import AnswerError, load
from autograder.notebooks.pieces import earlier_pieces, originals
from autograder.private import FOLDER, load_private
from autograder.report import Block, Code, Text
from autograder.wrong_answers import (
    WrongAnswer,
    with_inherited_mistakes,
    with_own_mistakes,
    with_two_mistakes,
)

PATCHED = "It changed the checker while it was being checked, so its result cannot be trusted."


class Judge:
    """The checks of one lesson, ready to be run on any student's answers."""

    def __init__(self, names: list[str], private: dict[str, bytes], scratch: Path) -> None:
        if private:
            (scratch / FOLDER).mkdir()
            for name, source in private.items():
                (scratch / FOLDER / name).write_bytes(source)
            load_private(scratch)
            shutil.rmtree(scratch / FOLDER)
        self.names = names
        self.whole = dict(exercises())
        self.public = {name: _without_private_cases(e) for name, e in self.whole.items()}
        if private:
            for version, name in product((self.whole, self.public), names):
                _wrong_answers(version[name])  # made from its source, which goes next
            linecache.clearcache()
        self.snapshots: dict[bool, Snapshot] = {}
        self._take_snapshots()

    def rehearse(self, jobs: list[Job], thoroughly: bool) -> None:
        """Do once what every fork would repeat: late imports, and all that a check remembers."""
        for job in jobs:
            with contextlib.suppress(AnswerError):
                self._choose(job.private)
                candidate = self._load(job)
                for test in job.tests:
                    _judge(test, candidate)
        if thoroughly:
            with clean_state():
                for exercise in map(self.public.__getitem__, self.names):
                    for wrong, case in product(with_own_mistakes(exercise), exercise.cases()):
                        wrong.answer.outcome(case)
                    # The rarer ones are mostly ruled out by the first case.
                    for wrong, case in product(_wrong_answers(exercise), exercise.cases()[:1]):
                        wrong.answer.outcome(case)
        linecache.clearcache()
        self._take_snapshots()

    def run(self, job: Job, report: BinaryIO) -> None:
        """Write each verdict as soon as it is known, so that a later crash cannot take it back."""
        for verdict in self._verdicts(job):
            report.write(b"\n" + json.dumps([job.token, asdict(verdict)]).encode() + b"\n")
            report.flush()

    def _verdicts(self, job: Job) -> Iterator[Verdict]:
        self._choose(job.private)
        restore = self.snapshots[job.private].restore
        try:
            candidate = self._load(job)
        except AnswerError as error:
            yield from (Verdict.saying(test.grade_id, str(error)) for test in job.tests)
            return
        flag = "patched" if restore() else ""
        for test in job.tests:
            try:
                verdict = replace(_judge(test, candidate), flag=flag)
            except Exception as error:
                words = f"The check could not finish with this answer. {_last_line(error)}"
                verdict = Verdict.saying(test.grade_id, words, flag="unfinished")
            yield Verdict.saying(test.grade_id, PATCHED, flag="meddled") if restore() else verdict

    def _load(self, job: Job) -> Any:
        pieces = originals() if job.tests[0].code else earlier_pieces(job.answer.name, {})
        with clean_state():
            return load(job.answer, pieces, job.as_written)

    def _choose(self, private: bool) -> None:
        exercises().update(self.whole if private else self.public)

    def _take_snapshots(self) -> None:
        for private in (True, False):
            self._choose(private)
            self.snapshots[private] = Snapshot(self.names)


def has_private_cases(exercise: Exercise) -> bool:
    return _without_private_cases(exercise) is not exercise


def _without_private_cases(exercise: Exercise) -> Exercise:
    def is_public(item: Any) -> bool:
        return not getattr(getattr(item, "case", item), "private", False)

    checks = {part: list(filter(is_public, items)) for part, items in exercise.checks.items()}
    is_same = all(len(checks[part]) == len(exercise.checks[part]) for part in checks)
    return exercise if is_same else replace(exercise, checks=checks)


def _wrong_answers(exercise: Exercise) -> list[WrongAnswer]:
    makers = (with_own_mistakes, with_inherited_mistakes, with_two_mistakes)
    return [wrong for make in makers for wrong in make(exercise)]


def _judge(test: Test, candidate: Any) -> Verdict:
    if not test.code:
        return _from_report(test, evaluate(test.exercise, candidate, test.part))
    namespace = candidate.__globals__
    namespace["check"] = check
    try:
        for statement in test.code:
            is_expression = isinstance(ast.parse(statement).body[0], ast.Expr)
            value = (eval if is_expression else exec)(statement, namespace)
    except CheckFailed as failure:
        return _from_report(test, failure.report)
    except (Exception, SystemExit) as error:
        return Verdict.saying(test.grade_id, f"The test cell failed. {_last_line(error)}")
    if value is True or not isinstance(value, int | float) or value >= test.points > 0:
        return Verdict(test.grade_id, 1)
    # As in nbgrader, a cell that ends with a number gives that many points. False gives none.
    share = value / test.points if value > 0 < test.points else 0
    return Verdict.saying(test.grade_id, f"The test cell ended with {value}.", share=share)


def _from_report(test: Test, report: Report) -> Verdict:
    blocks = [_block(block) for block in report.blocks]
    return Verdict(test.grade_id, report.passed, report.attempted, report.mistakes, blocks)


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


def _last_line(error: BaseException) -> str:
    return traceback.format_exception_only(error)[-1].strip()[:300]
