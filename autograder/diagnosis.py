"""Naming a mistake by behaviour: an answer has it if it goes wrong exactly as the mistake does."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache

from autograder.checks import Case, Exercise, Failure, Mistake
from autograder.checks.answer import Answer
from autograder.checks.compare import difference
from autograder.checks.exercise import Check
from autograder.checks.outcome import Outcome
from autograder.wrong_answers import (
    WrongAnswer,
    with_inherited_mistakes,
    with_own_mistakes,
    with_two_mistakes,
)

Explanation = tuple[Mistake, ...]  # one mistake, or two at once


def diagnose_values(answer: Answer[Exercise], part: str) -> list[Explanation]:
    """What explains a part's failed cases, on the strongest evidence there is."""
    return next(filter(None, _explanations(answer, part)), [])


def diagnose_rule(
    answer: Answer[Exercise], part: str, rule: Check, failure: Failure
) -> list[Explanation]:
    """Mistakes that give right values, keep the part's earlier rules, and break this one alike."""
    exercise = answer.exercise
    kept = exercise.rules(part)[: exercise.rules(part).index(rule)]

    def explains(wrong: WrongAnswer) -> bool:
        theirs = _rule_failure(wrong, rule)
        alike = theirs is not None and _manner(theirs) == _manner(failure)
        return alike and not any(_rule_failure(wrong, earlier) for earlier in kept)

    return _mistakes(with_own_mistakes(exercise), explains) or _by_sign(exercise, [failure])


def _explanations(answer: Answer[Exercise], part: str) -> Iterator[list[Explanation]]:
    exercise = answer.exercise
    own = with_own_mistakes(exercise)
    failures = list(filter(None, map(answer.failure, exercise.cases(part))))
    failed = [failure.case for failure in failures]

    def alike_on(cases: list[Case]) -> Callable[[WrongAnswer], bool]:
        """The same outcome on all of `cases`, and the very same wrong one on at least one."""
        # Failed cases tell the most. Every part starts from the same one, so its runs are reused.
        ordered = sorted(cases, key=lambda case: answer.failure(case) is None)

        def alike(wrong: WrongAnswer) -> bool:
            def both(case: Case) -> tuple[Outcome, Outcome, Case]:
                return wrong.answer.outcome(case), answer.outcome(case), case

            return all(_consistent(*both(case)) for case in ordered) and any(
                _identical(*both(case)) and wrong.answer.failure(case) for case in failed
            )

        return alike

    everywhere = alike_on(exercise.cases())
    yield _mistakes(own, everywhere)
    yield _mistakes(with_inherited_mistakes(exercise), everywhere)[:2]
    yield _mistakes(with_two_mistakes(exercise), everywhere)[:1]
    yield _mistakes(own, alike_on(exercise.cases(part)))
    yield _by_sign(exercise, failures)


def _consistent(one: Outcome, other: Outcome, case: Case) -> bool:
    """Two spellings of one mistake may crash with different messages."""
    return bool(one.crash and other.crash) or _identical(one, other, case)


def _identical(one: Outcome, other: Outcome, case: Case) -> bool:
    if one.stopped or other.stopped:
        return one.stopped == other.stopped
    return difference(one.value, other.value, case.tolerance) is None


@cache
def _rule_failure(wrong: WrongAnswer, rule: Check) -> Failure | None:
    if any(map(wrong.answer.failure, wrong.answer.exercise.cases())):
        return None
    return rule.failure(wrong.answer)


def _manner(failure: Failure) -> tuple[str, str]:
    """How a rule broke, without the detail that depends on how the code was spelt."""
    return failure.says, failure.outcome.stopped.partition(":")[0]


def _mistakes(
    wrong_answers: Iterable[WrongAnswer], fits: Callable[[WrongAnswer], bool]
) -> list[Explanation]:
    return list(dict.fromkeys(wrong.mistakes for wrong in filter(fits, wrong_answers)))


def _by_sign(exercise: Exercise, failures: list[Failure]) -> list[Explanation]:
    def shows(mistake: Mistake) -> bool:
        try:
            return mistake.sign is not None and all(map(mistake.sign, failures))
        except Exception:  # the result is not even of the kind that the sign looks at
            return False

    first = next(filter(shows, exercise.mistakes), None)
    return [(first,)] if first else []
