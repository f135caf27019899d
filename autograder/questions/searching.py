"""Finding a plan whose answer changes with its numbers, and then drawing those."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import count
from random import Random
from weakref import WeakKeyDictionary

from autograder.questions.fragments import MOST_OPERATIONS, Fragment, fragments_of
from autograder.questions.givens import Givens, Shapes, Values, Wiring
from autograder.questions.mistakes import Fault, faulty_fragments, known_edits
from autograder.questions.problems import Plan, Problem, pose
from autograder.questions.question import NeverFit, NoQuestion, Unfit
from autograder.questions.subject import Subject

MANNERS: dict[type[Givens], float] = {
    Values: 3.0,
    Wiring: 3.0,
    Shapes: 1.0,
}  # and how much each is preferred
DIFFERENT = 8  # answers that a plan must give on the trial runs; half as many for a student's code
MOST_MISSES = 3  # trial runs that give no problem, for each that gives one
MOST_REPEATS = 1
MOST_DRAWS = 40

_is_varied: WeakKeyDictionary[Plan, bool] = WeakKeyDictionary()


def find_problem(subject: Subject, kind: str, rng: Random) -> Problem:
    """The first plan that gives a fair problem, in an order that depends on the seed."""
    for plan in _mistakes(subject, rng) if kind == "mistake" else _traces(subject, rng):
        if plan not in _is_varied:
            _is_varied[plan] = _try_out(plan, subject)
        for _ in range(MOST_DRAWS * _is_varied[plan]):
            try:
                return pose(plan, subject, subject.run(plan.manner.is_small, rng), rng)
            except Unfit:
                continue
    raise NoQuestion(f"{subject.exercise.name} gives no question of the kind {kind!r}.")


def _traces(subject: Subject, rng: Random) -> list[Plan]:
    return _shuffled((_trace_plans if subject.is_own else _kept_trace_plans)(subject), rng)


def _mistakes(subject: Subject, rng: Random) -> Iterator[Plan]:
    """Any known mistake is as likely as another. A part of a line is asked for only at need."""
    order = list(range(len(known_edits(subject.exercise))))
    rng.shuffle(order)
    for is_whole in (True, False):
        for number in order:
            plans = [p for p in _mistake_plans(subject, number) if p.fragment.is_whole == is_whole]
            yield from _shuffled(plans, rng)


def _trace_plans(subject: Subject) -> list[Plan]:
    return _plans((each, None) for listing in subject.listings for each in fragments_of(listing))


_kept_trace_plans = cache(_trace_plans)


@cache
def _mistake_plans(subject: Subject, number: int) -> list[Plan]:
    return _plans(faulty_fragments(subject, *known_edits(subject.exercise)[number]))


def _plans(found: Iterable[tuple[Fragment, Fault | None]]) -> list[Plan]:
    return [
        Plan(fragment, manner, fault)
        for fragment, fault in found
        if 0 < fragment.operations <= MOST_OPERATIONS
        for manner in MANNERS
    ]


def _shuffled(plans: list[Plan], rng: Random) -> list[Plan]:
    """The richer a plan, the earlier it tends to come."""
    return sorted(plans, key=lambda p: rng.expovariate(MANNERS[p.manner] * _richness(p.fragment)))


def _richness(fragment: Fragment) -> float:
    return min(fragment.operations, 8) ** 2 * (4 if fragment.is_whole else 1) / 8**fragment.idle


def _try_out(plan: Plan, subject: Subject) -> bool:
    """Whether the same few runs give different answers, so that a neighbour's is of no use."""
    wanted = DIFFERENT // 2 if subject.is_own else DIFFERENT
    answers: list[str] = []
    for number in count():
        if len(set(answers)) == wanted:
            break
        if len(answers) - len(set(answers)) > MOST_REPEATS:
            return False
        if number - len(answers) > MOST_MISSES * (len(answers) + 1):
            return False
        try:
            moments = subject.trial(plan.manner.is_small, number)
            answers.append(pose(plan, subject, moments, Random(number)).answer)
        except NeverFit:
            return False
        except Unfit:
            continue
    return True
