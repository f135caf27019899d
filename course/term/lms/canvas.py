"""Canvas's gradebook export: a row for each student, and a column for each assignment."""

import re

from autograder.grading.results import GradingError
from autograder.lms.sheet import Entry, Sheet, choose_column, which_column
from autograder.lms.table import Row, Table, number

NAMES = ("Student", "LastName", "FirstName")
LOGINS = ("SIS User ID", "SIS Login ID", "Integration ID")
ASSIGNMENT_ID = re.compile(r"\(\d+\)$")
GENERAL_WORDS = {"assignment", "homework", "hw", "lab", "lesson", "notebook", "week"}


def read_canvas(table: Table, lesson: str, wanted: str | None) -> Sheet | None:
    """The table as a Canvas gradebook, if it is one."""
    header = next(filter(_is_header, table.rows), None)
    if header is None:
        return None
    body = [row for row in table.rows if row.line > header.line and row.cells() != header.cells()]
    points = next((r for r in body if r.find("Points Possible") is not None), Row(0, [], ""))
    assignments = [
        column
        for column, heading in enumerate(header.cells())
        if ASSIGNMENT_ID.search(heading) or number(points[column]) is not None
    ]
    if not assignments:
        raise GradingError("The gradebook has no assignment. Publish one, and export it again.")
    if wanted:
        column = choose_column(header, assignments, wanted)
    else:
        column = _column_of(lesson, header, assignments)

    id_column = header.find("ID")
    names, logins = ([header.find(name) for name in group] for group in (NAMES, LOGINS))
    entries = []
    for row in body:
        if row[id_column]:  # the rows of posting policies and of points have none
            name = ", ".join(filter(None, (row[place] for place in names)))
            user = _user_id(row[id_column], row.line)
            entries.append(Entry(row, user, name, [user, *(row[place] for place in logins)]))
    return Sheet("canvas", table, header, column, number(points[column]), entries)


def _is_header(row: Row) -> bool:
    return row.find(*NAMES) is not None and row.find("ID") is not None


def _user_id(cell: str, line: int) -> str:
    """An id, also where a spreadsheet has dressed it as 1,234 or 1234.00."""
    found = re.fullmatch(r"'?(\d+|\d{1,3}(?:[,.' ]\d{3})+)(?:[.,]00?)?", cell)
    if not found:
        raise GradingError(
            f"Line {line} has {cell!r} for an ID, which is not a whole number. A spreadsheet may "
            "have rounded it. Export the gradebook again, and use that file as it is."
        )
    return str(int(re.sub(r"\D", "", found[1])))


def _column_of(lesson: str, header: Row, assignments: list[int]) -> int:
    """The assignment that is named after the lesson, or else the only one, if it has no topic."""
    numbers, words = _numbers_and_words(lesson)

    def fits(column: int) -> bool:
        its_numbers, its_words = _numbers_and_words(ASSIGNMENT_ID.sub("", header[column]))
        topic = its_words - GENERAL_WORDS
        has_both = numbers <= its_numbers and words <= its_words
        return has_both or topic == words or (not topic and len(assignments) == 1)

    found = list(filter(fits, assignments))
    if len(found) != 1:
        raise which_column(f"Which assignment is {lesson}?", header, found or assignments)
    return found[0]


def _numbers_and_words(title: str) -> tuple[set[int], set[str]]:
    return set(map(int, re.findall(r"\d+", title))), set(re.findall(r"[^\W\d_]+", title.casefold()))
