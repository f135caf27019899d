"""Grading: one notebook, or a whole class."""

from pathlib import Path

from autograder.grading.results import (
    GRADED,
    NOT_GRADED,
    GradingError,
    Mark,
    Result,
    Written,
    read_results,
)

__all__ = [
    "GRADED",
    "NOT_GRADED",
    "GradingError",
    "Mark",
    "Result",
    "Written",
    "grade_notebook",
    "read_results",
]


def grade_notebook(submission: Path, source: Path, *, course: Path | None = None) -> Result:
    """Grade one student's notebook against a lesson's `source` notebook.

    `submission` is a file, or a folder of one student's files, of which the usual rule picks one.
    `course` is a course root whose `private/` checks apply. A bad file gives a result with a cause.
    """
    raise NotImplementedError
