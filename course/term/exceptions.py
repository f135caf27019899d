"""The instructor's two lists: exceptions.csv for extensions and the like, and identities.csv."""

import difflib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from autograder.errors import GradingError
from course.term.dates import meanings
from course.term.roster import Roster, Student, login_key, name_key, plain_id
from course.term.settings import Course, Homework
from course.term.tables import (
    Row,
    Table,
    heading,
    number,
    read_bytes,
    readings,
    tables_named,
    yes_or_no,
)

EFFECTS = ("due", "adjust", "excused", "handed_in", "score")
NOBODY = ("nobody", "-")
NEAR = timedelta(days=25)  # two readings of 03/04 lie at least 27 days apart


@dataclass
class Allowance:
    """All that exceptions.csv says of one student's homework."""

    due: datetime | None = None
    handed_in: datetime | None = None  # where the download does not tell, or tells wrongly
    adjust: float = 0
    excused: bool = False
    score: float | None = None  # in place of all else
    reasons: list[str] = field(default_factory=list)


@dataclass
class Line:
    """A row of one of the lists, whose cells are found by their headings."""

    table: Table
    header: Row
    row: Row

    def __getitem__(self, name: str) -> str:
        return self.row[self.header.find(name)]

    def fault(self, words: str) -> GradingError:
        return self.table.fault(self.row, words)

    def points(self, name: str, least: float, most: float) -> float | None:
        value = number(self[name])
        if self[name] and (value is None or not least <= value <= most):
            wanted = f"a number of points from {least:g} to {most:g}"
            raise self.fault(f"{name} must be {wanted}, not {self[name]!r}.")
        return value

    def is_about(self, homework: Homework, course: Course) -> bool:
        """A number alone could be a homework's or a lesson's, so each goes by its whole name."""
        known = [*course.homeworks, *course.sources]
        names = [name for name in known if name_key(name) == name_key(self["homework"])]
        if not names:
            there_are = ", ".join(course.homeworks or known)
            raise self.fault(
                f"There is no homework or lesson {self['homework']!r}. There are: {there_are}."
            )
        if names[0] in homework.lessons and names[0] != homework.name:
            raise self.fault(f"{names[0]} is a lesson. Name its homework, {homework.name}.")
        return names[0] in (homework.name, homework.part_of)

    def student(self, roster: Roster, is_complete: bool = True) -> Student | None:
        typed = plain_id(self.table, self.row, self.header.find("student"))
        if len(found := roster.find(typed)) > 1:
            raise self.fault(f"{typed!r} fits {' and '.join(map(str, found))}. Give the id.")
        if not found and is_complete:
            advice = "If they have left the course, delete the row."
            raise self.fault(f"No student has the id, email address or name {typed!r}. {advice}")
        return found[0] if found else None


def read_exceptions(
    course: Course, homework: Homework, roster: Roster, most: float, remarks: list[str]
) -> dict[str, Allowance]:
    """By student id. Of several lines, adjustments add up and the latest date counts."""
    found: dict[str, Allowance] = defaultdict(Allowance)
    for line in _lines(course, "exceptions", ("student", "homework"), (*EFFECTS, "reason")):
        if not line.is_about(homework, course):
            continue
        if not any(line[name] for name in EFFECTS):
            raise line.fault(f"It changes nothing. Fill in one of: {', '.join(EFFECTS)}.")
        if (excused := yes_or_no(line["excused"] or "no")) is None:
            if line["excused"].casefold() not in ("ex", "excused"):
                raise line.fault(f"excused must be yes or no, not {line['excused']!r}.")
            excused = True
        if not (student := line.student(roster, is_complete=bool(course.roster))):
            remarks.append(str(line.fault(f"Nothing was handed in as {line['student']}.")))
            continue
        own = found[student.id]
        for name in ("due", "handed_in"):
            moments = [getattr(own, name), _moment(line, name, course, homework)]
            setattr(own, name, max(filter(None, moments), default=None))
        own.excused |= excused
        own.reasons += filter(None, [line["reason"]])
        if name_key(line["homework"]) != name_key(homework.name):
            continue  # its points are of the whole homework, and this is one lesson of it
        own.adjust += line.points("adjust", -most, most) or 0
        if (score := line.points("score", 0, most)) is not None:
            if own.score not in (None, score):
                raise line.fault(f"An earlier row gives {student} another score.")
            own.score = score
    return dict(found)


def read_identities(course: Course, homework: Homework, roster: Roster) -> dict[str, list[Student]]:
    """Each work's owners, by the `login_key` of its name. A team has a line for each member."""
    always: dict[str, list[Student]] = defaultdict(list)
    here: dict[str, list[Student]] = defaultdict(list)
    for line in _lines(course, "identities", ("work", "student"), ("homework", "reason")):
        if not line["homework"] or line.is_about(homework, course):
            owners = (here if line["homework"] else always)[login_key(line["work"])]
            if line["student"].casefold() not in NOBODY:
                student = line.student(roster, bool(roster.students)) or Student(line["student"])
                owners += [student] if student not in owners else []
    return always | here


def _lines(
    course: Course, name: str, needed: tuple[str, ...], optional: tuple[str, ...]
) -> Iterator[Line]:
    paths = tables_named(course.root, rf"{name}(\.csv)?") if course.root else []
    if len(paths) > 1:
        raise GradingError(f"There are both {paths[0].name} and {paths[1].name}. Keep one.")
    for path in paths:
        tables = list(readings(read_bytes(path), path.name))
        headers = ((t, r) for t in tables for r in t.rows[:30] if None not in map(r.find, needed))
        if found := next(headers, None):
            table, header = found
            _refuse_slips(table, header, needed + optional)
            rows = (row for row in table.below(header) if not row[0].startswith("#"))
            for line in (Line(table, header, row) for row in rows):
                if empty := [column for column in needed if not line[column]]:
                    raise line.fault(f"{empty[0]} is empty.")
                yield line
        elif any(any(row.cells()) for row in tables[0].rows):
            raise GradingError(f"{path.name} needs the header {','.join(needed + optional)}.")


def _refuse_slips(table: Table, header: Row, known: tuple[str, ...]) -> None:
    """A column that is misspelt, or is there twice, would go unread."""
    headings = list(map(heading, header.cells()))
    missing = [name for name in known if header.find(name) is None]
    for cell, plain in zip(header.cells(), headings, strict=True):
        if plain in map(heading, known):
            if headings.count(plain) > 1:
                raise table.fault(header, f"There are two columns named {cell!r}.")
        elif nearest := difflib.get_close_matches(plain, missing, 1, 0.7) or [
            name for name in missing if name in plain
        ]:
            raise table.fault(header, f"There is no column {cell!r}. Did you mean {nearest[0]}?")


def _moment(line: Line, name: str, course: Course, homework: Homework) -> datetime | None:
    """Excel saves a date in its own country's order. The homework's date tells which that is."""
    if not line[name]:
        return None
    found = list(map(course.moment, meanings(line[name])))
    if len(found) > 1 and (due := homework.due):
        later = [moment for moment in found if moment >= due]
        found = later if len(later) == 1 and name == "due" else found
        found = [moment for moment in found if abs(moment - due) < NEAR] or found
    if len(found) != 1:
        readings = " or ".join(f"{moment.day} {moment:%B %Y}" for moment in found)
        problem = f"could be {readings}" if found else "is not a whole date"
        raise line.fault(f"{name} {line[name]!r} {problem}. Type it as 14 Oct 2026 23:59.")
    return found[0]
