"""Naming a mistake by behaviour. The name is a fact only if new inputs bear it out."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from autograder.checks import Afterwards, Case, Exercise, Failure, Mistake, Rule
from autograder.checks.answer import FIXED_SEEDS, Answer
from autograder.checks.compare import difference
from autograder.checks.edges import edges
from autograder.checks.exercise import Check
from autograder.checks.finding import Finding
from autograder.checks.outcome import Outcome
from autograder.wrong_answers import (
    WrongAnswer,
    with_inherited_mistakes,
    with_own_mistakes,
    with_two_mistakes,
)

Run = tuple[Case, int]  # a case, and the seed of its inputs
FAILED_TELLS_MORE = 4  # so many times as much as a passed case, about which mistake it is


@dataclass(frozen=True)
class Explanation:
    """One mistake, or two at once."""

    mistakes: tuple[Mistake, ...]
    is_proven: bool


def diagnose(answer: Answer[Exercise], finding: Finding) -> list[Explanation]:
    """What explains a part's failure, on the strongest evidence. Of rivals, none is proven."""
    if finding.failure.seed:  # no known mistake is right on all the usual inputs
        return []
    tiers = _of_a_rule(answer, finding) if finding.rule else _of_values(answer, finding.part)
    guesses: list[Explanation] = []
    for found in tiers:
        proven = list(dict.fromkeys(each.mistakes for each in found if each.is_proven))
        if proven:
            return [Explanation(mistakes, len(proven) == 1) for mistakes in proven]
        guesses = guesses or list(dict.fromkeys(found))
    return guesses


def edits_like(answer: Answer[Exercise], failure: Failure, id: str) -> Mapping[str, str] | None:
    """The edits that give the reference a mistake, in the way that this failure shows it."""
    named = (wrong for wrong in with_own_mistakes(answer.exercise) if wrong.mistakes[0].id == id)
    run = failure.case, failure.seed
    return next((w.edits for w in named if w.edits and _identical(w.answer, answer, run)), None)


def _of_values(answer: Answer[Exercise], part: str) -> Iterator[list[Explanation]]:
    exercise, own = answer.exercise, with_own_mistakes(answer.exercise)
    declared = [(case, 0) for case in exercise.cases()]
    in_part = [(case, 0) for case in exercise.cases(part)]
    if not any(answer.failure(*run) for run in in_part):
        in_part += [(edge, 0) for edge in edges(exercise, part)]
    failed = [run for run in in_part if answer.failure(*run)]

    def cost(run: Run) -> float:
        """Most mistakes are ruled out by the first run. The order changes nothing else."""
        seconds = exercise.right.outcome(*run).seconds
        return seconds / FAILED_TELLS_MORE if answer.failure(*run) else seconds

    passed = sorted((run for run in declared if not answer.failure(*run)), key=cost)[:3]

    def could_be_both(pair: WrongAnswer) -> bool:
        """Two mistakes rarely cancel, so each alone must pass what the answer passes."""
        halves = [next(each for each in own if each.mistakes == (m,)) for m in pair.mistakes]
        return not any(half.answer.failure(*run) for run in passed for half in halves)

    def alike_on(runs: list[Run]) -> Callable[[WrongAnswer], bool]:
        """The same outcome on all of `runs`, and the very same wrong one on at least one."""
        ordered = sorted(runs, key=cost)  # every part starts from the same run, which is reused
        return lambda wrong: (
            all(_consistent(wrong.answer, answer, run) for run in ordered)
            and any(
                _identical(wrong.answer, answer, r) and wrong.answer.failure(*r) for r in failed
            )
        )

    def borne_out(wrong_answers: Iterable[WrongAnswer]) -> list[Explanation]:
        """One that new inputs tell apart from the answer is not even a guess."""
        found: list[Explanation] = []
        is_alike, fresh = alike_on(declared), fresh_runs(exercise, part)
        for wrong in wrong_answers:
            explanation = Explanation(wrong.mistakes, True)
            if explanation not in found and is_alike(wrong):
                found += [explanation] * all(_consistent(wrong.answer, answer, r) for r in fresh)
        return found

    yield borne_out(own)
    yield borne_out(with_inherited_mistakes(exercise))
    yield borne_out(filter(could_be_both, with_two_mistakes(exercise)))
    here = [run for run in fresh_runs(exercise, part) if run[0].origin in exercise.cases(part)]
    candidates = filter(alike_on(in_part), own)
    yield [
        Explanation(wrong.mistakes, False)
        for wrong in candidates
        if all(_consistent(wrong.answer, answer, run) for run in here)
    ]
    failures = [failure for run in failed if (failure := answer.failure(*run))]
    yield _by_sign(exercise, failures, (answer.failure(*run) for run in here))


def _of_a_rule(answer: Answer[Exercise], finding: Finding) -> Iterator[list[Explanation]]:
    """Mistakes that give right values, keep the part's earlier rules, and break this one alike."""
    exercise, rules = answer.exercise, answer.exercise.rules(finding.part)
    so_far = rules[: rules.index(finding.rule) + 1]  # type: ignore[arg-type]

    @cache
    def own(rule: Check) -> Failure | None:
        if rule in so_far:
            return finding.failure if rule is finding.rule else None
        return rule.failure(answer)

    def alike_on(rules: list[Check], wrong: WrongAnswer) -> bool:
        return all(_manner(_rule_failure(wrong, rule)) == _manner(own(rule)) for rule in rules)

    def is_proven(wrong: WrongAnswer) -> bool:
        theirs = _rule_failure(wrong, so_far[-1])
        same = theirs and _same_outcome(
            theirs.outcome, finding.failure.outcome, 0.01, crashes=False
        )
        return bool(same) and alike_on(exercise.rules(), wrong)

    alike = [wrong for wrong in with_own_mistakes(exercise) if alike_on(so_far[::-1], wrong)]
    yield [Explanation(wrong.mistakes, is_proven(wrong)) for wrong in alike]
    yield _by_sign(exercise, [finding.failure], [])


@cache
def fresh_runs(exercise: Exercise, part: str) -> list[Run]:
    """Inputs that took no part in choosing a mistake: new values, and the edges."""
    drawn = [case for case in exercise.cases(part) if case.drawn][-2:]
    runs = [(case, seed) for seed in FIXED_SEEDS[1:] for case in drawn]
    return runs + [(edge, 0) for edge in edges(exercise, part)]


def _consistent(one: Answer, other: Answer, run: Run) -> bool:
    """Two spellings of one mistake may crash with different messages."""
    return _same_outcome(one.outcome(*run), other.outcome(*run), run[0].tolerance, crashes=False)


def _identical(one: Answer, other: Answer, run: Run) -> bool:
    return _same_outcome(one.outcome(*run), other.outcome(*run), run[0].tolerance, crashes=True)


def _same_outcome(one: Outcome, other: Outcome, tolerance: float, crashes: bool) -> bool:
    if one.crash and other.crash and not crashes:
        return True
    if one.stopped or other.stopped:
        return one.stopped == other.stopped
    return difference(one.value, other.value, tolerance) is None


@cache
def _rule_failure(wrong: WrongAnswer, rule: Check) -> Failure | None:
    """How a mistake that passes every case breaks a rule. The rule is one run, so it goes early."""
    answer, cases = wrong.answer, wrong.answer.exercise.cases()
    if not isinstance(rule, Rule | Afterwards):  # a convention needs right values on its own case
        own = [case for case in cases if case is getattr(rule, "case", None)]
        if any(map(answer.failure, own or cases)):
            return None
    failure = rule.failure(answer)
    return None if failure is None or any(map(answer.failure, cases)) else failure


def _manner(failure: Failure | None) -> tuple[str, str] | None:
    """How a rule broke, without the detail that depends on how the code was spelt."""
    return (failure.says, failure.outcome.stopped.partition(":")[0]) if failure else None


def _by_sign(
    exercise: Exercise, failures: list[Failure], fresh: Iterable[Failure | None]
) -> list[Explanation]:
    def shows(mistake: Mistake, failures: Iterable[Failure]) -> bool:
        try:
            return mistake.sign is not None and all(map(mistake.sign, failures))
        except Exception:  # the result is not even of the kind that the sign looks at
            return False

    first = next((mistake for mistake in exercise.mistakes if shows(mistake, failures)), None)
    if first is None:
        return []
    return [Explanation((first,), first.sign_is_proof and shows(first, filter(None, fresh)))]
