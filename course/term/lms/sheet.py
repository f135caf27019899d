"""What a Canvas gradebook and a Moodle worksheet have in common."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from autograder.errors import GradingError
from course.term.lms.filenames import CANVAS
from course.term.roster import Student
from course.term.tables import Row, Table

NO_MARK = ("", "-")
EXEMPT = ("EX", "EXCUSED")


@dataclass(eq=False)
class Entry:
    """One student's row. Only Moodle tells what follows `logins`."""

    row: Row
    id: str  # the one that the LMS puts in the names of downloaded files
    name: str  # empty under anonymous marking
    logins: list[str]  # whatever else stands for the student, the most lasting first
    identifier: str = ""  # such as "Participant 12"
    teams: tuple[str, ...] = ()  # the cells that may name their team
    submitted: str = ""  # when they last changed their work
    extension: str = ""
    is_late: bool = False
    unfinished: str = ""  # their status, where it is not "submitted": a draft, say
    is_locked: bool = False

    def __str__(self) -> str:
        return f"{self.name or self.identifier or self.id} (row {self.row.number})"


@dataclass
class Sheet(ABC):
    """An LMS's file, and the column in it that takes one homework's marks."""

    lms: str  # as in `Origin.lms`
    table: Table
    header: Row
    column: int
    points_possible: float | None
    entries: list[Entry]

    def students(self) -> dict[Entry, Student]:
        """The file as a roster. Each id is one that will be the same in the next homework."""
        counts = Counter(key for entry in self.entries for key in {*entry.logins, entry.name})
        found = {}
        for entry in self.entries:
            lasting = (key for key in (*entry.logins, entry.name) if key and counts[key] == 1)
            found[entry] = Student(
                next(lasting, entry.identifier or entry.id),
                entry.name,
                logins=tuple(filter(None, (*entry.logins, entry.identifier))),
                canvas_id=entry.id if self.lms == CANVAS else "",
            )
        return found

    @abstractmethod
    def filled(self, marks: Mapping[Row, float]) -> bytes:
        """The file to upload."""

    def _texts(self, marks: Mapping[Row, float], sign: str) -> dict[Row, str]:
        return {row: f"{mark:.2f}".replace(".", sign) for row, mark in marks.items()}

    @property
    def decimal_sign(self) -> str:
        """That of the file's own numbers. Failing any, semicolons go with a decimal comma."""
        cells = (cell for row in self.table.rows for cell in row.cells()[self.column :])
        signs = (found[1] for cell in cells if (found := re.fullmatch(r"\d+([.,])\d+", cell)))
        return next(signs, "," if self.table.separator == ";" else ".")


def choose_column(header: Row, columns: list[int], wanted: str) -> int:
    """The column that `--column` names, by its whole heading or by a part that no other has."""
    part = " ".join(wanted.casefold().split())
    headings = {column: header[column].casefold() for column in columns}
    whole = [c for c, text in headings.items() if part in (text, text.rpartition(" (")[0])]
    found = whole or [column for column, text in headings.items() if part in text]
    if len(found) != 1:
        problem = f"{'More than one' if found else 'No'} column for marks is called {wanted!r}."
        raise which_column(problem, header, found or columns)
    return found[0]


def which_column(problem: str, header: Row, columns: list[int]) -> GradingError:
    listed = "".join(f"\n  {header[column]}" for column in columns)
    return GradingError(f"{problem} Name one of these with --column:{listed}")
