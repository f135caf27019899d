"""All that is known of one homework, read from its owners. Nothing is written here."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

from autograder.grading.results import Result
from course.term.exceptions import Allowance, read_exceptions, read_identities
from course.term.gradebook.database import Database
from course.term.gradebook.lookup import look_up
from course.term.gradebook.places import Places
from course.term.identity import Claim, Identities
from course.term.intake import TIMESTAMP
from course.term.kept import FILE as KEPT
from course.term.kept import Kept
from course.term.lateness import Exchange, due_date, lateness
from course.term.lms.filenames import MOODLE
from course.term.lms.filling import read_sheet
from course.term.lms.sheet import Sheet
from course.term.markers import KEY, Answer, Judgement, Marking
from course.term.quiz.marks import Quiz, QuizMark
from course.term.quiz.papers import FOLDER as QUIZ
from course.term.roster import Roster, read_roster
from course.term.settings import Course, Homework
from course.term.standing import Part, Standing, at_points
from course.term.works import Work, Works

OUT_OF_DATE = "It was graded before a change to the lesson or the checker. Give its files again."
SAME_TIME = "Its files are new, but its time is not. If the worksheet is old, give a new one."
UNREADABLE_TIME = "timestamp.txt cannot be read, so lateness is not known."


@dataclass
class Run:
    """What a folder of marks remembers of the last `grade`."""

    homework: str
    root: str | None = None  # from that folder, if it lies inside
    seconds: float = 20
    memory: int = 2_000
    column: str | None = None
    scale: bool = True
    is_finished: bool = False

    @classmethod
    def of(cls, kept: Kept) -> "Run | None":
        return cls(**stored) if (stored := kept.get("run")) else None

    def keep(self, kept: Kept) -> None:
        kept.put("run", "", asdict(self))
        kept.save()


class Facts:
    def __init__(
        self, course: Course, homework: Homework, works: Works, sheet: Sheet | None
    ) -> None:
        self.course, self.homework, self.out = course, homework, works.out
        self.works, self.sheet = works, sheet
        self.schemes = {scheme.name: scheme for scheme in course.schemes(homework)}
        self.points = {name: homework.points(scheme) for name, scheme in self.schemes.items()}
        self.max_score = sum(sum(points.values()) for points in self.points.values())
        self.max_score += homework.quiz

        self.places = course.root and Places(course.root, works.kept)
        self.gradebook = self.places and Database(self.places.database, homework.lessons)
        self.roster = read_roster(course.roster) if course.roster else None
        if sheet and not self.roster:
            self.roster = Roster(sheet.students().values())
        self.settle()
        notes = self.gradebook.notes if self.gradebook else {}
        copies = {key: Judgement(**note) for key, note in notes.items() if KEY.fullmatch(key)}
        self.marking = Marking(self.out, copies)

    def settle(self) -> None:
        """Find whose each work is. This is done again when a download has brought more."""
        course, homework, versions = self.course, self.homework, self.works.versions.values()
        settled = read_identities(course, homework, self.roster or Roster([]))
        enrolled = self.gradebook.students if self.gradebook else ()
        self.identities = Identities(versions, self.roster, self.sheet, settled, enrolled)
        for claim in [] if homework.is_a_lesson else self.identities.claims:
            claim.student = replace(claim.student, id=claim.filed_as)
        self.claims = self.identities.claims + self.identities.held
        self.remarks: list[str] = []  # on the homework as a whole
        everyone = self.roster or Roster(claim.student for claim in self.identities.claims)
        self.allowances = read_exceptions(course, homework, everyone, self.max_score, self.remarks)
        self.quiz: Quiz | None = None
        if homework.quiz:
            self.quiz = Quiz(self.out, homework.quiz, everyone, is_complete=bool(course.roster))
        self.remarks += self._remarks_on_the_quiz()
        lms = {work.origin.lms for claim in self.claims for work in claim.works}
        if course.root and not self.roster and MOODLE in lms:
            self.remarks.append(
                "With no roster and no --sheet, Moodle's students are known by their names alone, "
                "and a team counts as one student."
            )

    def _remarks_on_the_quiz(self) -> list[str]:
        name, quiz = self.homework.name, self.quiz
        if not quiz:
            is_made = (self.out / QUIZ / KEPT).exists()
            return [f"course.toml gives {name} no quiz, so its papers do not count."] * is_made
        if not quiz.papers:
            return [f"No mark is final until the quiz is marked. `quiz {name}` makes its papers."]
        scaled = {mark.paper.max_points for mark in quiz.marks.values() if mark.paper}
        return quiz.remarks + [
            f"Papers out of {most:g} were scaled to the quiz's {quiz.worth:g} points."
            for most in sorted(scaled - {quiz.worth})
        ]

    def may_yet_come(self, standing: Standing) -> str:
        """Why work that is missing may not stay so."""
        if self.identities.held or self.identities.maybe_teams:
            return "missing, unless work that is held or a team's is theirs"
        due = self.due_for(standing)
        return "not due yet" if due and due > datetime.now(due.tzinfo) else ""

    def due_for(self, standing: Standing) -> datetime | None:
        return due_date(standing.claim, standing.allowance, Exchange(), self.homework, self.course)

    def ungraded(self, lesson: str, is_current: Callable[[Result], bool]) -> list[list[Work]]:
        """For each student or team that needs a replay: their works, from the first that does."""
        found = {}
        for works in (claim.works for claim in self.claims):
            for place, work in enumerate(works):
                result = self.works.result(work, lesson)
                if work.files is not None and not (result and is_current(result)):
                    found[tuple(w.id for w in works[place:])] = works[place:]
                    break
                if result and not result.is_absent:
                    break
        return list(found.values())

    def is_of_the_source(self, result: Result) -> bool:
        return result.graded_by.startswith(self.schemes[result.lesson].fingerprint)

    @cached_property
    def standings(self) -> list[Standing]:
        """Those of `claims`, in the same order: the students, and then the work that is held."""
        standings = [self._standing(claim) for claim in self.claims]
        if self.gradebook and self.places:
            students = [standing for standing in standings if not standing.claim.held]
            for lesson, assignment in self.gradebook.assignments.items():
                parts = [
                    (s.claim, p) for s in students for p in s.parts if p.result.lesson == lesson
                ]
                look_up(parts, assignment, self.places, self.points[lesson])
        for part in (part for standing in standings for part in standing.counted):
            part.add_hand_marks(self.schemes[part.result.lesson], self.marking.judgements)
        for standing in standings:
            self._take_off_for_lateness(standing)
        self.marking.check(answers_in(standings))
        return standings

    @property
    def students(self) -> list[Standing]:
        return [standing for standing in self.standings if not standing.claim.held]

    @property
    def held(self) -> list[Standing]:
        return [standing for standing in self.standings if standing.claim.held]

    def _standing(self, claim: Claim) -> Standing:
        has_files = any(work.files != [] for work in claim.works)
        lessons = self.homework.lessons if has_files or (claim.works and not self.roster) else ()
        parts = [self._part(claim, lesson) for lesson in lessons]
        allowance = None if claim.held else self.allowances.get(claim.student.id)
        standing = Standing(claim, parts, self.max_score, allowance or Allowance())
        if quiz := self.quiz:
            standing.quiz = QuizMark(quiz.worth) if claim.held else quiz.mark(claim.student.id)
            standing.may_yet_come = "" if parts else self.may_yet_come(standing)
        return standing

    def _part(self, claim: Claim, lesson: str) -> Part:
        """The lesson counts from the newest work that has it."""
        graded = [(w, result) for w in claim.works if (result := self.works.result(w, lesson))]
        found = [(work, result) for work, result in graded if not result.is_absent] or graded
        (work, result), points = found[0], self.points[lesson]
        part = Part(work, at_points(result, points))
        if work is not claim.works[0]:
            part.remarks.append(f"The newest submission lacks it, so {result.file} was graded.")
        if result.cause:
            earlier = (at_points(other, points) for _, other in found[1:] if not other.cause)
            if old := next(earlier, None):
                part.remarks.append(f"An earlier submission, {old.file}, scored {old.score:g}.")
        if work.files is None and not self.is_of_the_source(result) and self.works.kept.has("run"):
            part.remarks.append(OUT_OF_DATE)
        if work.submitted and any(old.submitted == work.submitted for old in claim.works[1:]):
            part.remarks += [SAME_TIME] if self.course.late and work is claim.works[0] else []
        if TIMESTAMP in work.receipts_for(result.file) and not work.timestamp(result.file):
            part.remarks.append(UNREADABLE_TIME)
        return part

    def _take_off_for_lateness(self, standing: Standing) -> None:
        """By course.toml, a homework is as late as its latest lesson. nbgrader goes by lessons."""
        claim, timed = standing.claim, []
        for part in standing.parts:
            exchange = self._exchange(part)
            about = (claim, standing.allowance, exchange, self.homework, self.course)
            part.lateness = lateness(part.work, *about)
            timed += [part] if exchange.timestamp and part.lateness.seconds else []
        for part in standing.counted:
            if self.course.late:
                part.penalty = part.points * self.course.late.share_lost(standing.lateness.days)
            elif self.places and any(part is other for other in timed):
                seconds = part.lateness.seconds
                part.penalty = self.places.late_penalty(claim.filed_as, part.points, seconds)

    def _exchange(self, part: Part) -> Exchange:
        found = Exchange(part.work.timestamp(part.result.file))
        if self.gradebook:
            found.due = _utc(self.gradebook.assignments[part.result.lesson].due)
        if part.submission:
            record = part.submission.record
            if part.work.files is None:
                found.timestamp = _utc(record.timestamp)
            if found.due and record.extension:
                found.extended = found.due + record.extension
        return found


def answers_in(standings: list[Standing]) -> dict[str, Answer]:
    """Each different answer that needs a marker, by its key."""
    wanted = (s for s in standings if not s.allowance.excused and s.allowance.score is None)
    return {a.key: a for standing in wanted for p in standing.counted for a in p.answers.values()}


def kept_sheet(kept: Kept, homework: Homework, column: str | None) -> Sheet | None:
    data, name = kept.data("sheet"), kept.get("sheet", "name")
    return read_sheet(data, name, homework.name, column or homework.column) if data else None


def _utc(moment: datetime | None) -> datetime | None:
    return moment and moment.replace(tzinfo=UTC)
