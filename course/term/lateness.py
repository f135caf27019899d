"""How late a student's work is. Where that decides a mark and is not known, it says so."""

import math
from dataclasses import dataclass
from datetime import datetime

from course.term.dates import meanings
from course.term.exceptions import Allowance
from course.term.identity import Claim
from course.term.lms.filenames import MOODLE
from course.term.settings import Course, Homework
from course.term.works import Work

DAY = 86_400
SAY_WHEN = "Give its time under handed_in in exceptions.csv."


@dataclass
class Lateness:
    is_late: bool = False
    seconds: float = 0  # 0 also where it is late by an unknown time
    doubt: str = ""

    @property
    def days(self) -> int:
        """Each day that has begun."""
        return math.ceil(self.seconds / DAY)


@dataclass
class Exchange:
    """What nbgrader knows of one lesson's submission."""

    timestamp: datetime | None = None
    due: datetime | None = None
    extended: datetime | None = None


def lateness(
    work: Work, claim: Claim, own: Allowance, exchange: Exchange, homework: Homework, course: Course
) -> Lateness:
    """The lateness of one of the works that a student's mark comes from."""
    entry, is_of_moodle = claim.entry, work.origin.lms == MOODLE
    due = due_date(claim, own, exchange, homework, course)
    when = own.handed_in or _moodles(work.submitted, course) or exchange.timestamp
    is_current = entry is not None and work.submitted == entry.submitted
    is_said_late = work.origin.late or bool(entry and is_current and entry.is_late)
    if when and due:
        found = Lateness(when > due, max(0, (when - due).total_seconds()))
        is_disputed = (
            is_current and not (own.due or own.handed_in) and found.is_late != is_said_late
        )
        if course.late and is_disputed and abs((when - due).total_seconds()) >= 60:
            found.doubt = (
                f"Moodle says that it is {'late' if is_said_late else 'on time'}, and course.toml "
                "that it is not. Check due and timezone there, or give a due in exceptions.csv."
            )
        return found
    if own.due and work.dated and work.dated <= list(own.due.timetuple()[:6]):
        return Lateness()  # it was downloaded before its extension ended
    found = Lateness(is_said_late)
    if course.late and is_said_late:
        found.doubt = f"It is late, but by how much is not known. {SAY_WHEN if due else 'Set due.'}"
    elif course.late and due and is_of_moodle and work.submitted is None:
        found.doubt = "When it was handed in is not known. Give Moodle's worksheet with --sheet."
    elif course.late and due and is_of_moodle:
        found.doubt = f"Its time, {work.submitted!r}, cannot be read. Get the worksheet in English."
    elif course.late and due and not work.origin.lms and entry:
        found.doubt = f"It did not come through the LMS. {SAY_WHEN}"
    return found


def due_date(
    claim: Claim, own: Allowance, exchange: Exchange, homework: Homework, course: Course
) -> datetime | None:
    """The homework's date or, if later, the last extension, wherever that was given."""
    in_moodle = _moodles(claim.entry.extension, course) if claim.entry else None
    granted = [own.due, exchange.extended, in_moodle]
    return max(filter(None, [*granted, homework.due or exchange.due]), default=None)


def _moodles(text: str | None, course: Course) -> datetime | None:
    """Moodle's times are in the zone of whoever downloaded the worksheet."""
    found = meanings(text) if text else []
    return course.moment(found[0]) if len(found) == 1 else None
