"""Looking into a failure: whose fault it is, what it is called, where it is, and what is seen."""

import time
from dataclasses import replace
from itertools import islice

from autograder import blame
from autograder.checks import Exercise, Rule
from autograder.checks.answer import FIXED_SEEDS, Answer
from autograder.checks.crash import line_in_cell
from autograder.checks.finding import Finding
from autograder.diagnosis import Explanation, diagnose, edits_like
from autograder.explanation import describe_line, explain
from autograder.locating import find_line
from autograder.observing import observations
from autograder.report import Block, Report, Text
from autograder.shrinking import shrink

BLAMED = "The fault is in your {}: with the reference there, this check passes. Fix that first."
PERHAPS = "Could it be this? {}"
MOST_SAID = 2  # mistakes, or observations
# CPU seconds for trying small changes: for a fault with no name, and for one that has one.
SEARCH_SECONDS = (1.0, 0.35)
SEARCH_ENDS = 1.3  # and the search ends so long after the verdict, whatever came before it
LARGEST_TRACED = 5_000  # numbers in a case's result


def investigate(answer: Answer[Exercise], findings: list[Finding], report: Report) -> None:
    """Add to the report step by step, so that it is whole wherever the time runs out."""
    first = findings[0]
    if first.failure.seed not in FIXED_SEEDS:  # it is right on every input that it could have seen
        return
    deadline = time.process_time() + SEARCH_ENDS
    said: list[Block] = []
    evidence = report.blocks

    def say(*blocks: Block) -> None:
        said.extend(blocks)
        report.blocks = [*said, *evidence]

    is_public = not first.failure.case.private
    blamed = blame.at_fault(answer, first.part) if is_public else []
    if blamed:
        say(Text(BLAMED.format(" and ".join(f"`{name}`" for name in blamed)), strong=True))
    say(*_name_mistakes(report, [e for finding in findings for e in diagnose(answer, finding)]))
    if not is_public:
        return
    shown = first if first.rule else replace(first, failure=shrink(answer, first.failure))
    evidence = explain(shown.failure, answer.exercise)
    say()
    if not blamed:
        seconds = min(SEARCH_SECONDS[bool(report.proven)], deadline - time.process_time())
        say(*_line(answer, first, shown, report, seconds))
    if not (report.proven or first.rule):
        say(*map(Text, _observed(answer, shown)))


def _name_mistakes(report: Report, explanations: list[Explanation]) -> list[Block]:
    explanations = sorted(explanations, key=lambda explanation: not explanation.is_proven)
    report.diagnoses = list({m.id: m for e in explanations for m in e.mistakes}.values())
    report.proven = list({m.id: m for e in explanations if e.is_proven for m in e.mistakes})
    return [
        Text(m.says, strong=True) if m.id in report.proven else Text(PERHAPS.format(m.says))
        for m in report.diagnoses[:MOST_SAID]
    ]


def _line(
    answer: Answer[Exercise], first: Finding, shown: Finding, report: Report, seconds: float
) -> list[Block]:
    """The reference stands in for other exercises, so that the line is one of this answer's."""
    with blame.reference_for(blame.own_helpers(answer), answer) as alone:
        if alone is not answer and not (first.recurs_in(alone) and shown.recurs_in(alone)):
            return []
        telling = _most_telling(alone, first)
        edits = edits_like(alone, telling.failure, report.proven[0]) if report.proven else None
        line = find_line(alone, telling, shown, seconds, bool(report.proven), edits)
    if line is None:
        return []
    report.line = line_in_cell(line.filename, line.number)
    return describe_line(line, shown.failure.case.sizes)


def _most_telling(answer: Answer[Exercise], first: Finding) -> Finding:
    """The part's last case that fails alike. Its sizes all differ, so few values match by luck."""
    failure = first.recurs_in(answer) or first.failure
    for case in [] if first.rule else answer.exercise.cases(first.part):
        other = None if case.private else answer.failure(case)
        is_small = other and getattr(other.expected, "numel", int)() <= LARGEST_TRACED
        if other and is_small and other.manner == failure.manner:
            failure = other
    return replace(first, failure=failure)


def _observed(answer: Answer[Exercise], shown: Finding) -> list[str]:
    """For a mistake with no name: what changing the input shows, and the rules that it breaks."""
    seen = list(islice(observations(answer, shown.failure), MOST_SAID))
    if shown.failure.difference and shown.failure.difference.cells is not None:
        rules = (rule for rule in answer.exercise.rules(shown.part) if isinstance(rule, Rule))
        failures = filter(None, (rule.failure(answer) for rule in rules if not rule.case.private))
        seen[:0] = [failure.says for failure in failures if not failure.outcome.stopped][:1]
    return seen[:MOST_SAID]
