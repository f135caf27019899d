"""Compare a student's notebook with the course's, and say what was repaired."""

import re
from collections.abc import Iterator

from autograder.notebooks.reading import Cell, Notebook
from autograder.notebooks.released import released_role

HIDDEN_TESTS = re.compile(r"(?ms)^[^\n]*BEGIN HIDDEN TESTS.*?END HIDDEN TESTS[^\n]*\n?")
KINDS = {"setup": "set-up", "test": "test", "answer": "answer", "written": "written answer"}


def copies(original: Cell, notebook: Notebook) -> list[Cell]:
    """The student's copies of one of the lesson's cells: by their ids, or else by their text."""
    name = original.grade_id or original.id
    by_id = [cell for cell in notebook.cells if name and name in (cell.grade_id, cell.id)]
    if by_id or original.role == "written":  # every unanswered written cell has the same text
        return by_id
    same = [cell for cell in notebook.cells if not _is_edited(cell, original)]
    if not same and original.grade_id == "setup":  # an earlier release's had other imports
        return [cell for cell in notebook.cells if released_role(cell) == "setup"][:1]
    return same


def _is_edited(cell: Cell, original: Cell) -> bool:
    released = HIDDEN_TESTS.sub("", original.source) if original.role == "test" else original.source
    return cell.source.strip() not in (original.source.strip(), released.strip())


def repairs(notebook: Notebook, lesson: Notebook) -> Iterator[str]:
    """A note for each kind of damage to the lesson's own cells."""
    marked = [cell for cell in lesson.cells if cell.grade_id and cell.role in KINDS]
    is_same_version = notebook.version in ("", lesson.version)
    grade_ids = {cell.grade_id for cell in notebook.cells}
    found = {cell.grade_id: copies(cell, notebook) for cell in marked}
    if any(found[name] and name not in grade_ids for name in found):
        yield "Cells have lost their metadata, so they were recognised by what they hold."
    for original in marked:
        cells = found[original.grade_id]
        what = f"The {KINDS[original.role]} cell {original.grade_id}"
        if len(cells) > 1:
            yield f"{what} is there {len(cells)} times. It was read as the notebook would run."
        if original.role == "answer" and any(cell.kind != "code" for cell in cells):
            yield f"{what} is no longer a code cell. It was read as code."
        if original.role in ("setup", "test"):
            if not cells:
                yield f"{what} is missing. The course's own was used."
            elif is_same_version and any(
                _is_edited(c, original) for c in cells if not released_role(c)
            ):
                yield f"{what} was edited. The course's own was used."

    if notebook.version == lesson.version:
        texts = {cell.source.strip() for cell in notebook.cells}
        if lost := sum(cell.source.strip() not in texts for cell in lesson.with_role("text")):
            yield f"{lost} of the lesson's text cells were edited or deleted, which costs nothing."
    places = [cells[0].number for cells in found.values() if len(cells) == 1]
    if places != sorted(places) and is_same_version:
        yield "Cells were reordered. Those that ran too early were run again."
