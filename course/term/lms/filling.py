"""Put a class's marks into the LMS's own file, and account for every student on either side."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from autograder.grading.results import GradingError, Result
from autograder.lms.canvas import read_canvas
from autograder.lms.matching import match
from autograder.lms.moodle import read_moodle
from autograder.lms.sheet import NO_MARK, Entry, Sheet
from autograder.lms.table import Row, number, readings

KINDS = {"canvas": "Canvas gradebook", "moodle": "Moodle worksheet"}
EXEMPT = ("EX", "EXCUSED", "N/A")


class Heading(StrEnum):
    """The lists that the instructor reads, in this order."""

    NOT_GRADED = "Could not be graded, so no mark was written"
    NO_ROW = "Handed in, but not in the file"
    DOUBTFUL = "Not written, because the match is in doubt"
    NO_WORK = "In the file, but with no submission, so left as they were"
    KEPT = "Kept the mark that was there (--overwrite replaces it)"
    REPLACED = "Replaced"
    EXEMPT = "Excused or not assigned, so left as they were"
    HELD = "Not written, because written answers await a person"
    PARTIAL = "Given the points so far: written answers await a person (--only-final skips them)"
    TOO_HIGH = "Above the maximum, so Moodle will not take the mark"
    LATE = "Late"
    FLAGGED = "Flagged by the grader"
    BY_NAME = "Matched by name alone"


@dataclass
class Choices:
    """What the instructor asked for. With `scale` unset, differing points possible are refused."""

    scale: bool | None = None
    overwrite: bool = False
    only_final: bool = False


def read_sheet(path: Path, lesson: str, column: str | None = None) -> Sheet:
    """Read a Canvas gradebook or a Moodle worksheet, whichever the file is."""
    for table in readings(path):
        if sheet := read_canvas(table, lesson, column) or read_moodle(table, column):
            return sheet
    raise GradingError(
        f"{path.name} is neither a Canvas gradebook (with the columns Student and ID) nor a Moodle "
        'grading worksheet (with rows such as "Participant 12"). In Moodle, download it from the '
        "assignment, not from the gradebook."
    )


class Filling:
    """The marks that a sheet gets, and the lists of who needs a look."""

    def __init__(self, sheet: Sheet, results: list[Result], choices: Choices) -> None:
        self.sheet, self.choices = sheet, choices
        self.marks: dict[Row, str] = {}
        self.unchanged = 0
        self.lists: dict[Heading, list[str]] = defaultdict(list)
        self._decimal_sign = sheet.decimal_sign

        matches = match(results, sheet)
        if not matches.pairs:
            raise GradingError(_why_nobody_matches(results, sheet))
        self.max_score = _max_score(results)
        self.factor = self._factor()
        for result, entry in matches.pairs:
            self._enter(result, entry)
            self._flag(result, str(entry), result.late or entry.late)
            if entry in matches.by_name:
                self.lists[Heading.BY_NAME].append(f"{result.student} is {entry}")
        for result, candidates in matches.unplaced:
            self._list_unplaced(result, candidates)
            self._flag(result, result.student, result.late)
        claimed = {entry for _, entry in matches.pairs}.union(*(c for _, c in matches.unplaced))
        self.lists[Heading.NO_WORK] = [str(e) for e in sheet.entries if e not in claimed]

    def file(self) -> bytes:
        return self.sheet.table.with_cells(self.sheet.column, self.marks)

    def summary(self) -> Iterator[str]:
        """What was done, line by line."""
        sheet = self.sheet
        yield (
            f'{KINDS[sheet.lms]}, column "{sheet.header[sheet.column]}": {len(self.marks)} of '
            f"{len(sheet.entries)} rows filled, and {self.unchanged} already right."
        )
        if sheet.points_possible is None:
            yield f"The file gives no points possible. Marks are out of {self.max_score:g}."
        elif sheet.points_possible != self.max_score:
            how = "scaled to" if self.choices.scale else "written as they are, in a column out of"
            yield f"Marks out of {self.max_score:g} were {how} {sheet.points_possible:g}."
        if sheet.header.line > 1:
            yield f"Delete what is above the header (line {sheet.header.line}) before you upload."
        for heading in Heading:
            if lines := self.lists[heading]:
                yield from ["", f"{heading}: {len(lines)}", *(f"  {line}" for line in lines)]

    def _factor(self) -> float:
        possible, scale = self.sheet.points_possible, self.choices.scale
        column = f'The column "{self.sheet.header[self.sheet.column]}"'
        if possible is None and scale is not False:
            raise GradingError(
                f"{column} has no one number for its points possible. Download the file again, "
                f"or add --no-scale to write marks out of {self.max_score:g}."
            )
        if scale:
            if not possible or not self.max_score:
                raise GradingError(f"{column} or the lesson is worth no points: leave out --scale.")
            return possible / self.max_score
        if scale is None and possible != self.max_score:
            raise GradingError(
                f"{column} is out of {possible:g}, but the lesson is out of {self.max_score:g}. "
                "Add --scale to scale the marks, or --no-scale to write them as they are."
            )
        return 1

    def _enter(self, result: Result, entry: Entry) -> None:
        if result.score is None:
            self.lists[Heading.NOT_GRADED].append(f"{entry}: {result.cause}")
            return
        mark = round(result.score * self.factor, 2)
        old, new = entry.row[self.sheet.column], f"{mark:.2f}".replace(".", self._decimal_sign)
        awaiting = f"{entry}: {result.awaiting:g} of {result.max_score:g} points"
        if old.upper() in EXEMPT:
            self.lists[Heading.EXEMPT].append(f"{entry}: {old}; the work earned {new}")
        elif result.awaiting and self.choices.only_final:
            self.lists[Heading.HELD].append(awaiting)
        elif old not in NO_MARK and number(old) != mark and not self.choices.overwrite:
            self.lists[Heading.KEPT].append(f"{entry}: {old}; the work earned {new}")
        else:
            self._write(entry, old, new)
            if result.awaiting:
                self.lists[Heading.PARTIAL].append(awaiting)
            if self.sheet.lms == "moodle" and mark > (self.sheet.points_possible or mark):
                self.lists[Heading.TOO_HIGH].append(f"{entry}: {new}")

    def _write(self, entry: Entry, old: str, new: str) -> None:
        if number(old) == number(new):
            self.unchanged += 1
            return
        self.marks[entry.row] = new
        if old not in NO_MARK:
            self.lists[Heading.REPLACED].append(f"{entry}: {old} is now {new}")

    def _flag(self, result: Result, who: str, late: bool) -> None:
        if late:
            self.lists[Heading.LATE].append(who)
        self.lists[Heading.FLAGGED] += [f"{who}: {flag}" for flag in result.flags]

    def _list_unplaced(self, result: Result, candidates: list[Entry]) -> None:
        earned = result.cause or f"{result.score:g} of {result.max_score:g}"
        line = f"{result.student}: {earned}"
        if not candidates:
            self.lists[Heading.NO_ROW].append(line)
        elif len(candidates) == 1:
            self.lists[Heading.DOUBTFUL].append(f"{line}; other work also fits {candidates[0]}")
        else:
            self.lists[Heading.DOUBTFUL].append(
                f"{line}; fits {' and '.join(map(str, candidates))}"
            )


def _max_score(results: list[Result]) -> float:
    totals = {(result.lesson, result.max_score) for result in results}
    if len(totals) > 1:
        raise GradingError("The results are of different lessons or points. Run `grade` again.")
    return results[0].max_score


def _why_nobody_matches(results: list[Result], sheet: Sheet) -> str:
    first = results[0]
    if first.lms == "canvas-anonymous":
        advice = "Anonymous ids are not in Canvas's gradebook: enter these marks in SpeedGrader."
    elif first.lms == sheet.lms:
        advice = "Are the submissions and the file from the same course and assignment?"
    else:
        advice = "Name each folder or notebook by the student's login, email address or full name."
    return (
        f"No submission, such as {first.student!r}, fits a row of the {KINDS[sheet.lms]}. {advice}"
    )
