"""Compare a student's notebook with the course's, and say what was repaired or looks wrong."""

import re
from collections.abc import Iterator

from autograder.notebooks.reading import Cell, Notebook
from autograder.notebooks.statements import Statement

PATCH = (  # NAMES stands for the names that the checker goes by in a notebook
    r"""(?<![\w.])(NAMES)(\.\w+)+\s*=(?!=)"""
    r"""|\b(setattr|patch|patch\.object)\(\s*["']?(NAMES)\b"""
    r"""|\b(modules|globals\(\))\[["'](NAMES)\b"""
)
KINDS = {"setup": "set-up", "test": "test", "answer": "answer", "written": "written answer"}


def copies(original: Cell, notebook: Notebook) -> list[Cell]:
    """The student's copies of one of the lesson's cells: by their ids, or else by their text."""
    name = original.grade_id or original.id
    by_id = [cell for cell in notebook.cells if name and name in (cell.grade_id, cell.id)]
    if by_id or original.role == "written":  # every unanswered written cell has the same text
        return by_id
    return [cell for cell in notebook.cells if cell.source.strip() == original.source.strip()]


def repairs(notebook: Notebook, lesson: Notebook) -> Iterator[str]:
    """A note for each kind of damage to the lesson's own cells."""
    marked = [cell for cell in lesson.cells if cell.grade_id and cell.role in KINDS]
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
            elif any(cell.source.strip() != original.source.strip() for cell in cells):
                yield f"{what} was edited. The course's own was used."

    if notebook.version == lesson.version:
        texts = {cell.source.strip() for cell in notebook.cells}
        if lost := sum(cell.source.strip() not in texts for cell in lesson.with_role("text")):
            yield f"{lost} of the lesson's text cells were edited or deleted, which costs nothing."
    places = [cells[0].number for cells in found.values() if len(cells) == 1]
    if places != sorted(places):
        yield "Cells were reordered. Each answer got the code that it needs, wherever that is."


def warnings_about(statements: list[Statement]) -> Iterator[str]:
    """A note for each cell whose code was left out, wholly or in part."""
    for statement in statements:
        if statement.error:
            yield f"{statement.error.rstrip('.')}. That cell was skipped."
    skipped = {s.cell.number for s in statements if _was_magic(s)}
    if skipped:
        numbers = ", ".join(map(str, sorted(skipped)))
        yield f"Magics and shell commands were not run (cell {numbers})."


def _was_magic(statement: Statement) -> bool:
    if statement.source != "pass":
        return False
    return bool(re.search(r"(?m)^[ \t]*[%!]", statement.cell.source))


def flags(notebook: Notebook, lesson: Notebook, statements: list[Statement]) -> Iterator[str]:
    """What a person should look at."""
    if notebook.version and notebook.version != lesson.version:
        yield "The notebook is from another version of the lesson. It was graded by this one."
    imported = (s.binds for s in statements if s.is_import and "autograder" in s.source)
    names = "|".join(map(re.escape, {"autograder", "check"}.union(*imported)))
    patch = re.compile(PATCH.replace("NAMES", names))
    touching = (s for s in statements if _replaces_check(s) or patch.search(s.source))
    for number in sorted({statement.cell.number for statement in touching}):
        yield f"Cell {number} redefines or patches the checker. The course's own checker was used."


def _replaces_check(statement: Statement) -> bool:
    imports_it = re.search(r"\bfrom autograder\b", statement.source)
    return "check" in statement.binds and not imports_it
