"""Moodle's grading worksheet: one assignment, with a row for each participant.

Its headings are in the teacher's language, so columns are also found by their place and content.
"""

import re
from collections import defaultdict

from autograder.grading.results import GradingError
from autograder.lms.sheet import NO_MARK, Entry, Sheet, choose_column, which_column
from autograder.lms.table import Row, Table, number

PARTICIPANT = re.compile(r"([^\W\d]\D*)(\d+)")  # "Participant 12", "Teilnehmer/in12"
BRACKETED = re.compile(r"[(（](.+)[)）]$")  # the end of "Last modified (grade)"
LATE = re.compile(r"\d.* late\b", re.IGNORECASE)  # "Submitted for grading - 2 hours late"
MOST_TITLES = 20  # rows above the header


def read_moodle(table: Table, wanted: str | None) -> Sheet | None:
    """The table as a Moodle worksheet, if it is one."""
    filled = [row for row in table.rows if sum(map(bool, row.cells())) >= 3]
    headers = list(filter(_may_be_header, filled[: MOST_TITLES + 1]))
    for header in headers:
        id_column, rows = _participants(header, filled[filled.index(header) + 1 :])
        if rows and not any(header.line < other.line < rows[0].line for other in headers):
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

    name = header.find("Full name")
    if name is None and header.find("Status") != id_column + 1:  # blind marking shows no name
        name = id_column + 1
    status = header.find("Status")
    entries = []
    for row in rows:
        participant = str(int(PARTICIPANT.findall(row[id_column])[0][1]))
        logins = [row[id_column], *(cell for cell in row.cells()[:column] if " " not in cell)]
        late = bool(LATE.search(row[status]))
        entries.append(Entry(row, participant, row[name] or row[id_column], logins, late))
    return Sheet("moodle", table, header, column, _constant(rows, most), entries)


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
