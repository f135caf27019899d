"""The one way to read a student's notebook: later lessons, `check`, `grade` and `export` use it.

    notebook = read_notebook(path)                 # or raises UnreadableNotebook, with the cause
    lesson = recognise(notebook, lessons)          # the course's own notebook for that lesson
    submission = extract(notebook, lesson)         # answers, notes and flags; runs nothing
    candidate = load(submission.answers[name], pieces)   # runs one answer, or raises AnswerError

Only `load` runs the student's code. It sets no limits, so call it in a process that can be lost.
`autograder.notebooks.pieces.earlier_pieces` makes its `pieces`.
"""

from autograder.notebooks.extraction import Answer, Submission, extract, recognise
from autograder.notebooks.reading import (
    Cell,
    Notebook,
    UnreadableNotebook,
    parse_notebook,
    read_notebook,
)
from autograder.notebooks.running import AnswerError, load

__all__ = [
    "Answer",
    "AnswerError",
    "Cell",
    "Notebook",
    "Submission",
    "UnreadableNotebook",
    "extract",
    "load",
    "parse_notebook",
    "read_notebook",
    "recognise",
]
