"""Judging an answer: its cases, then its rules, then a case that nobody has seen."""

import secrets
from dataclasses import replace
from types import FunctionType
from typing import Any

from torch import nn

from autograder import catalogue, linking
from autograder.checks import Case, Exercise, Failure, Rule, isolation
from autograder.checks.answer import Answer
from autograder.checks.crash import Crash
from autograder.checks.exercise import Check
from autograder.checks.watch import NotAllowed
from autograder.diagnosis import Explanation, diagnose_rule, diagnose_values
from autograder.explanation import STOPPED_AFTER, describe_crash, explain
from autograder.report import Block, Report, Text

NEW_INPUTS = 20
LEFT_IN = (
    "`{}` still reaches `raise NotImplementedError()`, on line {}. "
    "If your code is finished, delete that line."
)
STOOD_IN = (
    "The reference stood in for {}. Every check uses the reference for earlier lessons, so call "
    "those pieces only as their lessons describe."
)


def evaluate(
    name: str, candidate: Any, part: str | None = None, *, seconds: float | None = None
) -> Report:
    """Judge a function or class as the answer to an exercise, or to one part of it.

    The candidate's faults never raise: they are in the report. `seconds` limits its CPU time.
    """
    exercise = catalogue.find(name)
    if part is not None and part not in exercise.parts:
        raise ValueError(f"{name} has no part {part!r}. It has: {', '.join(exercise.parts)}.")
    parts = exercise.parts if part is None else (part,)
    report = Report(name, part, dict.fromkeys(parts, False))
    if not callable(candidate) or isinstance(candidate, nn.Module):
        report.blocks = [Text("Give the function or class itself, without calling it.")]
        return report
    seconds = seconds or isolation.TIME_LIMIT
    with linking.on_the_reference(exercise.lesson) as earlier:
        try:
            with isolation.clean_state(), isolation.time_limit(seconds):
                _judge(Answer(candidate, exercise), report)
        except NotAllowed as reason:
            report.parts = dict.fromkeys(parts, False)
            report.blocks = [Text(str(reason))]
        except isolation.TooSlow as stop:
            crash = replace(Crash.of(stop), error="", shapes={})  # they may be a private case's
            where = describe_crash(crash, {}) if crash.function else []
            report.blocks = [Text(STOPPED_AFTER.format(seconds)), *where]
            report.error = type(stop).__name__
    if not report.passed and earlier and (used := earlier & linking.names_used(candidate)):
        report.blocks.append(Text(STOOD_IN.format(", ".join(f"`{n}`" for n in sorted(used)))))
    return report


def _judge(answer: Answer, report: Report) -> None:
    failed = []
    for part in report.parts:
        found = _first_failure(answer, part)
        report.parts[part] = found is None
        if found:
            failed.append((part, *found))
    if not failed:
        return
    part, failure, rule = failed[0]
    crash = failure.outcome.crash
    report.error = crash.error.partition(":")[0] if crash else ""
    report.stopped_in = crash.function.partition(".")[0] if crash else ""
    if crash and crash.unattempted and not failure.case.private:
        waiting_for = report.stopped_in
        if waiting_for != report.exercise and waiting_for in catalogue.exercises():
            report.blocks = [Text(f"It calls `{waiting_for}`, which is not attempted yet.")]
        else:
            report.attempted = crash.beside_code or any(report.parts.values())
            report.blocks = [Text(LEFT_IN.format(crash.function, crash.line_number), strong=True)]
        return
    _name_mistakes(report, [_diagnose(answer, *item) for item in failed])
    report.blocks += _failing_helpers(answer)
    if rule is None and not report.diagnoses and not failure.outcome.stopped:
        report.blocks += _broken_rules(answer)
    report.blocks += explain(failure, answer.exercise)


def _first_failure(answer: Answer, part: str) -> tuple[Failure, Check | None] | None:
    """A part's first failure, with the rule that found it unless a case did."""
    cases = answer.exercise.cases(part)
    for case in cases:
        if failure := answer.failure(case):
            return failure, None
    for rule in answer.exercise.rules(part):
        if failure := rule.failure(answer):
            return failure, rule
    for case in (drawn := [case for case in cases if case.drawn][-2:]):
        failure = answer.failure(case, seed=1)
        if not failure and case is drawn[-1]:
            failure = _fails_on_all_new_inputs(answer, case)
        if failure:
            failure.says = "It is right on the usual inputs, but not on a new random input."
            return failure, None
    return None


def _fails_on_all_new_inputs(answer: Answer, case: Case) -> Failure | None:
    """An answer that has memorised the fixed inputs is right on no other.

    One that is wrong now and then is left to the fixed inputs, so that luck decides no mark.
    """
    for _ in range(NEW_INPUTS):
        if not (failure := answer.failure(case, seed=2 + secrets.randbits(32))):
            break
    return failure


def _diagnose(answer: Answer, part: str, failure: Failure, rule: Check | None) -> list[Explanation]:
    if rule is not None:
        return diagnose_rule(answer, part, rule, failure)
    return [] if failure.seed else diagnose_values(answer, part)


def _name_mistakes(report: Report, by_part: list[list[Explanation]]) -> None:
    """Each part's first explanation is told as a fact, and one that behaves the same as a doubt."""
    likeliest = {m.id: m for explanations in by_part if explanations for m in explanations[0]}
    every = {m.id: m for explanations in by_part for found in explanations for m in found}
    report.diagnoses = list((likeliest | every).values())
    report.blocks = [
        Text(m.says, strong=True) if m.id in likeliest else Text(f"Or it may be this. {m.says}")
        for m in report.diagnoses[:2]
    ]


def _broken_rules(answer: Answer) -> list[Block]:
    """For a mistake that has no name: the rules that its wrong values break."""
    rules = [rule for rule in answer.exercise.rules() if isinstance(rule, Rule)]
    failures = filter(None, (rule.failure(answer) for rule in rules))
    broken = [f.says for f in failures if not f.outcome.stopped and not f.case.private]
    return [Text(says, strong=True) for says in list(dict.fromkeys(broken))[:2]]


def _failing_helpers(answer: Answer) -> list[Block]:
    """Point to the student's earlier answers in this lesson that this one uses, if they fail."""
    piece, exercise = answer.piece, answer.exercise
    members = vars(piece).values() if isinstance(piece, type) else [piece]
    used = {
        name: member.__globals__.get(name)
        for member in members
        if isinstance(member, FunctionType)
        for name in member.__code__.co_names
    }
    return [
        Text(f"It uses your `{other.name}`, which does not pass its own check. Fix that first.")
        for other in catalogue.exercises().values()
        if other.lesson == exercise.lesson and other is not exercise and used.get(other.name)
        if _gives_wrong_values(used[other.name], other)
    ]


def _gives_wrong_values(piece: Any, exercise: Exercise) -> bool:
    return any(map(Answer(piece, exercise, trusted=True).failure, exercise.cases()))
