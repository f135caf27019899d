"""Moodle's grading worksheet: one assignment, with a row for each participant.

Its headings are in the teacher's language, so columns are also found by their place and content.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

from autograder.errors import GradingError
from course.term.lms.filenames import MOODLE
from course.term.lms.sheet import NO_MARK, Entry, Sheet, choose_column, which_column
from course.term.roster import EMAIL
from course.term.tables import Row, Table, number

PARTICIPANT = re.compile(r"([^\W\d]\D*)(\d+)")  # "Participant 12", "Teilnehmer/in12"
BRACKETED = re.compile(r"[(（](.+)[)）]$")  # the end of "Last modified (grade)"
LATE = re.compile(r"\d.* late\b", re.IGNORECASE)  # "Submitted for grading - 2 hours late"
EXTENSION = re.compile(r"(?i)extension granted until: (.*?)( - |$)")
SUBMITTED = "submitted for grading"
NO = ("no", "nein", "non", "nee", "nej", "nei", "não", "nie", "ne", "нет", "いいえ", "否", "नहीं")
MOST_TITLES = 20  # rows above the header


class Worksheet(Sheet):
    def filled(self, marks: Mapping[Row, float]) -> bytes:
        """Without any title. In English, Moodle would take 7,5 for 7, so there it gets a point."""
        sign, texts = self.decimal_sign, {}
        if self.header.find("Identifier") is not None:
            sign, rows = ".", (entry.row for entry in self.entries)
            texts = {r: r[self.column].replace(",", ".") for r in rows if "," in r[self.column]}
        changed = {row: mark for row, mark in marks.items() if number(row[self.column]) != mark}
        table = replace(self.table, rows=self.table.rows[self.header.number - 1 :])
        return table.with_cells(self.column, texts | self._texts(changed, sign))


def read_moodle(table: Table, wanted: str | None) -> Sheet | None:
    """The table as a Moodle worksheet, if it is one."""
    filled = [row for row in table.rows if sum(map(bool, row.cells())) >= 3]
    headers = list(filter(_may_be_header, filled[: MOST_TITLES + 1]))
    for header in headers:
        id_column, rows = _participants(header, filled[filled.index(header) + 1 :])
        if rows and not any(header.number < other.number < rows[0].number for other in headers):
            table.below(header)  # which refuses a row that is too long
            return _sheet(table, header, id_column, rows, wanted)
    return None


def _may_be_header(row: Row) -> bool:
    in_any_language = any(map(BRACKETED.search, row.cells())) and not PARTICIPANT.fullmatch(row[0])
    return in_any_language or row.find("Identifier") is not None


def _participants(header: Row, body: list[Row]) -> tuple[int, list[Row]]:
    """The column of identifiers, and the rows that have one: the most that start alike."""
    named = header.find("Identifier")
    alike = defaultdict(list)
    for column in range(len(header.raw)) if named is None else [named]:
        for row in body:
            if found := PARTICIPANT.fullmatch(row[column]):
                alike[column, found[1].casefold().strip()].append(row)
    column, start = max(alike, key=lambda key: len(alike[key]), default=(0, ""))
    return column, alike[column, start]


def _sheet(table: Table, header: Row, id_column: int, rows: list[Row], wanted: str | None) -> Sheet:
    columns = [c for c, heading in enumerate(header.cells()) if heading and c != id_column]
    if wanted:
        column = choose_column(header, columns, wanted)
    else:
        column = _grade_column(header, columns, rows)
    most = header.find("Maximum Grade") or column + 1
    if "\n" in "".join(rows[0].raw[most : most + 1]):  # in its place, a scale lists its steps
        raise GradingError("The assignment is marked on a scale. Set its grade type to Point.")

    return Worksheet(
        MOODLE,
        table,
        header,
        column,
        _constant(rows, most),
        _entries(header, rows, id_column, column),
    )


def _entries(header: Row, rows: list[Row], id_column: int, grade: int) -> list[Entry]:
    """In another language: the name and any address come first, and the status follows them."""
    before = range(id_column + 1, grade)
    addresses = [c for c in before if any(EMAIL.fullmatch(row[c]) for row in rows)]
    name, status, team = header.find("Full name"), header.find("Status"), header.find("Group")
    submitted, may_change = (
        header.find("Last modified (submission)"),
        header.find("Grade can be changed"),
    )
    is_english = header.find("Identifier") is not None
    if not is_english:
        name = id_column + 1 if addresses or len(before) > 2 else None
        status = status or max([id_column, *addresses, name or 0]) + 1
        submitted = next(
            (c for c, h in enumerate(header.cells()) if BRACKETED.search(h) and c > grade), None
        )
        may_change = submitted and submitted - 1
    teams = [team] if is_english else [c for c in before if c > (status or 0)]
    logins = [*addresses, *(c for c in before if c < (status or 0) and c not in (name, *addresses))]
    states = [row[status].split(" - ")[0].strip(" -") for row in rows]
    usual = Counter(s for s, row in zip(states, rows, strict=True) if row[submitted] not in NO_MARK)
    handed_in = SUBMITTED if is_english or not usual else usual.most_common(1)[0][0].casefold()

    entries = []
    for row, state in zip(rows, states, strict=True):
        entry = Entry(
            row,
            id=str(int(PARTICIPANT.findall(row[id_column])[0][1])),
            name=row[name],
            logins=[row[column] for column in logins if row[column] and " " not in row[column]],
            identifier=row[id_column],
            teams=tuple(row[column] for column in teams if row[column]),
            submitted="" if row[submitted] in NO_MARK else row[submitted],
            is_late=bool(LATE.search(row[status])),
            unfinished="" if state.casefold() == handed_in else state,
            is_locked=row[may_change].casefold() in NO,
        )
        granted = EXTENSION.search(row[status])
        entry.extension = granted[1] if granted else row[header.find("Due date")]
        entries.append(entry)
    return entries


def _grade_column(header: Row, columns: list[int], rows: list[Row]) -> int:
    """It is "Grade", or the word in "Last modified (grade)", or the one before the maximum."""
    if (column := header.find("Grade")) is not None:
        return column
    bracketed = {word.casefold() for cell in header.cells() for word in BRACKETED.findall(cell)}
    found = [column for column in columns if header[column].casefold() in bracketed] or [
        column
        for column in columns
        if all(row[column] in NO_MARK or number(row[column]) is not None for row in rows)
        and _constant(rows, column + 1)
    ]
    if len(found) != 1:
        raise which_column("Which column holds the grade?", header, found or columns)
    return found[0]


def _constant(rows: list[Row], column: int) -> float | None:
    """The number that every row has in a column, if there is one."""
    values = {number(row[column]) for row in rows if row[column]}
    return values.pop() if len(values) == 1 else None
