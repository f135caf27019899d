"""What a Canvas gradebook and a Moodle worksheet have in common."""

import re
from dataclasses import dataclass

from autograder.grading.results import GradingError
from autograder.lms.table import Row, Table

NO_MARK = ("", "-")


@dataclass(eq=False)
class Entry:
    """One student's row."""

    row: Row
    id: str  # the one that the LMS puts in the names of downloaded files
    name: str
    logins: list[str]  # whatever else could name a student's folder
    late: bool = False

    def __str__(self) -> str:
        return f"{self.name or self.id} (line {self.row.line})"


@dataclass
class Sheet:
    """An LMS's file, and the column in it that takes one lesson's marks."""

    lms: str  # as in `Result.lms`
    table: Table
    header: Row
    column: int
    points_possible: float | None
    entries: list[Entry]

    def __post_init__(self) -> None:
        for entry in self.entries:
            if any(entry.row.cells()[len(self.header.raw) :]):
                raise GradingError(
                    f"Line {entry.row.line} has more cells than the header, so its columns cannot "
                    "be told apart. Download the file again."
                )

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
