"""The practice for the quiz, which ends each lesson."""

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from autograder.exercises import LESSONS

INTRODUCTION = """\
## Practice with a pencil

Can you follow this lesson's code without running it? The cell below asks for a value or a shape, \
with new numbers each time. Some questions are on your own code, and some on code with a \
mistake in it. They earn no points. If your course has a paper quiz, its questions are like \
these."""


def add_practice(notebook: NotebookNode, lesson: str) -> None:
    """Only to the course's own lessons, of which each is tested to give questions."""
    if lesson in LESSONS and LESSONS[lesson].exercises:
        call = f'from autograder import practise\n\npractise("{lesson}")'
        notebook.cells += [new_markdown_cell(INTRODUCTION), new_code_cell(call)]
