"""What a handed-out notebook remembers, in its metadata at `decoder_course.handout`.

It goes wherever the notebook goes, and no edit to a cell changes it.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autograder.notebooks import Cell, Notebook, UnreadableNotebook, parse_notebook
from autograder.notebooks.format import KEY
from autograder.notebooks.plan import checked_by
from course.handouts import FORMAT, LATER

FIELD = "handout"


@dataclass(frozen=True)
class Terms:
    """What one lesson is worth in a homework, and what was handed out for it."""

    homework: str
    lesson: str
    edition: str  # a fingerprint of the notebook as it was handed out
    points: dict[str, float]  # of each test and written question
    skipped: list[str]  # those of them that are not for marks
    files: dict[str, str]  # the checksum of each file that came beside the notebook
    cells: list[dict[str, Any]]  # the lesson's; only those that nbgrader marks have their source

    @property
    def outline(self) -> Notebook:
        return parse_notebook(json.dumps({"cells": self.cells}).encode())

    def for_marks(self, exercise: str, part: str) -> bool:
        """Whether a test that was not skipped checks this part."""
        tests = (c for c in self.outline.with_role("test") if c.grade_id not in self.skipped)
        return any(_checks(cell, exercise, part) for cell in tests)

    def stored(self) -> dict[str, Any]:
        return {"format": FORMAT, **vars(self)}


def terms_of(path: Path) -> Terms | None:
    """None for a notebook that is not from a handout, or that cannot be read."""
    try:
        return terms_in(path.read_bytes())
    except OSError:
        return None


def terms_in(notebook: bytes) -> Terms | None:
    """The same, from a file's content. Only a later format raises."""
    try:
        stored = json.loads(notebook)["metadata"][KEY][FIELD]
        if stored["format"] > FORMAT:
            raise UnreadableNotebook(f"The notebook is from a handout. {LATER}")
        return Terms(
            homework=str(stored["homework"]),
            lesson=str(stored["lesson"]),
            edition=str(stored["edition"]),
            points={name: float(points) for name, points in stored["points"].items()},
            skipped=list(stored["skipped"]),
            files=dict(stored["files"]),
            cells=[dict(cell) for cell in stored["cells"]],
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _checks(test: Cell, exercise: str, part: str) -> bool:
    is_named_so = test.grade_id == f"{exercise}-{part}"
    return is_named_so or checked_by(test) in ((exercise, part), (exercise, None))
