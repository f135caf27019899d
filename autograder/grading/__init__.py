"""Grading: one notebook, or a whole class. docs/grading.md is the reference.

uploads, intake      whose files are whose
scheme, papers       what is tested, and which of a student's notebooks is read
companions           the other files that it runs among
marking              it is replayed (autograder.notebooks), and verdicts become marks
store, gradebook     results are kept, in the output folder and in nbgrader's course root
summary, pages       grades.csv, the feedback pages and the class report
batch                all of the above, in order
"""

from autograder.grading.batch import Progress, grade_class, grade_notebook
from autograder.grading.results import (
    GRADED,
    NOT_GRADED,
    GradingError,
    Mark,
    Result,
    Written,
    read_results,
)
from autograder.notebooks.settings import Limits

__all__ = [
    "GRADED",
    "NOT_GRADED",
    "GradingError",
    "Limits",
    "Mark",
    "Progress",
    "Result",
    "Written",
    "grade_class",
    "grade_notebook",
    "read_results",
]
