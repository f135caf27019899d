"""Put a homework's final marks into the LMS's own file, and account for every student."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from autograder.errors import GradingError
from course.term.kept import Kept
from course.term.lms.canvas import read_canvas
from course.term.lms.filenames import ANONYMOUS, CANVAS, MOODLE
from course.term.lms.moodle import read_moodle
from course.term.lms.sheet import EXEMPT, NO_MARK, Entry, Sheet
from course.term.standing import Standing
from course.term.tables import Row, number, readings

KINDS = {CANVAS: "Canvas gradebook", MOODLE: "Moodle worksheet"}


class Heading(StrEnum):
    """The lists that the instructor reads, in this order."""

    NOT_GRADED = "Could not be graded, so no mark was written"
    NO_ROW = "Handed in, but not in the file"
    NOBODYS = "Handed in, but by nobody who is known"
    HELD = "Not written, because the match is in doubt"
    DOUBTFUL = "Not written, because the mark is in doubt"
    AWAITING = "Not written, because written answers or the quiz await a person"
    WITHDRAWN = "The LMS has an earlier mark of ours, which no longer holds: clear it there"
    LOCKED = "Not written, because Moodle does not let the grade be changed"
    TOO_HIGH = "Above the maximum, which is all that Moodle takes, so that was written"
    KEPT = "Kept a mark that was entered in the LMS (--overwrite replaces it)"
    REPLACED = "Replaced"
    EXEMPT = "Excused or not assigned, so left as they were"
    NO_WORK = "In the file, but with no submission, so left as they were"
    PARTIAL = "Given the points so far, though written answers or the quiz await a person"
    LATE = "Late"
    FLAGGED = "Flagged by the grader"
    BY_NAME = "Matched by name alone"


@dataclass
class Choices:
    """What the instructor asked for. With `scale` unset, differing points possible are refused."""

    scale: bool | None = None
    overwrite: bool = False
    only_final: bool = True


def read_sheet(data: bytes, name: str, homework: str, column: str | None = None) -> Sheet:
    """Read a Canvas gradebook or a Moodle worksheet, whichever the file is."""
    for table in readings(data, name):
        if sheet := read_canvas(table, homework, column) or read_moodle(table, column):
            return sheet
    raise GradingError(
        f"{name} is neither a Canvas gradebook (with the columns Student and ID) nor a Moodle "
        'grading worksheet (with rows such as "Participant 12"). In Moodle, download it from the '
        "assignment, not from the gradebook."
    )


class Filling:
    """The marks that a sheet gets, and the lists of who needs a look."""

    def __init__(
        self,
        sheet: Sheet,
        standings: list[Standing],
        max_score: float,
        choices: Choices,
        kept: Kept,
    ) -> None:
        self.sheet, self.max_score, self.choices, self.kept = sheet, max_score, choices, kept
        self.marks: dict[Row, float] = {}
        self.lists: dict[Heading, list[str]] = defaultdict(list)
        self.sent: dict[str, list[float]] = kept.get("sent", sheet.lms) or {}  # by the rows' ids
        self.factor = self._factor()
        placed = {s.claim.entry for s in standings if s.parts or s.score is not None}
        for standing in standings:
            entry, claim = standing.claim.entry, standing.claim
            if entry and (entry in placed) == bool(standing.parts or standing.score is not None):
                self._enter(standing, entry)
            elif standing.has_feedback:
                earned = standing.cause or f"{standing.score or 0:g} of {max_score:g}."
                heading = Heading.NOBODYS if claim.held else Heading.NO_ROW
                heading = Heading.HELD if claim.is_ambiguous else heading
                self.lists[heading].append(f"{claim.student}: {earned} {claim.held}".strip())
            self._flag(standing, str(entry or claim.student))

    def file(self) -> bytes:
        return self.sheet.filled(self.marks)

    def keep(self) -> None:
        """Remember these marks, to tell them later from ones that were entered in the LMS."""
        self.kept.put("sent", self.sheet.lms, self.sent)

    def headline(self) -> Iterator[str]:
        sheet = self.sheet
        right = sum(number(row[sheet.column]) == mark for row, mark in self.marks.items())
        yield (
            f'{KINDS[sheet.lms]}, column "{sheet.header[sheet.column]}": {len(self.marks) - right} '
            f"of {len(sheet.entries)} rows filled, and {right} already right."
        )
        if sheet.points_possible is None:
            yield f"The file gives no points possible. Marks are out of {self.max_score:g}."
        elif sheet.points_possible != self.max_score:
            how = "scaled to" if self.choices.scale else "written as they are, in a column out of"
            yield f"Marks out of {self.max_score:g} were {how} {sheet.points_possible:g}."

    def summary(self) -> Iterator[str]:
        """What was done, line by line."""
        yield from self.headline()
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
                raise GradingError(f"{column} or the work is worth no points: add --no-scale.")
            return possible / self.max_score
        if scale is None and possible != self.max_score:
            raise GradingError(
                f"{column} is out of {possible:g}, but the work is out of {self.max_score:g}. "
                "Add --scale to scale the marks, or --no-scale to write them as they are."
            )
        return 1

    def _enter(self, standing: Standing, entry: Entry) -> None:
        old, sent = entry.row[self.sheet.column], self.sent.setdefault(entry.id, [])
        if is_ours := number(old) in sent:
            del sent[: sent.index(number(old) or 0)]  # what came before it was uploaded over
        if heading := self._why_not(standing):
            why = standing.cause or " ".join(standing.doubts)
            why = why or (f"{standing.awaiting:g} points await" if standing.awaiting else "")
            self.lists[heading].append(f"{entry}: {why}" if why else str(entry))
            self.lists[Heading.WITHDRAWN] += [f"{entry}: {old}"] if is_ours else []
            return
        mark = round((standing.score or 0) * self.factor, 2)
        earned = f"{entry}: {old or 'no mark'}; the work earned {mark:.2f}"
        most = self.sheet.points_possible
        if self.sheet.lms == MOODLE and most and mark > most:
            self.lists[Heading.TOO_HIGH].append(f"{entry}: {mark:.2f}")
            mark = most
        if old.upper() in (*EXEMPT, "N/A"):
            self.lists[Heading.EXEMPT].append(earned)
        elif number(old) != mark and entry.is_locked:
            self.lists[Heading.LOCKED].append(earned)
        elif number(old) != mark and not (old in NO_MARK or is_ours or self.choices.overwrite):
            self.lists[Heading.KEPT].append(earned)
        else:
            self.marks[entry.row] = mark
            sent += [] if mark in sent else [mark]
            if old not in NO_MARK and number(old) != mark:
                self.lists[Heading.REPLACED].append(f"{entry}: {old} is now {mark:.2f}")
            if standing.awaiting:
                self.lists[Heading.PARTIAL].append(f"{entry}: {standing.awaiting:g} points await")

    def _why_not(self, standing: Standing) -> Heading | None:
        if standing.allowance.excused:
            return Heading.EXEMPT
        if standing.score is None and standing.cause:
            return Heading.NOT_GRADED
        if standing.doubts:
            return Heading.DOUBTFUL
        if standing.score is None:
            return Heading.NO_WORK
        return Heading.AWAITING if standing.awaiting and self.choices.only_final else None

    def _flag(self, standing: Standing, who: str) -> None:
        self.lists[Heading.LATE] += [who] * standing.lateness.is_late
        self.lists[Heading.FLAGGED] += [f"{who}: {flag}" for flag in standing.flags]
        if standing.claim.by_name:
            self.lists[Heading.BY_NAME].append(f"{standing.claim.works[0].origin.label} is {who}")


def refuse_a_sheet_that_fits_nobody(sheet: Sheet, standings: list[Standing]) -> None:
    with_work = [standing.claim for standing in standings if standing.parts]
    if not with_work or any(claim.entry or claim.is_ambiguous for claim in with_work):
        return
    origin = with_work[0].works[0].origin
    if origin.lms == ANONYMOUS:
        advice = "Anonymous ids are not in Canvas's gradebook: enter these marks in SpeedGrader."
    elif origin.lms == sheet.lms:
        advice = "Are the submissions and the file from the same course and assignment?"
    else:
        advice = "Name each folder or notebook by the student's login, email address or full name."
    kind = KINDS[sheet.lms]
    raise GradingError(
        f"No submission, such as {origin.label!r}, fits a row of the {kind}. {advice}"
    )
