"""Students' notebooks for tests, made from the course's own."""

import os
import subprocess
import sys
from pathlib import Path

import nbformat

from course import material

ROOT = Path(__file__).parents[2]


def untouched(lesson):
    return nbformat.read(material.lesson_path(lesson), as_version=4)


def solved(lesson, **answers):
    """The student's notebook with the solution's code in every answer cell, or else `answers`."""
    notebook = untouched(lesson)
    for original in nbformat.read(material.solution_path(lesson), as_version=4).cells:
        if original.metadata.decoder_course.role == "answer":
            cell(notebook, original.id).source = answers.get(original.id, original.source)
    return notebook


def cell(notebook, cell_id):
    return next(cell for cell in notebook.cells if cell.id == cell_id)


def insert(notebook, source, *, before=None, after=None):
    """Add a code cell beside the cell with some id, or at the end."""
    place = len(notebook.cells)
    if before or after:
        place = notebook.cells.index(cell(notebook, before or after)) + bool(after)
    notebook.cells.insert(place, nbformat.v4.new_code_cell(source))
    return notebook


def save(notebook, folder):
    """Save a notebook where `start` puts it in a student's folder."""
    lesson = notebook.metadata.decoder_course.lesson
    path = folder / lesson / f"{lesson}.ipynb"
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, path)
    return path


def nbgrader(root, *arguments, env=None):
    """Run stock nbgrader in a course root."""
    done = subprocess.run(
        [sys.executable, "-m", "nbgrader", *arguments],
        cwd=root,
        env={**os.environ, "PYTHONPATH": str(ROOT), **(env or {})},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert done.returncode == 0, done.stderr
    return done


def marks(root, lesson, student):
    """What the gradebook holds for each test cell of a submission."""
    from nbgrader.api import Gradebook

    with Gradebook(f"sqlite:///{root / 'gradebook.db'}", "decoder-course") as gradebook:
        grades = gradebook.find_submission_notebook(lesson, lesson, student).grades
        return {grade.name: grade.score for grade in grades if grade.cell.cell_type == "code"}


def points(lesson):
    """What each test cell of a lesson is worth."""
    tests = [c for c in untouched(lesson).cells if c.metadata.decoder_course.role == "test"]
    return {cell.id: cell.metadata.nbgrader.points for cell in tests}
