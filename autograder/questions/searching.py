"""Finding a plan whose answer changes with its numbers, and then drawing those."""

from collections.abc import Iterator
from functools import lru_cache
from random import Random
from weakref import WeakKeyDictionary

from autograder.questions.fragments import MOST_OPERATIONS, Fragment, fragments_of
from autograder.questions.givens import Shapes, Values, Wiring
from autograder.questions.mistakes import Fault, faulty_fragments
from autograder.questions.problems import Plan, Problem, pose
from autograder.questions.question import NeverFit, NoQuestion, Unfit
from autograder.questions.subject import Subject

MANNERS = {Values: 3.0, Wiring: 3.0, Shapes: 1.0}  # and how much each is preferred
DIFFERENT = 6  # answers that a plan must give on the trial runs; half as many for a student's code
MOST_MISSES = 3  # trial runs that give no problem, for each that gives one
MOST_DRAWS = 40

_is_varied: WeakKeyDictionary[Plan, bool] = WeakKeyDictionary()


def find_problem(subject: Subject, kind: str, rng: Random) -> Problem:
    """Each seed tries the plans in an order of its own, in which the richer ones come early."""
    plans = _plans(subject, kind) if subject.is_own else _plans_of_reference(subject, kind)
    for plan in sorted(plans, key=lambda plan: rng.expovariate(1) / plans[plan]):
        if plan not in _is_varied:
            _is_varied[plan] = _try_out(plan, subject)
        for _ in range(MOST_DRAWS * _is_varied[plan]):
            try:
                return pose(plan, subject, subject.run(plan.manner.is_small, rng), rng)
            except Unfit:
                continue
    raise NoQuestion(f"{subject.exercise.name} gives no question of the kind {kind!r}.")


def _plans(subject: Subject, kind: str) -> dict[Plan, float]:
    found: Iterator[tuple[Fragment, Fault | None]]
    if kind == "mistake":
        found = faulty_fragments(subject)
    else:
        found = ((each, None) for listing in subject.listings for each in fragments_of(listing))
    return {
        Plan(fragment, manner, fault): liking * _richness(fragment)
        for fragment, fault in found
        if (1 if fragment.is_whole else 2) <= fragment.operations <= MOST_OPERATIONS
        for manner, liking in MANNERS.items()
    }


_plans_of_reference = lru_cache(maxsize=None)(_plans)


def _richness(fragment: Fragment) -> float:
    return min(fragment.operations, 8) ** 2 * (4 if fragment.is_whole else 1)


def _try_out(plan: Plan, subject: Subject) -> bool:
    """Whether the same few runs give different answers, so that a neighbour's is of no use."""
    wanted = DIFFERENT // 2 if subject.is_own else DIFFERENT
    answers: set[str] = set()
    misses = 0
    while len(answers) < wanted:
        number = len(answers) + misses
        try:
            problem = pose(
                plan, subject, subject.trial(plan.manner.is_small, number), Random(number)
            )
        except NeverFit:
            return False
        except Unfit:
            misses += 1
            if misses > MOST_MISSES * (len(answers) + 1):
                return False
            continue
        if problem.answer in answers:
            return False
        answers.add(problem.answer)
    return True
