"""New papers. All have the same exercises, and no two have the same answers."""

import hmac
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace

from autograder import questions
from autograder.catalogue import exercises
from autograder.errors import GradingError
from autograder.notebooks.format import digest
from autograder.notebooks.plan import Request
from autograder.private import without_private_cases
from course.term.facts import Facts
from course.term.quiz import own_code
from course.term.quiz.own_code import OwnCode, part_with, why_not
from course.term.quiz.papers import Item, Paper, computed_answers, shares
from course.term.quiz.printing import tight_size
from course.term.standing import Part, Standing

ROUNDS = 4  # in each, a student whose answers are all another's gets new numbers throughout
TRIES = 3  # before that, one question on the reference gets new numbers, which needs no replay

#: The exercise and the kind of each question.
Choice = list[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class Sitter:
    """Whom a paper is for. A spare paper has no standing."""

    id: str
    name: str = ""
    standing: Standing | None = None


def choose(facts: Facts, secret: str) -> Choice:
    """From the exercises that are worth points here. An instructor's own stay secret."""
    tests = [(lesson, test) for lesson, scheme in facts.schemes.items() for test in scheme.tests]
    counted = {test.exercise for lesson, test in tests if facts.points[lesson][test.grade_id]}
    counted -= {n for n, e in exercises().items() if not without_private_cases(e).cases()}
    skip = sorted(exercises().keys() - counted)
    lessons = list(dict.fromkeys(e.lesson for e in exercises().values() if e.name in counted))
    if not (choice := questions.choose(lessons, _seed(secret, facts.homework.name), skip)):
        raise GradingError(f"{facts.homework.name} has no exercise to ask about.")
    return choice


class Drawing:
    """`taken` has the answers of every paper so far."""

    def __init__(self, facts: Facts, secret: str, choice: Choice, code: OwnCode) -> None:
        self.facts, self.secret, self.choice, self.code = facts, secret, choice, code
        self.points = shares(facts.homework.quiz, len(choice))
        self.lessons = {t.exercise: n for n, scheme in facts.schemes.items() for t in scheme.tests}
        self.taken: set[tuple[str, ...]] = set()
        self.twins: list[Paper] = []  # those for which no new answers were found
        self._drawn: dict[int, dict[str, Item]] = defaultdict(dict)  # by place, and by answer
        exercises().update({name: without_private_cases(e) for name, e in exercises().items()})

    def basis(self, sitter: Sitter) -> str:
        """It changes when the sitter would now get another paper, but for the numbers."""
        about: list[object] = [self.choice, self.points]
        for exercise, kind in self.choice:
            if kind != "mistake":
                part = self._part(sitter, exercise)
                about.append(why_not(part, exercise) or (part and part.result.answers[exercise]))
        return digest(ascii(about))

    def papers(
        self, sitters: list[Sitter], earlier: Iterable[Paper], progress: Callable[[], None]
    ) -> list[Paper]:
        """Of two with the same answers, the later is drawn again. `earlier` ones never change."""
        self.taken = {paper.answers for paper in earlier}
        made: dict[Sitter, Paper] = {}
        for round_ in range(ROUNDS):
            waiting = [sitter for sitter in sitters if sitter not in made]
            drawn = dict(self._draw(waiting, round_, progress if round_ == 0 else lambda: None))
            for sitter in waiting:  # in this order, whichever worker was first
                variants = self._variants(sitter, round_, drawn[sitter])
                items = next((v for v in variants if self._is_new(v)), None)
                if items or round_ == ROUNDS - 1:
                    about = (sitter.id, sitter.name, items or drawn[sitter], self.basis(sitter))
                    made[sitter] = Paper(*about, is_spare=not sitter.standing)
                    self.taken.add(made[sitter].answers)
                    self.twins += [] if items else [made[sitter]]
        return [made[sitter] for sitter in sitters]

    def _is_new(self, items: tuple[Item, ...]) -> bool:
        return not (answers := computed_answers(items)) or answers not in self.taken

    def _draw(
        self, sitters: list[Sitter], round_: int, progress: Callable[[], None]
    ) -> Iterator[tuple[Sitter, tuple[Item, ...]]]:
        """This process asks about the reference while the workers ask about students' code."""
        places = range(len(self.choice))
        requests = {s: [self._request(s, place, round_) for place in places] for s in sitters}
        owners = {request: sitter for sitter in sitters for request in requests[sitter]}
        wanted = {
            request: part
            for request, sitter in owners.items()
            if (part := self._part(sitter, request.exercise))
            and request.kind != "mistake"
            and not why_not(part, request.exercise)
        }
        found: dict[Request, questions.Question | None] = {}

        def finish(sitter: Sitter) -> tuple[Sitter, tuple[Item, ...]]:
            items = tuple(self._item(sitter, n, r, found) for n, r in enumerate(requests[sitter]))
            progress()
            return sitter, items

        for request, question in self.code.ask(wanted):
            found[request] = question
            if all(other in found or other not in wanted for other in requests[owners[request]]):
                yield finish(owners[request])
        yield from (finish(s) for s in sitters if wanted.keys().isdisjoint(requests[s]))

    def _item(
        self,
        sitter: Sitter,
        place: int,
        request: Request,
        found: dict[Request, questions.Question | None],
    ) -> Item:
        why = ""
        if question := found.get(request):
            item = Item(**asdict(question), why="", max_points=self.points[place])
            if item.is_own and tight_size(item):
                return item
            why = own_code.TOO_LONG
        elif sitter.standing and request.kind != "mistake":
            part = self._part(sitter, request.exercise)
            why = why_not(part, request.exercise) or own_code.DID_NOT_RUN
        return replace(self._on_the_reference(place, request), why=why)

    def _variants(
        self, sitter: Sitter, round_: int, items: tuple[Item, ...]
    ) -> Iterator[tuple[Item, ...]]:
        """The paper, and then others that differ from it in one question on the reference."""

        def with_item(place: int, item: Item) -> tuple[Item, ...]:
            return (*items[:place], replace(item, why=items[place].why), *items[place + 1 :])

        free = [n for n, item in enumerate(items) if not item.is_own and item.kind != "explain"]
        for place in free:
            self._drawn[place].setdefault(items[place].answer, items[place])
        yield items
        for attempt, place in enumerate((free * TRIES)[:TRIES], 1):
            item = self._on_the_reference(place, self._request(sitter, place, round_, attempt))
            self._drawn[place].setdefault(item.answer, item)
            yield with_item(place, item)
        for place in free:  # where few answers are possible, most have been drawn before
            yield from (with_item(place, item) for item in self._drawn[place].values())

    def _on_the_reference(self, place: int, request: Request) -> Item:
        try:
            question = questions.ask(request.exercise, request.kind, request.seed)
        except questions.NoQuestion as error:
            advice = "To choose the exercises anew, add --remake."
            raise GradingError(f"No paper was made. {error} {advice}") from error
        return Item(**asdict(question), why="", max_points=self.points[place])

    def _request(self, sitter: Sitter, place: int, round_: int, attempt: int = 0) -> Request:
        about = (self.facts.homework.name, sitter.id, bool(sitter.standing), place, round_, attempt)
        return Request(*self.choice[place], _seed(self.secret, *about))

    def _part(self, sitter: Sitter, exercise: str) -> Part | None:
        lesson = self.lessons.get(exercise, "")
        return part_with(sitter.standing, lesson) if sitter.standing else None


def _seed(secret: str, *about: object) -> str:
    """The sandbox sees a seed, but can learn neither the secret nor another seed from it."""
    return hmac.new(secret.encode(), ascii(about).encode(), "sha256").hexdigest()
