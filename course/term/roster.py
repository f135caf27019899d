"""The students of a course, and the ways in which one may be named."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from autograder.errors import GradingError
from course.term.tables import Row, Table, read_bytes, readings

# Headings, the likeliest first. They are those of Moodle's, Canvas's and nbgrader's exports.
IDS = ("id", "canvas user id", "student id", "id number", "username", "login id", "login")
LOGINS = ("sis user id", "sis login id", "integration id", "user id", "student sis id", "roll no")
NAMES = ("name", "full name", "student", "student name")
GIVEN, FAMILY = ("first name", "given name"), ("last name", "surname", "family name")
EMAILS = ("email", "email address")
TEAMS = ("groups", "group", "group name", "team")
OF_CANVAS = ("canvas user id", "sis login id", "student sis id")
EMAIL = re.compile(r"[^\s@]+@[^\s@]+\.\w+")
NOBODY = re.compile(
    r"(?i)points possible|student, test|test student|"  # Canvas's
    r"(#|(sub|grand )?totals?\b|count\b|printed\b|exported\b|generated\b|source:|notes?:).*"
)


@dataclass(frozen=True)
class Student:
    id: str
    name: str = ""
    email: str = ""
    logins: tuple[str, ...] = ()  # whatever else stands for them, such as a student number
    canvas_id: str = ""
    teams: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name} ({self.id})" if self.name not in ("", self.id) else self.id


class Roster:
    """Each search gives every student that fits: one, none, or several where it is in doubt."""

    def __init__(self, students: Iterable[Student]) -> None:
        self.students = list(students)
        self.is_of_canvas = any(student.canvas_id for student in self.students)
        self._index: dict[tuple[str, str], list[Student]] = defaultdict(list)
        for student in self.students:
            logins = [student.id, student.email, *student.logins]
            keys = {("id", login_key(student.id)), ("canvas", student.canvas_id)}
            keys |= {("login", login_key(login)) for login in logins}
            keys |= {("mailbox", login_key(login.partition("@")[0])) for login in logins}
            keys |= {("name", spelling) for spelling in spellings(student.name)}
            keys |= {("team", name_key(team)) for team in student.teams}
            for key in keys:
                self._index[key] += [student] if key[1] else []

    def by_login(self, text: str) -> list[Student]:
        return self._index["login", login_key(text)] or self._index["mailbox", login_key(text)]

    def by_name(self, name: str) -> list[Student]:
        return self._index["name", name_key(name)]

    def by_canvas_id(self, user: str) -> list[Student]:
        return self._index["canvas", user]

    def teams(self, name: str) -> list[list[Student]]:
        """The members of each team whose name an LMS would spell so."""
        found = defaultdict(list)
        for student in self._index["team", name_key(name)]:
            for team in (team for team in student.teams if name_key(team) == name_key(name)):
                found[team].append(student)
        return list(found.values())

    def find(self, typed: str) -> list[Student]:
        """Whom an instructor means: by id, or else by login or email address, or else by name."""
        return self._index["id", login_key(typed)] or self.by_login(typed) or self.by_name(typed)


def login_key(text: str) -> str:
    """A spreadsheet drops the zeros at the start of a student number."""
    plain = unicodedata.normalize("NFC", text.strip().lstrip("'")).casefold()
    return plain.lstrip("0") or "0" if plain.isdecimal() else plain


def name_key(name: str) -> str:
    return "".join(words(name))


def spellings(name: str) -> set[str]:
    """A name with no spaces or signs, starting from any of its words: family name first or last."""
    parts = words(name)
    return {"".join(parts[start:] + parts[:start]) for start in range(len(parts))}


def words(name: str) -> list[str]:
    """Latin letters lose their accents. The vowel signs of other scripts stay."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name).casefold())
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in plain).split()


def plain_id(table: Table, row: Row, column: int | None) -> str:
    """An id, also where a spreadsheet has dressed a number as 1,234 or 1234.00."""
    cell = re.sub(r'^="(.*)"$', r"\1", row[column]).lstrip("'")
    if re.fullmatch(r"\d([.,]\d+)?[Ee]\+\d+", cell):
        advice = "Export the file again, and use it as it is."
        raise table.fault(row, f"A spreadsheet has rounded an id to {cell!r}. {advice}")
    found = re.fullmatch(r"(\d+|\d{1,3}(?:[,.' ]\d{3})+)(?:[.,]00?)?", cell)
    return re.sub(r"\D", "", found[1]) if found else cell


def read_roster(path: Path) -> Roster:
    """An LMS's own export, or `id,name,email`."""
    tables = list(readings(read_bytes(path), path.name))
    for is_header in (_has_known_headings, _stands_above_addresses):
        for table in tables:
            if header := next((row for row in table.rows[:30] if is_header(table, row)), None):
                return Roster(_students(table, header))
    raise GradingError(
        f"{path.name} is not a roster: no row has the headings id, name and email. Moodle's list "
        "of participants and Canvas's gradebook export work as they are."
    )


def _has_known_headings(table: Table, row: Row) -> bool:
    keys, names = row.find(*IDS, *EMAILS), row.find(*NAMES, *FAMILY)
    is_alone = len(row.raw) == 1 and not any(map(Row.cells, table.rows[: row.number - 1]))
    both = row.find(*IDS) is not None and row.find(*EMAILS) is not None
    return keys is not None and (names is not None or both or is_alone)


def _stands_above_addresses(table: Table, row: Row) -> bool:
    """A list of participants in another language."""
    below = table.rows[row.number : row.number + 1]
    has_address = [any(map(EMAIL.fullmatch, one.cells())) for one in (row, *below)]
    return has_address == [False, True] and sum(map(bool, row.cells())) == len(below[0].raw) > 1


def _students(table: Table, header: Row) -> list[Student]:
    rows = [r for r in table.below(header) if not _is_nobody(r, header)]
    email = header.find(*EMAILS)
    if email is None:
        columns = range(len(header.raw))
        email = next((c for c in columns if all(EMAIL.fullmatch(r[c]) for r in rows)), None)
    known = [column for name in IDS + LOGINS if (column := header.find(name)) is not None]
    # Moodle has a column for an ID number, even where only some students have one.
    choices = known[:1] if header.find("id", "canvas user id") is not None else [*known, email]
    names = [header.find(*NAMES)]
    if names == [None]:
        names = [header.find(*GIVEN), header.find(*FAMILY)]
    if names == [None, None] and not known:
        names = list(range(min(2, email or 0)))

    students: dict[str, Student] = {}
    is_of_canvas = header.find(*OF_CANVAS) is not None
    for row in rows:
        if not (own := next(filter(None, (plain_id(table, row, c) for c in choices)), "")):
            raise table.fault(row, f"The student has no {header[choices[0]]}.")
        logins = tuple(filter(None, (plain_id(table, row, column) for column in known)))
        teams = row[header.find(*TEAMS)]
        student = Student(
            own,
            name=" ".join(filter(None, (row[column] for column in names))),
            email=row[email],
            logins=logins,
            canvas_id=own if is_of_canvas else "",
            teams=tuple(filter(None, {teams: 0, **dict.fromkeys(teams.split(", "))})),
        )
        if (first := students.setdefault(login_key(own), student)).name != student.name:
            raise table.fault(row, f"{own} is the id of {first.name} too.")
    if not students:
        raise GradingError(f"{table.name} lists no student.")
    return list(students.values())


def _is_nobody(row: Row, header: Row) -> bool:
    """Canvas's test student and its rows of points and policies, or a line under the list."""
    cells, start = row.cells(), max(header.find("section") or 0, 3)
    first = next(filter(None, cells))
    has_an_address = any(map(EMAIL.fullmatch, cells))
    is_a_remark = not words("".join(cells)) or (NOBODY.fullmatch(first) and not has_an_address)
    return bool(is_a_remark) or (header.find(*OF_CANVAS) is not None and not any(cells[:start]))
