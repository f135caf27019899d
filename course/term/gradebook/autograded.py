"""The notebook that formgrader shows: the released lesson, with a student's work and the verdicts.

It starts from the release, so its metadata is sound and it holds no solution and no hidden test.
"""

import base64
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from autograder.grading.papers import shown_answers
from autograder.grading.results import Mark, Result, Written
from autograder.notebooks import Cell, Notebook
from autograder.notebooks.extraction import UNANSWERED
from decoder_course.harmless import as_text

Json = dict[str, Any]


def autograded_notebook(
    release: Json, result: Result, notebook: Notebook, lesson: Notebook, files: Mapping[str, bytes]
) -> Json:
    """The document to save in autograded/. `files` are those that written answers name."""
    marks = {mark.grade_id: mark for mark in result.marks}
    tasks = {cell.grade_id for cell in lesson.cells if cell.is_task}
    written = {q.grade_id: q for q in result.written if q.grade_id not in tasks}
    work = {name: question.text or UNANSWERED for name, question in written.items()}
    shown = shown_answers(notebook, lesson)
    work |= {name: notebook.cells[n - 1].source if n else "" for name, n in shown.items()}
    added = _added_cells(release, result, notebook, set(shown.values()))

    remarks = "\n".join(["The grader's notes:", *result.flags, *result.notes])
    cells = [_new_cell(Cell(0, "raw", remarks))] if result.flags or result.notes else []
    cells += added[None]
    for place, cell in enumerate(release["cells"]):
        name = _grade_id(cell)
        if name in work:
            is_code = cell["cell_type"] == "code"
            cell = cell | {"source": work[name] if is_code else as_text(work[name])}
        elif name in marks and cell["cell_type"] == "code":
            cell = cell | {"outputs": _outputs(marks[name])}
        pictures = _pictures(written[name], files) if name in written else []
        cells += [cell, *pictures, *added[place]]
    if release["nbformat_minor"] < 5:  # the first with cell ids
        cells = [{key: value for key, value in cell.items() if key != "id"} for cell in cells]
    return release | {"cells": cells}


def _added_cells(
    release: Json, result: Result, notebook: Notebook, shown: set[int]
) -> dict[int | None, list[Json]]:
    """The student's own cells, by the place in the release of the last known cell above each."""
    by_text = {"".join(cell["source"]).strip(): i for i, cell in enumerate(release["cells"])}
    by_id = {_grade_id(cell): i for i, cell in enumerate(release["cells"]) if _grade_id(cell)}
    answers = {question.text for question in result.written}
    added = defaultdict(list)
    above = None
    for cell in notebook.cells:
        text = cell.source.strip()
        above = by_id.get(cell.grade_id, by_text.get(text, above))
        if text and text not in by_text and text not in answers and cell.number not in shown:
            added[above].append(_new_cell(cell))
    return added


def _pictures(question: Written, files: Mapping[str, bytes]) -> Iterator[Json]:
    """Each as a cell's output, which is the one place where formgrader shows a student's."""
    for name in question.enclosures:
        if kind := {"png": "png", "jpg": "jpeg", "jpeg": "jpeg"}.get(name.rpartition(".")[2]):
            data = {f"image/{kind}": base64.b64encode(files[name]).decode()}
            output = {"output_type": "display_data", "data": data, "metadata": {}}
            cell = _new_cell(Cell(0, "code", f"# {name}"))
            yield cell | {"id": f"{name[:12]}-{question.grade_id}"[:64], "outputs": [output]}


def _grade_id(cell: Json) -> str:
    return cell["metadata"].get("nbgrader", {}).get("grade_id", "")


def _new_cell(cell: Cell) -> Json:
    new = {"id": f"added-{cell.number}", "metadata": {}, "source": cell.source}
    if cell.kind == "code":
        return new | {"cell_type": "code", "execution_count": None, "outputs": []}
    text = cell.source.replace("\n", "\n\n") if cell.kind == "raw" else cell.source
    return new | {"cell_type": "markdown", "source": as_text(text)}


def _outputs(mark: Mark) -> list[Json]:
    if mark.passed:
        return [{"output_type": "stream", "name": "stdout", "text": f"{mark.grade_id}: passed\n"}]
    failure = {"ename": "CheckFailed", "evalue": mark.grade_id, "traceback": [mark.message]}
    return [{"output_type": "error", **failure}]
