"""Reading one notebook, and replaying it. `grade`, `check`, `begin` and `export` all use this.

    notebook = read_notebook(path)             # or raises UnreadableNotebook, with the cause
    lesson = recognise(notebook, lessons)      # the course's own notebook for that lesson
    submission = extract(notebook, lesson)     # written answers, notes and flags; runs nothing
    outcome = replayer.replay(plan_for(notebook, lesson), files)   # a verdict for each test cell

In this process:  reading, extraction, damage, plan, replay, supervision, job, verdicts
In the sandbox:   worker, shell, execution, repairs, judging, tampering, carrying, tracing, guard
In both:          asking, for the quiz
"""

from autograder.notebooks.extraction import Submission, extract, recognise
from autograder.notebooks.reading import (
    Cell,
    Notebook,
    UnreadableNotebook,
    parse_notebook,
    read_notebook,
)

__all__ = [
    "Cell",
    "Notebook",
    "Submission",
    "UnreadableNotebook",
    "extract",
    "parse_notebook",
    "read_notebook",
    "recognise",
]
