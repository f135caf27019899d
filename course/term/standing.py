"""Where one student stands in one homework. It is derived on every reading, and never stored."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from autograder.grading.papers import UNTOUCHED
from autograder.grading.results import GRADED, NOT_GRADED, Mark, Result, Written
from autograder.grading.scheme import Scheme
from course.term.exceptions import Allowance
from course.term.gradebook.database import Submission
from course.term.gradebook.hand_marks import HandMarks
from course.term.identity import Claim
from course.term.lateness import Lateness
from course.term.lms.filenames import MOODLE
from course.term.markers import Answer, Judgement
from course.term.quiz.marks import QuizMark
from course.term.works import Work

MISSING, EXCUSED, HELD = "missing", "excused", "held"
CLOSE = 0.011  # formgrader's 1.33 is a sheet's two thirds of 2


@dataclass
class Part:
    """One lesson of a student's homework."""

    work: Work
    result: Result  # at the homework's points and, after `add_hand_marks`, with people's marks
    submission: Submission | None = None  # in nbgrader's gradebook
    hand: HandMarks = field(default_factory=HandMarks)
    for_other_work: list[str] = field(default_factory=list)  # hand marks in its submission
    answers: dict[str, Answer] = field(default_factory=dict)  # those that are for a marker
    automatic: dict[str, float | None] = field(default_factory=dict)  # all but formgrader's marks
    disputed: dict[str, str] = field(default_factory=dict)  # cells that a person must settle
    remarks: list[str] = field(default_factory=list)
    lateness: Lateness = field(default_factory=Lateness)
    penalty: float = 0

    @property
    def extra(self) -> float:
        return self.result.adjustment

    @property
    def points(self) -> float:
        return self.result.score or 0

    def add_hand_marks(self, scheme: Scheme, judgements: Mapping[str, Judgement]) -> None:
        result, hand = self.result, self.hand
        if self.submission or hand != HandMarks():  # else a result of format 1 keeps its own
            result.comments, result.adjustment = dict(hand.comments), sum(hand.extra.values())
            for mark in result.marks:
                mark.manual_points = hand.points.get(mark.grade_id)
            tasks = [cell.grade_id for cell in scheme.written if cell.is_task]
            for question in result.written:
                question.points = None if question.text or question.grade_id in tasks else 0
        self.automatic = {mark.grade_id: mark.points for mark in result.marks}
        for question in result.written:
            name, worth = question.grade_id, question.max_points
            if question.text and worth and name in scheme.questions:
                answer = Answer(result.lesson, scheme.questions[name], worth, question.text)
                self.answers[name] = answer
                if judged := judgements.get(answer.key):
                    self._judge(question, answer, judged)
            self.automatic[name] = question.points
            question.points = hand.points.get(name, question.points)
        self._say_what_does_not_count()

    def _judge(self, question: Written, answer: Answer, judged: Judgement) -> None:
        name, comments = question.grade_id, self.result.comments
        question.points = points = judged.points(answer)
        if judged.comment:
            comments[name] = "\n\n".join(filter(None, [judged.comment, comments.get(name)]))
        if judged.rival:
            self.disputed[name] = f"{judged.where} and {judged.rival} mark one answer differently."
        elif points is not None and abs(self.hand.points.get(name, points) - points) > CLOSE:
            self.disputed[name] = (
                f"There is a conflict on {name}: formgrader has {self.hand.points[name]:g}, and "
                f"{judged.where} has {points:.4g}. Change or clear one."
            )
        elif points is not None:
            question.missed = judged.missed(answer)

    def _say_what_does_not_count(self) -> None:
        for name, why in self.hand.stale.items():
            words = f"Formgrader's mark for {name} does not count: {why}."
            if name in self.answers and self.automatic[name] is not None:
                self.remarks.append(f"{words} The marker's does.")
            else:
                self.disputed[name] = f"{words} Change, clear or resolve it there."
        for name in self.for_other_work:
            self.remarks.append(
                f"Formgrader's mark for {name} is for other work, and counts there."
            )


@dataclass
class Standing:
    claim: Claim
    parts: list[Part]  # one for each lesson, or none where nothing was handed in
    max_score: float
    allowance: Allowance = field(default_factory=Allowance)
    quiz: QuizMark | None = None  # where the homework has one
    may_yet_come: str = ""  # why, where nothing was handed in

    @property
    def sat_the_quiz(self) -> bool:
        return bool(self.quiz and self.quiz.typed)

    @property
    def has_feedback(self) -> bool:
        return bool(self.parts) or self.sat_the_quiz

    @property
    def quiz_points(self) -> float | None:
        """One who is excused from it gets the share that their notebooks earned."""
        if not (quiz := self.quiz) or not (quiz.typed or quiz.absence):
            return None
        if quiz.is_excused and (rest := self.max_score - quiz.worth):
            return round(quiz.worth * min(1, sum(part.points for part in self.counted) / rest), 6)
        return quiz.points

    @property
    def counted(self) -> list[Part]:
        return [part for part in self.parts if not part.result.cause]

    @property
    def cause(self) -> str:
        """Why it cannot be graded. One lesson that was not handed in is no such reason."""
        failed = [p.result for p in self.parts if p.result.cause and not p.result.is_absent]
        failed = failed or [p.result for p in self.parts[:1] if not self.counted]
        return " ".join(dict.fromkeys(result.cause for result in failed))

    @property
    def status(self) -> str:
        if self.allowance.excused:
            return EXCUSED
        if self.allowance.score is not None or (self.has_feedback and not self.cause):
            return GRADED
        return NOT_GRADED if self.parts else HELD if self.claim.may_own else MISSING

    @property
    def earned(self) -> float:
        """Before any penalty or adjustment."""
        return sum(part.points for part in self.counted) + (self.quiz_points or 0)

    @property
    def penalty(self) -> float:
        return sum(part.penalty for part in self.counted)

    @property
    def lateness(self) -> Lateness:
        each = (part.lateness for part in self.counted or self.parts)
        return max(each, key=lambda late: (late.seconds, late.is_late), default=Lateness())

    @property
    def score(self) -> float | None:
        """The points so far."""
        if self.status != GRADED:
            return None
        if self.allowance.score is not None:
            return self.allowance.score
        return round(max(0, self.earned - self.penalty + self.allowance.adjust), 6)

    @property
    def awaiting(self) -> float:
        """The points that a person has yet to give or withhold."""
        if self.status not in (GRADED, MISSING) or self.allowance.score is not None:
            return 0
        written = sum(part.result.awaiting for part in self.counted)
        return written + (self.quiz.awaiting if self.quiz else 0)

    @property
    def is_final(self) -> bool:
        return self.status == GRADED and not self.awaiting and not self.doubts

    @property
    def doubts(self) -> list[str]:
        """Each reason, other than marking, why the mark may yet be wrong."""
        if self.allowance.excused or self.allowance.score is not None:
            return []
        return list(dict.fromkeys(filter(None, self._doubts())))

    @property
    def flags(self) -> list[str]:
        """What a person should look at, though the mark stands."""
        found = list(self.claim.flags)
        if self.quiz and self.quiz.flag:
            found.append(self.quiz.flag)
        for part in self.parts:
            own = [flag for flag in part.result.flags + part.remarks if flag not in self.doubts]
            found += self._by_lesson(part, own)
        if self.allowance.adjust and self.status != GRADED:
            found.append("Its adjustment does not count, as there is no score to adjust.")
        return found

    @property
    def notes(self) -> list[str]:
        found = []
        for part in self.parts:
            found += self._by_lesson(part, part.result.notes)
            if part.result.is_absent and not self.cause:
                found.append(f"{part.result.lesson} was not handed in, and earns 0.")
        if self.sat_the_quiz and not self.parts:
            found.append("No notebook was handed in, so all but the quiz earns 0.")
        return found

    def results(self) -> Iterator[Result]:
        """Each lesson's result as `read_results` gives it: under the student's name, and whole."""
        student = self.claim.student
        for part in self.parts:
            result, origin = part.result, part.work.origin
            adjustment = part.extra - part.penalty
            flags = result.flags + part.remarks + [*part.disputed.values()]
            if len(self.parts) == 1:
                adjustment += (
                    (self.score or 0) - (self.quiz_points or 0) - (part.points - part.penalty)
                    if self.score is not None
                    else 0
                )
                flags = self.flags + self.doubts
            yield replace(
                result,
                student=student.id,
                name=student.name,
                lms=origin.lms,
                lms_id=origin.lms_id,
                late=part.lateness.is_late,
                flags=flags,
                adjustment=round(adjustment, 6),
            )

    def _doubts(self) -> Iterator[str]:
        claim, entry = self.claim, self.claim.entry
        for part in self.counted:
            yield from self._by_lesson(part, list(part.disputed.values()))
            yield part.lateness.doubt
        if self.counted and all(UNTOUCHED in part.result.flags for part in self.counted):
            yield UNTOUCHED
        if self.sat_the_quiz and self.may_yet_come:
            yield f"Only the quiz has points. The rest is {self.may_yet_come}."
        if claim.may_own:
            yield f"Work that is held may be theirs: {', '.join(claim.may_own[:3])}."
        if not entry or self.allowance.handed_in:
            return
        work = next((work for work in claim.works if work.origin.lms == MOODLE), None)
        if work and work is claim.works[0] and entry.unfinished:
            advice = "To accept it, give handed_in in exceptions.csv."
            yield f"Moodle says {entry.unfinished!r}. {advice}"
        elif work and work.submitted not in (None, entry.submitted):
            yield (
                "Moodle shows a change since the download. Download the submissions again or, if "
                "the files are the same, give handed_in in exceptions.csv."
            )
        elif not claim.works and not claim.may_own and entry.submitted and not entry.unfinished:
            yield "Moodle shows a submission, but no download has it."

    def _by_lesson(self, part: Part, remarks: list[str]) -> list[str]:
        is_alone = len(self.parts) == 1
        return [words if is_alone else f"{part.result.lesson}: {words}" for words in remarks]


def at_points(result: Result, points: Mapping[str, float]) -> Result:
    """A copy of a result, in which each cell is worth these points."""

    def scaled(mark: Mark) -> Mark:
        worth = points.get(mark.grade_id, mark.max_points)
        share = mark.points / mark.max_points if mark.max_points else mark.passed
        return replace(mark, points=round(share * worth, 6), max_points=worth)

    return replace(
        result,
        marks=list(map(scaled, result.marks)),
        written=[
            replace(q, max_points=points.get(q.grade_id, q.max_points)) for q in result.written
        ],
        max_score=sum(points.values()) if points else result.max_score,
        comments=dict(result.comments),
    )
