"""Judging an answer, and saying what is known of why it fails."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from torch import nn

from autograder import catalogue, linking
from autograder.checks import Exercise, isolation
from autograder.checks.answer import Answer
from autograder.checks.crash import Crash, line_in_cell
from autograder.checks.finding import Finding, first_finding
from autograder.checks.watch import NotAllowed
from autograder.explanation import STOPPED_AFTER, describe_crash, explain
from autograder.investigation import investigate
from autograder.report import Report, Text

INVESTIGATION_SECONDS = 3  # of CPU time. What is known by then is told.
LEFT_IN = (
    "`{}` still reaches `raise NotImplementedError()`, on line {}. "
    "If your code is finished, delete that line."
)
STOOD_IN = (
    "The reference stood in for {}. Every check uses the reference for earlier lessons, so call "
    "those pieces only as their lessons describe."
)


def evaluate(
    name: str,
    candidate: Any,
    part: str | None = None,
    *,
    seconds: float | None = None,
    brief: bool = False,
) -> Report:
    """Judge a function or class as the answer to an exercise, or to one part of it.

    The candidate's faults never raise: they are in the report. `seconds` limits its CPU time.
    A `brief` report shows the failure, and looks for no mistake and no line.
    """
    exercise = catalogue.find(name)
    if part is not None and part not in exercise.parts:
        raise ValueError(f"{name} has no part {part!r}. It has: {', '.join(exercise.parts)}.")
    parts = exercise.parts if part is None else (part,)
    report = Report(name, part, dict.fromkeys(parts, False))
    if not callable(candidate) or isinstance(candidate, nn.Module):
        report.blocks = [Text("Give the function or class itself, without calling it.")]
        return report
    answer = Answer(candidate, exercise)
    with linking.on_the_reference(exercise.lesson) as earlier, isolation.clean_state():
        findings = _judge(answer, report, seconds or isolation.TIME_LIMIT)
        if findings and not brief:  # the verdict stands, however the answer behaves from here on
            with (
                suppress(isolation.TooSlow, Exception),
                isolation.time_limit(INVESTIGATION_SECONDS),
            ):
                investigate(answer, findings, report)
    if not report.passed and earlier and (used := _earlier_answers_in(candidate, earlier)):
        report.blocks.append(Text(STOOD_IN.format(", ".join(f"`{n}`" for n in sorted(used)))))
    return report


def _earlier_answers_in(candidate: Any, earlier: set[str]) -> set[str]:
    """Not the code that lessons give, which is the reference's for everyone."""
    return earlier & catalogue.exercises().keys() & linking.names_used(candidate)


def _judge(answer: Answer[Exercise], report: Report, seconds: float) -> list[Finding]:
    """Give the report its verdict. Return the findings that are worth looking into."""
    findings = []
    try:
        with isolation.time_limit(seconds):
            for part in report.parts:
                finding = first_finding(answer, part)
                report.parts[part] = finding is None
                findings += [finding] if finding else []
    except NotAllowed as reason:
        report.parts = dict.fromkeys(report.parts, False)
        report.blocks = [Text(str(reason))]
        return []
    except isolation.TooSlow as stop:
        at = replace(Crash.of(stop), error="", shapes={})  # they may be a private case's
        where = describe_crash(at, {}) if at.function else []
        report.blocks = [Text(STOPPED_AFTER.format(seconds)), *where]
        report.error = type(stop).__name__
        return []
    if not findings:
        return []
    failure = findings[0].failure
    if crash := failure.outcome.crash:
        report.error = crash.error.partition(":")[0]
        report.stopped_in = crash.function.partition(".")[0]
        if crash.unattempted and not failure.case.private:
            _tell_unattempted(crash, report)
            return []
    report.blocks = explain(failure, answer.exercise)
    return findings


def _tell_unattempted(crash: Crash, report: Report) -> None:
    if report.stopped_in != report.exercise and report.stopped_in in catalogue.exercises():
        report.blocks = [Text(f"It calls `{report.stopped_in}`, which is not attempted yet.")]
        return
    line = line_in_cell(crash.filename, crash.line_number)
    report.attempted = crash.beside_code or any(report.parts.values())
    report.line = line if report.attempted else None
    report.blocks = [Text(LEFT_IN.format(crash.function, line), strong=True)]
