"""Grade a handed-out notebook as `grade` would, on a computer that has no course root.

The instructor's source notebook is rebuilt: their cells and points, with the course's own answers.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from autograder.catalogue import exercises
from autograder.grading import Result
from autograder.grading.marking import grade_notebook
from autograder.grading.uploads import in_folder
from autograder.notebooks import Cell, Notebook, read_notebook
from autograder.notebooks.format import FORMAT, KEY, is_as_built
from autograder.notebooks.plan import checked_by
from course import material
from course.handouts.terms import Terms
from decoder_course.files import write_whole


def grade_by_terms(path: Path, notebook: Notebook, terms: Terms) -> Result:
    """Tests that only the instructor can check have no mark, but count towards the maximum."""
    cells = list(_source_cells(notebook, terms))
    if not any(cell["id"] in terms.points for cell in cells):
        return Result(path.stem, terms.lesson, sum(terms.points.values()))
    about = {"format": FORMAT, "lesson": notebook.lesson, "version": notebook.version}
    with tempfile.TemporaryDirectory() as root:
        source = Path(root, "source", f"{Path(terms.lesson).name}.ipynb")
        for file in in_folder(path.resolve().parent) if terms.files else ():
            if (name := "/".join(file.path)) in terms.files:  # a set-up cell may need it
                write_whole(source.parent / name, file.read())
        write_whole(source, json.dumps({"cells": cells, "metadata": {KEY: about}}))
        result = grade_notebook(path, source, course=Path(root))
    result.max_score = sum(terms.points.values())
    return result


def _source_cells(notebook: Notebook, terms: Terms) -> Iterator[dict[str, Any]]:
    is_ours = terms.lesson in material.lesson_names()
    ours = read_notebook(material.solution_path(terms.lesson)).cells if is_ours else ()
    solved = {cell.grade_id: cell.source for cell in ours if cell.role in ("answer", "written")}
    texts = {c.id: c.source for c in (*ours, *notebook.cells) if is_as_built(c.id, c.source)}
    outline = terms.outline
    answers = [cell.grade_id for cell in outline.with_role("answer") if cell.grade_id in solved]
    for cell, stored in zip(outline.cells, terms.cells, strict=True):
        is_the_instructors = {
            "answer": cell.grade_id not in answers,
            "test": not _can_run(cell, answers),
        }
        if not is_the_instructors.get(cell.role):
            source = solved.get(cell.grade_id) or cell.source or texts.get(cell.id, cell.id)
            yield stored | {"id": cell.grade_id or cell.id, "source": source}


def _can_run(test: Cell, answers: list[str]) -> bool:
    name, part = checked_by(test)
    return name in answers and part in (None, *exercises()[name].parts)
