"""Judging one part of an answer: its cases, its rules, its edges, then inputs nobody has seen."""

import secrets
from dataclasses import dataclass

from autograder.checks.answer import FIXED_SEEDS, Answer
from autograder.checks.case import Case
from autograder.checks.edges import edges
from autograder.checks.exercise import Check
from autograder.checks.failure import Failure

NEW_INPUTS = 20
NEW_INPUT_FAILS = "It is right on the usual inputs, but not on a new random input."


@dataclass
class Finding:
    """A part's first failure, with the rule that found it unless a case did."""

    part: str
    failure: Failure
    rule: Check | None = None

    def recurs_in(self, answer: Answer) -> Failure | None:
        """How another answer fails the same check, if it does."""
        if self.rule:
            return self.rule.failure(answer)
        return answer.failure(self.failure.case, self.failure.seed)


def first_finding(answer: Answer, part: str) -> Finding | None:
    exercise, cases = answer.exercise, answer.exercise.cases(part)
    if failure := next(filter(None, map(answer.failure, cases)), None):
        return Finding(part, failure)
    for rule in exercise.rules(part):
        if failure := rule.failure(answer):
            return Finding(part, failure, rule)
    if failure := next(filter(None, map(answer.failure, edges(exercise, part))), None):
        return Finding(part, failure)
    for case in (drawn := [case for case in cases if case.drawn][-2:]):
        failure = answer.failure(case, seed=1)
        if not failure and case is drawn[-1]:
            failure = _fails_on_all_new_inputs(answer, case)
        if failure:
            failure.says = NEW_INPUT_FAILS
            return Finding(part, failure)
    return None


def _fails_on_all_new_inputs(answer: Answer, case: Case) -> Failure | None:
    """An answer that has memorised the fixed inputs is right on no other.

    One that is wrong now and then is left to the fixed inputs, so that luck decides no mark.
    """
    for _ in range(NEW_INPUTS):
        if not (failure := answer.failure(case, seed=len(FIXED_SEEDS) + secrets.randbits(32))):
            break
    return failure
