"""A class's marks, added up for grades.csv and for the three questions that the report answers."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from autograder.grading.results import GRADED, NOT_GRADED
from course.term.changes import Changes
from course.term.facts import Facts
from course.term.lms.filling import Filling, Heading
from course.term.standing import MISSING, Part, Standing

BANDS = 10
OUTCOMES = ("right", "partly right", "wrong", "not attempted")
UNNAMED, NOT_ATTEMPTED = "Wrong in a way that the checker has no name for.", "Not attempted."
#: What happened in the LMS's file that the other lists do not show.
OF_THE_LMS = (Heading.WITHDRAWN, Heading.KEPT, Heading.LOCKED, Heading.TOO_HIGH, Heading.NO_ROW)

Cell = str | float | None


@dataclass
class Topic:
    """An exercise or a written question, and how the class did on it."""

    lesson: str
    name: str
    worth: float
    heading: str = ""  # in grades.csv
    is_written: bool = False
    outcomes: Counter[str] = field(default_factory=Counter)
    points: list[float] = field(default_factory=list)
    mistakes: dict[str, list[Standing]] = field(default_factory=lambda: defaultdict(list))

    @property
    def short(self) -> int:
        """How many students lack some of its points."""
        return self.outcomes.total() - self.outcomes["right"]

    @property
    def commonest(self) -> list[tuple[str, list[Standing]]]:
        return sorted(self.mistakes.items(), key=lambda item: (-len(item[1]), item[0]))

    def earned(self, standing: Standing) -> float | None:
        if standing.status != GRADED or standing.cause or not standing.parts:
            return None
        result = self.part(standing).result
        if self.is_written:
            return next((q.points for q in result.written if q.grade_id == self.name), 0)
        return sum(mark.score for mark in result.marks if mark.exercise == self.name)

    def part(self, standing: Standing) -> Part:
        return next(part for part in standing.parts if part.result.lesson == self.lesson)

    def add(self, standing: Standing) -> None:
        if (points := self.earned(standing)) is None or (part := self.part(standing)).result.cause:
            return
        if self.is_written:
            questions = [q for q in part.result.written if q.grade_id == self.name]
            is_attempted = any(question.text for question in questions) or bool(points)
            mistakes = [f"Missed: {item}" for question in questions for item in question.missed]
        else:
            marks = [m for m in part.result.marks if m.exercise == self.name and m.max_points]
            is_attempted = any(mark.attempted for mark in marks)
            mistakes = [m.diagnosis for m in marks if m.diagnosis and m.score < m.max_points][:1]
        outcome = "right" if points >= self.worth else "partly right" if points else "wrong"
        self.outcomes[outcome if is_attempted or points else "not attempted"] += 1
        self.points.append(points)
        unnamed = "Marked down." if self.is_written else UNNAMED
        for mistake in (
            [] if outcome == "right" else mistakes or [unnamed if is_attempted else NOT_ATTEMPTED]
        ):
            self.mistakes[mistake].append(standing)


class Summary:
    def __init__(
        self, facts: Facts, homes: Mapping[str, str], changes: Changes, filling: Filling | None
    ) -> None:
        self.facts, self.homes, self.changes, self.filling = facts, homes, changes, filling
        self.students = facts.students
        self.topics = list(self._topics())
        names = Counter(topic.name for topic in self.topics)
        for topic in self.topics:
            topic.heading = topic.name if names[topic.name] == 1 else f"{topic.lesson} {topic.name}"
            for standing in facts.standings if topic.worth else []:
                topic.add(standing)

    @cached_property
    def scores(self) -> list[float]:
        return [score for standing in self.students if (score := standing.score) is not None]

    @cached_property
    def without_a_mark(self) -> list[Standing]:
        """Those whose mark waits for the instructor, and for no marker."""
        return [s for s in self.students if s.status == NOT_GRADED or s.doubts]

    @cached_property
    def flagged(self) -> list[Standing]:
        others = (s for s in self.students if s.status != NOT_GRADED and not s.doubts)
        return [s for s in others if s.flags or (s.penalty and not s.score)]

    @property
    def to_look_at(self) -> int:
        return len(self.facts.held) + len(self.without_a_mark) + len(self.flagged)

    @property
    def late(self) -> list[Standing]:
        return [standing for standing in self.students if standing.lateness.is_late]

    @property
    def missing(self) -> list[Standing]:
        return [standing for standing in self.students if standing.status == MISSING]

    @property
    def in_the_lms(self) -> list[tuple[str, list[str]]]:
        lists = self.filling.lists if self.filling else {}
        return [(heading, lists[heading]) for heading in OF_THE_LMS if lists.get(heading)]

    @property
    def to_reteach(self) -> list[Topic]:
        """Those of which the class earned the smallest share come first."""
        topics = (topic for topic in self.topics if topic.short)
        return sorted(topics, key=lambda topic: statistics.mean(topic.points) / topic.worth)

    @cached_property
    def unmarked(self) -> dict[str, int]:
        """How many answers each marker's sheet has left."""
        parts = (part for standing in self.facts.standings for part in standing.counted)
        answers = (
            p.answers.get(q.grade_id) for p in parts for q in p.result.written if q.points is None
        )
        keys = {answer.key for answer in answers if answer} & self.homes.keys()
        return dict(sorted(Counter(self.homes[key] for key in keys).items()))

    @property
    def unmarked_papers(self) -> int:
        """How many students' marks wait for the quiz."""
        return sum(bool(s.quiz and s.quiz.awaiting and s.awaiting) for s in self.students)

    def bands(self) -> list[int]:
        """How many scores lie in each tenth of the maximum. The last number counts full marks."""
        most = self.facts.max_score or 1
        counts = Counter(min(BANDS, int(BANDS * score / most)) for score in self.scores)
        return [counts[band] for band in range(BANDS + 1)]

    def grades(self) -> Iterator[list[Cell]]:
        start, end = (
            ["student", "status", "score", "max_score", "awaiting"],
            ["extra_credit", "penalty", "adjust", "final", "name", "note"],
        )
        quiz = ["quiz"] if self.facts.quiz else []
        yield [*start, *(topic.heading for topic in self.topics), *quiz, *end]
        for standing in self.students:
            student, is_graded = standing.claim.student, standing.status == GRADED
            extra = sum(part.extra for part in standing.counted)
            changes = [extra, standing.penalty, standing.allowance.adjust]
            absent = [note for note in standing.notes if note.endswith("earns 0.")]
            yield [
                *(student.id, standing.status, standing.score, standing.max_score),
                standing.awaiting if is_graded else None,
                *(topic.earned(standing) for topic in self.topics),
                *([standing.quiz_points] if quiz else []),
                *(value if is_graded else None for value in changes),
                "yes" if standing.is_final else "no" if is_graded else "",
                student.name,
                " ".join(
                    filter(None, [standing.cause, *standing.doubts, *absent, *standing.flags])
                ),
            ]

    def held_rows(self) -> Iterator[list[Cell]]:
        yield ["work", "score", "max_score", "awaiting", "why"]
        for s in self.facts.held:
            why = f"{s.claim.held} {s.cause}".strip()
            yield [s.claim.student.id, s.score, s.max_score, s.awaiting, why]

    def _topics(self) -> Iterator[Topic]:
        """The exercises, and then the written questions."""
        for lesson, scheme in self.facts.schemes.items():
            worth: dict[str, float] = defaultdict(float)
            for test in scheme.tests:
                worth[test.exercise] += self.facts.points[lesson][test.grade_id]
            yield from (Topic(lesson, name, points) for name, points in worth.items())
        for lesson, scheme in self.facts.schemes.items():
            points = self.facts.points[lesson]
            yield from (
                Topic(lesson, q, points[q], is_written=True) for q in scheme.questions if points[q]
            )
