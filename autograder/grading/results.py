"""One student's result for one lesson, and how it is stored: as JSON, under `DIR/results`."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autograder.errors import GradingError
from autograder.notebooks.extraction import UNANSWERED
from autograder.notebooks.format import digest

FORMAT = 2  # format 1 lacks some fields, and is read with those empty

GRADED = "graded"
NOT_GRADED = "could not grade"

# Names that mean the same file on every system: no capitals, and none of Windows's devices.
PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)\b)[a-z0-9][a-z0-9_.@-]{0,63}")


@dataclass
class Mark:
    """What one test cell earned. Nothing in it shows a solution or a private case."""

    grade_id: str
    exercise: str
    points: float
    max_points: float
    message: str = ""  # what the student reads, as plain text
    attempted: bool = True
    mistakes: list[str] = field(default_factory=list)  # ids of known mistakes, likeliest first
    blocks: list[dict[str, Any]] = field(default_factory=list)  # the message, for a page
    manual_points: float | None = None  # from the gradebook; they count in place of `points`
    stood_in: list[str] = field(default_factory=list)  # failed answers that the reference replaced
    diagnosis: str = ""  # what the likeliest mistake is

    @property
    def score(self) -> float:
        return self.points if self.manual_points is None else self.manual_points

    @property
    def passed(self) -> bool:
        return not self.blocks

    @property
    def remark(self) -> str:
        """Where the reference stood in for an earlier answer, a sentence that says so."""
        names = ", ".join(f"`{name}`" for name in self.stood_in)
        return (
            names and f"The reference stood in for your {names}, so that a mistake costs only once."
        )


@dataclass
class Written:
    """A question that a person marks. `points` is None until they have, and 0 if it is blank."""

    grade_id: str
    text: str
    max_points: float
    points: float | None = None
    enclosures: list[str] = field(default_factory=list)  # the pictures and files that `text` names
    missed: list[str] = field(default_factory=list)  # items of the rubric
    in_its_cell: str = ""  # the `answer_digest` of that part of it


@dataclass
class Result:
    """All that is known of one student's submission."""

    student: str
    lesson: str
    max_score: float
    name: str = ""  # for display, such as Moodle's full name; by default, `student`
    lms: str = ""  # "canvas", "canvas-anonymous" or "moodle", where the file's name told
    lms_id: str = ""  # Canvas's user id or anonymous id, or Moodle's participant id
    late: bool = False
    file: str = ""  # the one that was graded
    cause: str = ""  # why nothing could be graded
    notes: list[str] = field(default_factory=list)  # each repair
    flags: list[str] = field(default_factory=list)  # what a person should look at
    marks: list[Mark] = field(default_factory=list)
    written: list[Written] = field(default_factory=list)
    comments: dict[str, str] = field(default_factory=dict)  # from the gradebook, by grade_id
    adjustment: float = 0  # the gradebook's extra credit, less its late penalty
    fingerprint: str = ""  # of the student's files
    graded_by: str = ""  # a fingerprint of the lesson, the checks and the limits
    isolation: str = ""  # where its code ran: "bubblewrap", "Landlock", "sandbox-exec" or "none"
    is_absent: bool = False  # no file is, or may have been meant as, this lesson's notebook
    answers: dict[str, str] = field(default_factory=dict)  # an `answer_digest` for each exercise

    def __post_init__(self) -> None:
        self.name = self.name or self.student

    @property
    def status(self) -> str:
        return NOT_GRADED if self.cause else GRADED

    @property
    def score(self) -> float | None:
        """The points so far, or None where nothing could be graded."""
        if self.cause:
            return None
        points = [mark.score for mark in self.marks] + [w.points or 0 for w in self.written]
        return round(max(0, sum(points) + self.adjustment), 6)

    @property
    def by_exercise(self) -> dict[str, list[Mark]]:
        found: dict[str, list[Mark]] = {}
        for mark in self.marks:
            found.setdefault(mark.exercise, []).append(mark)
        return found

    @property
    def awaiting(self) -> float:
        """The points that a person has yet to give or withhold."""
        return sum(question.max_points for question in self.written if question.points is None)


def answer_digest(text: str) -> str:
    """A fingerprint of an answer, which spacing does not change."""
    words = text.replace("\u200b", "").split()  # formgrader's copy has these, to keep it text
    return digest("" if words == UNANSWERED.split() else " ".join(words))


def read_results(folder: Path) -> list[Result]:
    """Every result that `grade` left in its output folder, in order of student and lesson."""
    results = sorted(each_result(folder), key=lambda result: (result.student, result.lesson))
    if not results:
        raise GradingError(f"There are no results in {folder}. Name the --out folder of `grade`.")
    return results


def each_result(folder: Path) -> Iterator[Result]:
    """The same, one at a time."""
    for path in sorted((folder / "results").rglob("[!.]*.json")):
        yield from_json(path.read_bytes(), str(path))


def from_json(data: bytes, where: str) -> Result:
    try:
        fields = json.loads(data)
        if fields.pop("format") > FORMAT:
            raise GradingError(f"{where} needs a later release of decoder-course.")
        fields["marks"] = [Mark(**mark) for mark in fields["marks"]]
        fields["written"] = [Written(**question) for question in fields["written"]]
        return Result(**fields)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise GradingError(f"{where} is damaged. Delete it, and run `grade` again.") from error


def to_json(result: Result) -> bytes:
    return json.dumps({"format": FORMAT} | vars(result), default=vars).encode()


def file_name(student: str) -> str:
    """The student's name, or as much of it as a file's name can hold, with a fingerprint."""
    if PLAIN_NAME.fullmatch(student):
        return student
    kept = (c if c == "-" or unicodedata.category(c)[0] in "LMN" else "_" for c in student)
    return re.sub("_+", "_", "".join(kept))[:40] + f"-{digest(student)}"
