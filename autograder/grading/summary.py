"""A class's results, added up one at a time, and the table that a spreadsheet opens."""

import csv
import io
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from autograder.catalogue import exercises
from autograder.grading.results import Result
from autograder.grading.scheme import Scheme

BANDS = 10


@dataclass
class Row:
    """A student's result without its messages, and their points for each exercise."""

    result: Result
    points: dict[str, float]


class Summary:
    """What the table and the class report are made from."""

    def __init__(self, scheme: Scheme) -> None:
        self.lesson, self.max_score = scheme.name, scheme.max_score
        self.remarks: list[str] = []  # on the run as a whole
        self.worth = {n: sum(t.points for t in tests) for n, tests in scheme.by_exercise.items()}
        self.outcomes: dict[str, Counter[str]] = {name: Counter() for name in self.worth}
        self._rows: list[Row] = []
        self._made_by: dict[str, set[str]] = defaultdict(set)  # each mistake's students
        self._made_in: dict[str, set[str]] = defaultdict(set)  # and its exercises

    def add(self, result: Result) -> None:
        points = {}
        for name in self.worth:
            if marks := [mark for mark in result.marks if mark.exercise == name]:
                points[name] = sum(mark.score for mark in marks)
                passed = [mark.passed for mark in marks]
                outcome = "right" if all(passed) else "partly right" if any(passed) else "wrong"
                attempted = any(mark.attempted for mark in marks)
                self.outcomes[name][outcome if attempted else "not attempted"] += 1
        for mark in result.marks:
            for mistake in mark.mistakes[:2]:  # those that the student is told of
                self._made_by[mistake].add(result.student)
                self._made_in[mistake].add(mark.exercise)
        marks = [replace(mark, message="", blocks=[]) for mark in result.marks]
        written = [replace(question, text="") for question in result.written]
        self._rows.append(Row(replace(result, marks=marks, written=written), points))

    @property
    def rows(self) -> list[Row]:
        return sorted(self._rows, key=lambda row: row.result.student)

    @property
    def scores(self) -> list[float]:
        return [row.result.score for row in self._rows if row.result.score is not None]

    @property
    def needing_a_person(self) -> list[Result]:
        """Those that could not be graded, and then those that are flagged or late."""
        results = [row.result for row in self.rows]
        needy = [result for result in results if result.cause or result.flags or result.late]
        return sorted(needy, key=lambda result: (not result.cause, not result.flags))

    def mean(self, exercise: str) -> float:
        points = [row.points[exercise] for row in self._rows if exercise in row.points]
        return sum(points) / max(1, len(points))

    def bands(self) -> list[int]:
        """How many scores lie in each tenth of the maximum. The last number counts full marks."""
        counts = Counter(min(BANDS, int(BANDS * s / (self.max_score or 1))) for s in self.scores)
        return [counts[band] for band in range(BANDS + 1)]

    def mistakes(self) -> list[tuple[int, str, list[str], str]]:
        """Commonest first: how many students made it, its id, its exercises, and what it is."""
        found = []
        for name, students in self._made_by.items():
            # Exercises may share a mistake, each in its own words, or inherit it from another.
            places = sorted(exercises().values(), key=lambda e: e.name not in self._made_in[name])
            if says := next((m.says for e in places for m in e.mistakes if m.id == name), ""):
                found.append((len(students), name, sorted(self._made_in[name]), says))
        return sorted(found, key=lambda item: (-item[0], item[1]))

    def table(self) -> str:
        """grades.csv. Excel reads UTF-8 only after a byte-order mark, so it has one if need be."""
        table = io.StringIO()
        writer = csv.writer(table)
        writer.writerow(["student", "status", "score", "max_score", "awaiting", *self.worth])
        for row in self.rows:
            result = row.result
            awaiting = None if result.cause else result.awaiting
            numbers = [result.score, result.max_score, awaiting, *map(row.points.get, self.worth)]
            writer.writerow([_as_text(result.student), result.status, *map(number, numbers)])
        return ("" if table.getvalue().isascii() else "\ufeff") + table.getvalue()


def number(value: float | None) -> str:
    return "" if value is None else f"{round(value, 4):.10g}"


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{name}" if name.lstrip()[:1] in ("=", "+", "-", "@") else name
