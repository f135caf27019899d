"""Canvas's gradebook export: a row for each student, and a column for each assignment."""

import re
from collections.abc import Mapping
from dataclasses import replace

from autograder.errors import GradingError
from course.term.lms.filenames import CANVAS
from course.term.lms.sheet import Entry, Sheet, choose_column, which_column
from course.term.roster import plain_id
from course.term.tables import Row, Table, number

NAMES = ("Student", "LastName", "FirstName")
LOGINS = ("SIS User ID", "SIS Login ID", "Integration ID")
WHO = (*NAMES, "ID", *LOGINS, "Root Account", "Section")  # in the order that Canvas wants
ASSIGNMENT_ID = re.compile(r"\(\d+\)$")
GENERAL_WORDS = {"assignment", "homework", "hw", "lab", "lesson", "notebook", "week"}


class Gradebook(Sheet):
    def filled(self, marks: Mapping[Row, float]) -> bytes:
        """Only these cells. Canvas takes any other that differs as a change, even an empty one."""
        who = [column for name in WHO if (column := self.header.find(name)) is not None]
        separator = ";" if self.table.separator == ";" else ","
        points = [row for row in self.table.rows if row.find("Points Possible") is not None]

        def cut(row: Row) -> Row:
            texts = (row.text(column) for column in (*who, self.column))
            quoted = [
                '"{}"'.format(t.replace('"', '""')) if {separator, '"', "\n"} & set(t) else t
                for t in texts
            ]
            return Row(row.number, quoted, self.header.ending)

        rows = {
            row: cut(row)
            for row in self.table.rows
            if row in (self.header, *points[:1]) or row in marks
        }
        encoding = "utf-8-sig" if self.table.encoding == "utf-8-sig" else "utf-8"
        table = replace(self.table, rows=[*rows.values()], separator=separator, encoding=encoding)
        sign = self.decimal_sign if separator == ";" else "."
        return table.with_cells(len(who), self._texts({rows[r]: m for r, m in marks.items()}, sign))


def read_canvas(table: Table, homework: str, wanted: str | None) -> Sheet | None:
    """The table as a Canvas gradebook, if it is one."""
    header = next(filter(_is_header, table.rows), None)
    if header is None:
        return None
    body = table.below(header)
    points = next((r for r in body if r.find("Points Possible") is not None), Row(0, []))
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
        column = _column_of(homework, header, assignments)

    id_column = header.find("ID")
    names, logins = ([header.find(name) for name in group] for group in (NAMES, LOGINS))
    entries = []
    for row in body:
        if row[id_column]:  # the rows of posting policies and of points have none
            name = ", ".join(filter(None, (row[place] for place in names)))
            user = plain_id(table, row, id_column).lstrip("0")
            if not user.isdecimal():
                raise table.fault(row, f"The ID {row[id_column]!r} is not a whole number.")
            entries.append(Entry(row, user, name, [user, *(row[place] for place in logins)]))
    return Gradebook(CANVAS, table, header, column, number(points[column]), entries)


def _is_header(row: Row) -> bool:
    return row.find(*NAMES) is not None and row.find("ID") is not None


def _column_of(homework: str, header: Row, assignments: list[int]) -> int:
    """The assignment that is named after it, or else the only one, if that has no topic."""
    numbers, words = _numbers_and_words(homework)
    topic = words - GENERAL_WORDS

    def fits(column: int) -> bool:
        its_numbers, its_words = _numbers_and_words(ASSIGNMENT_ID.sub("", header[column]))
        its_topic = its_words - GENERAL_WORDS
        if not topic:  # hw2 is "Homework 2" or "HW 2: attention", and neither "Quiz 2" nor "Lab 2"
            is_alike = bool(its_words & (words | {"hw", "homework"}))
            return numbers == its_numbers and (
                is_alike or (len(assignments) == 1 and not its_topic)
            )
        has_both = numbers <= its_numbers and words <= its_words
        return has_both or its_topic == topic or (not its_topic and len(assignments) == 1)

    found = list(filter(fits, assignments))
    if len(found) != 1:
        raise which_column(f"Which assignment is {homework}?", header, found or assignments)
    return found[0]


def _numbers_and_words(title: str) -> tuple[set[int], set[str]]:
    return set(map(int, re.findall(r"\d+", title))), set(re.findall(r"[^\W\d_]+", title.casefold()))
