"""`totals`: each student's weighted mark for the term, from every homework's facts as they are."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from autograder.errors import GradingError
from course.term.facts import Facts
from course.term.gradebook.database import Database
from course.term.gradebook.places import Places
from course.term.kept import FILE, kept_in
from course.term.outputs import Outputs
from course.term.reading import marks_in
from course.term.roster import Student, login_key, read_roster
from course.term.settings import MARKS, Course
from course.term.standing import EXCUSED, MISSING, Standing
from course.term.tables import to_csv
from decoder_course.files import locked

NOT_GRADED = "not graded yet"


@dataclass
class Entry:
    """One student's homework: a final share of its points, or else what stands in its way."""

    share: float | None = None
    state: str = ""

    @property
    def is_settled(self) -> bool:
        return self.share is not None or self.state in (MISSING, EXCUSED)


@dataclass
class Totals:
    course: Course
    path: Path
    students: dict[str, Student] = field(default_factory=dict)  # by `login_key`
    entries: dict[str, dict[str, Entry]] = field(default_factory=dict)  # by homework, and as above
    unfinished: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def add(self, facts: Facts) -> None:
        name, entries = facts.homework.name, {}
        for standing in facts.students:
            student = standing.claim.student
            self.students.setdefault(login_key(student.id), student)
            entries[login_key(student.id)] = _entry(standing, facts)
        self.entries[name] = entries
        for state in sorted({entry.state for entry in entries.values() if not entry.is_settled}):
            who = [self.students[key].id for key, entry in entries.items() if entry.state == state]
            more = f" and {len(who) - 10} more" if len(who) > 10 else ""
            self.unfinished.append(f"{name}, {state}: {', '.join(who[:10])}{more}.")
        if facts.held:
            self.unfinished.append(f"{name}, work that is held: see {facts.out / 'held.csv'}.")

    def rows(self) -> Iterator[list[str | float | None]]:
        """Each homework and the total are percentages."""
        weights = _weights(self.course)
        yield ["student", "name", *weights, "total", "so_far", "note"]
        for key, student in sorted(self.students.items(), key=lambda item: item[1].id):
            own = {name: self._entry(name, key) for name in weights}
            counted = {n: e for n, e in own.items() if e.is_settled and e.state != EXCUSED}
            weight = sum(weights[name] for name in counted)
            so_far = None
            if weight and any(entry.share is not None for entry in counted.values()):
                points = sum(weights[name] * (entry.share or 0) for name, entry in counted.items())
                so_far = round(100 * points / weight, 2)
            is_whole = all(entry.is_settled for name, entry in own.items() if weights[name])
            cells = [None if e.share is None else round(100 * e.share, 2) for e in own.values()]
            note = "; ".join(f"{name}: {entry.state}" for name, entry in own.items() if entry.state)
            yield [student.id, student.name, *cells, so_far if is_whole else None, so_far, note]

    def _entry(self, homework: str, key: str) -> Entry:
        if homework not in self.entries:
            return Entry(state=NOT_GRADED)
        return self.entries[homework].get(key, Entry(state="not listed, so name a roster"))


def write_totals(course: Course) -> Totals:
    if not (root := course.root) or not course.homeworks:
        raise GradingError("course.toml has no homework.")
    totals = Totals(course, root / MARKS / "totals.csv")
    for student in read_roster(course.roster).students if course.roster else []:
        totals.students[login_key(student.id)] = student
    with locked(root / MARKS), kept_in(root / MARKS) as kept:
        notes = Database(Places(root, kept).database, ()).notes
        kept.save()
    for name in _weights(course):
        usual = root / MARKS / name
        places = [usual, *(root / place for place in notes.get(f"folders {name}", []))]
        folders = [place for place in places if (place / FILE).exists()]
        if not folders or (folders[0] != usual and len(folders) > 1):
            where = f"in {' and '.join(map(str, folders))}. Move the right one to {usual}"
            totals.unfinished.append(f"{name} is {where if folders else NOT_GRADED}.")
            continue
        try:
            with marks_in(folders[0], root) as facts:
                totals.add(facts)
        except GradingError as error:
            totals.unfinished.append(f"{name}: {error}")
    with locked(root / MARKS), kept_in(root / MARKS) as kept:
        (outputs := Outputs(root / MARKS, kept)).write_sheet(
            totals.path.name, to_csv(totals.rows())
        )
    if outputs.problems:
        raise GradingError(" ".join(outputs.problems))
    totals.remarks = outputs.remarks
    return totals


def _entry(standing: Standing, facts: Facts) -> Entry:
    if standing.is_final and standing.max_score:
        return Entry((standing.score or 0) / standing.max_score)
    if standing.is_final or standing.status == EXCUSED:
        return Entry(state=EXCUSED)
    if standing.doubts or standing.awaiting:
        return Entry(state="in doubt" if standing.doubts else "awaits a marker")
    if standing.status != MISSING:
        return Entry(state=standing.status)
    return Entry(state=facts.may_yet_come(standing) or MISSING)


def _weights(course: Course) -> dict[str, float]:
    weights = {name: homework.weight for name, homework in course.homeworks.items()}
    lacking = [name for name, weight in weights.items() if weight is None]
    if lacking and len(lacking) < len(weights):
        raise GradingError(f"course.toml: {lacking[0]} has no weight. Give one to all, or to none.")
    return {name: 1 if weight is None else weight for name, weight in weights.items()}
