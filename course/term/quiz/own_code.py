"""Questions on students' own code. They are asked in the sandbox, of the answers that passed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field

from autograder.explanation import STOPPED_AFTER
from autograder.grading.marking import Grader
from autograder.grading.papers import Paper as Submission
from autograder.grading.results import Mark
from autograder.notebooks import Notebook
from autograder.notebooks.asking import asking, shortened
from autograder.notebooks.plan import Request, plan_for
from autograder.notebooks.replay import Replayer, in_parallel
from autograder.notebooks.settings import Limits
from autograder.questions import Question
from course.term.facts import Facts
from course.term.standing import Part, Standing
from course.term.works import Work
from decoder_course.sandbox import Sandbox

# Each follows the words "The course's code, as".
NO_WORK = "no notebook of yours had come when this was printed"
UNREADABLE = "your notebook could not be read"
NOT_ATTEMPTED = "you did not attempt this exercise"
NEVER_ENDS = "yours did not end in time"
WRONG = "yours does not pass its checks"
TOO_LONG = "yours is too long or too slow, or could not be traced"
DID_NOT_RUN = "yours did not run to its end for this question"


def part_with(standing: Standing, lesson: str) -> Part | None:
    return next((part for part in standing.parts if part.result.lesson == lesson), None)


def why_not(part: Part | None, exercise: str) -> str:
    """Why there is no answer to ask about, by what `grade` found. Nothing, if there is one."""
    if not part or part.result.is_absent:
        return NO_WORK
    if part.result.cause or not part.work.files:
        return UNREADABLE
    marks = _marks(part, exercise)
    if not any(mark.attempted for mark in marks):
        return NOT_ATTEMPTED
    if any(STOPPED_AFTER.partition("{")[0] in mark.message for mark in marks):
        return NEVER_ENDS
    return "" if all(mark.passed for mark in marks) else WRONG


def _marks(part: Part, exercise: str) -> list[Mark]:
    """Without those of a part that is skipped, unless all are."""
    marks = part.result.by_exercise.get(exercise, [])
    return [mark for mark in marks if mark.max_points] or marks


@dataclass
class Errand:
    """What is to be asked of one notebook, and the questions that came back."""

    part: Part
    requests: list[Request] = field(default_factory=list)
    found: dict[Request, Question] = field(default_factory=dict)

    def run(self, submission: Submission, lesson: Notebook, replayer: Replayer) -> "Errand":
        """First with only the cells that seem needed, and if those do not pass, with all."""
        asked = {request.exercise for request in self.requests}
        tests = {mark.grade_id for name in asked for mark in _marks(self.part, name)}
        failed = {mark.exercise for mark in self.part.result.marks if not mark.passed} - asked
        whole = asking(plan_for(submission.notebook, lesson), self.requests, tests, failed)
        for plan in (shortened(whole), whole):
            outcome = replayer.replay(plan, submission.files, submission.folder)
            self.found |= outcome.questions
            if all(verdict.passed for verdict in outcome.verdicts.values()):
                break
        return self


class OwnCode:
    def __init__(self, facts: Facts, sandbox: Sandbox, limits: Limits, workers: int) -> None:
        self.facts, self.sandbox, self.limits, self.workers = facts, sandbox, limits, workers
        self.graders = {lesson: Grader(scheme) for lesson, scheme in facts.schemes.items()}

    def ask(self, wanted: Mapping[Request, Part]) -> Iterator[tuple[Request, Question | None]]:
        """Each question as it comes, or None if the code failed. A team's notebook runs once."""
        lessons: dict[str, dict[Work, Errand]] = defaultdict(dict)
        for request, part in wanted.items():
            errand = lessons[part.result.lesson].setdefault(part.work, Errand(part))
            errand.requests.append(request)
        for lesson, errands in lessons.items():
            yield from self._ask_of_a_lesson(self.graders[lesson], list(errands.values()))

    def _ask_of_a_lesson(
        self, grader: Grader, errands: list[Errand]
    ) -> Iterator[tuple[Request, Question | None]]:
        def read(errand: Errand) -> tuple[Errand, Submission]:
            work = errand.part.work
            return errand, grader.read(work.origin.label, self.facts.works.uploads(work))

        def replay(item: tuple[Errand, Submission], replayer: Replayer) -> Errand:
            return item[0].run(item[1], grader.scheme.lesson, replayer)

        kinds = {(r.exercise, r.kind) for errand in errands for r in errand.requests}
        rehearsed = [Request(exercise, kind, "") for exercise, kind in sorted(kinds)]
        count = min(self.workers, len(errands))
        replayers = [grader.replayer(self.limits, self.sandbox, rehearsed) for _ in range(count)]
        with closing(in_parallel(replay, map(read, errands), replayers)) as replayed:
            for errand in replayed:
                yield from ((request, errand.found.get(request)) for request in errand.requests)
