"""The automatic result for one student's files. course.term knows whose they are.

uploads, companions  the files in a folder or an archive, and those that a notebook runs among
scheme               what a lesson tests and asks, and for how many points
papers, written      which notebook is read, and where its written answers are
marking              it is replayed (autograder.notebooks), and verdicts become marks
results              what is found, and how it is stored

Only `marking` loads torch.
"""

from autograder.errors import GradingError
from autograder.grading.results import GRADED, NOT_GRADED, Mark, Result, Written, read_results

__all__ = ["GRADED", "NOT_GRADED", "GradingError", "Mark", "Result", "Written", "read_results"]
