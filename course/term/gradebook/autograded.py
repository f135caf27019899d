"""The notebook that formgrader shows: the released lesson, with a student's work and the verdicts.

It starts from the release, so its metadata is sound and it holds no solution and no hidden test.
"""

from collections import defaultdict
from typing import Any

from autograder.grading.papers import Paper
from autograder.grading.results import Mark
from autograder.notebooks import Cell, Notebook
from autograder.notebooks.damage import copies
from decoder_course.harmless import as_text

Json = dict[str, Any]


def autograded_notebook(release: Json, paper: Paper, lesson: Notebook) -> Json:
    """The document to save in autograded/."""
    result = paper.result
    marks = {mark.grade_id: mark for mark in result.marks}
    work = {question.grade_id: question.text for question in result.written if question.text}
    shown = set()
    for original in lesson.with_role("answer"):
        answer, own = paper.answers[original.grade_id], copies(original, paper.notebook)
        if number := answer.cell or (own[-1].number if own else 0):
            work[original.grade_id] = paper.notebook.cells[number - 1].source
            shown.add(number)
    added = _added_cells(release, paper, shown)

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
        cells += [cell, *added[place]]
    if release["nbformat_minor"] < 5:  # the first with cell ids
        cells = [{key: value for key, value in cell.items() if key != "id"} for cell in cells]
    return release | {"cells": cells}


def _added_cells(release: Json, paper: Paper, shown: set[int]) -> dict[int | None, list[Json]]:
    """The student's own cells, by the place in the release of the last known cell above each."""
    by_text = {"".join(cell["source"]).strip(): i for i, cell in enumerate(release["cells"])}
    by_id = {_grade_id(cell): i for i, cell in enumerate(release["cells"]) if _grade_id(cell)}
    answers = {question.text for question in paper.result.written}
    added = defaultdict(list)
    above = None
    for cell in paper.notebook.cells:
        text = cell.source.strip()
        above = by_id.get(cell.grade_id, by_text.get(text, above))
        if text and text not in by_text and text not in answers and cell.number not in shown:
            added[above].append(_new_cell(cell))
    return added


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
