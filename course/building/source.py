"""Read a source in jupytext's percent format, and expand its short cell headers."""

import re
from collections import Counter
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode

from autograder.notebooks.format import FORMAT, KEY, digest
from course.building import BuildError
from course.building.exercises import place_exercises
from course.building.images import embed_images
from course.building.links import add_links
from course.building.practice import add_practice
from course.lecturing.deck import dressed

KERNEL = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
# Without `comment_magics`, jupytext would turn a comment such as `# why?` into code.
PERCENT = {"extension": ".py", "format_name": "percent", "comment_magics": False}
JUPYTEXT_LAYOUT = ["cell_marker", "lines_to_next_cell", "title"]
FOR_THE_SYLLABUS = {"builds", "minutes"}
FIRST_LINE = (
    "import decoder_course.packages  # so that no file of yours hides one of the course's packages"
)

# A role's kind of cell, and which of nbgrader's flags it sets.
ROLES = {
    "text": ("markdown", set()),
    "demo": ("code", set()),
    "setup": ("code", {"locked"}),
    "answer": ("code", {"solution"}),
    "test": ("code", {"grade", "locked"}),
    "written": ("markdown", {"grade", "solution"}),
}


def read_lecture(path: Path) -> NotebookNode:
    """A lecture's notebook, with answers and notes folded away. Its headers become metadata."""
    notebook = _read(path)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = dressed(cell)
    _give_ids(notebook)
    return notebook


def read_lesson(path: Path) -> NotebookNode:
    """A lesson's notebook with its answers, and with nbgrader's metadata on each marked cell."""
    notebook = _read(path)
    notebook.metadata[KEY] = {"format": FORMAT, "lesson": path.stem}
    notebook.cells = list(place_exercises(notebook.cells))
    add_practice(notebook, path.stem)
    add_links(notebook, path)
    for cell in notebook.cells:
        _expand_header(cell)
        if cell.metadata[KEY]["role"] == "setup" and "pieces = begin(" in cell.source:
            cell.source = f"{FIRST_LINE}\n\n{cell.source.removeprefix(FIRST_LINE).lstrip()}"
    _give_ids(notebook)
    return notebook


def read_source(path: Path) -> NotebookNode:
    """The cells as they are typed, each with its header as its metadata."""
    return jupytext.reads(path.read_text(encoding="utf-8"), fmt=dict(PERCENT))


def _read(path: Path) -> NotebookNode:
    notebook = read_source(path)
    notebook.metadata.pop("jupytext", None)
    notebook.metadata.update(nbformat.from_dict(KERNEL))
    notebook.nbformat_minor = 5  # the first with cell ids
    for cell in notebook.cells:
        for key in JUPYTEXT_LAYOUT:
            cell.metadata.pop(key, None)
        cell.source = cell.source.strip("\n")
        if cell.cell_type == "markdown":
            cell.source = embed_images(cell.source)
    return notebook


def _expand_header(cell: NotebookNode) -> None:
    header = cell.metadata
    where = f"the cell that starts {cell.source[:40]!r}"
    role = header.pop("role", _plain_role(cell))
    if role not in ROLES:
        raise BuildError(f"{where} has the role {role!r}; the roles are {', '.join(ROLES)}")
    cell_type, flags = ROLES[role]
    if cell.cell_type != cell_type:
        raise BuildError(f"{where} has the role {role!r}, so it must be a {cell_type} cell")
    if flags:
        grade_id = header.pop("id", "setup" if role == "setup" else "")
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", str(grade_id)):
            raise BuildError(f'{where} needs id="...", of letters, digits, _ and -')
        marks = {flag: flag in flags for flag in ("grade", "locked", "solution", "task")}
        header["nbgrader"] = {**marks, "grade_id": grade_id, "schema_version": 3}
        if "grade" in flags:
            header["nbgrader"]["points"] = header.pop("points", 1 if role == "test" else 0)
    for key in FOR_THE_SYLLABUS:
        header.pop(key, None)
    if unknown := set(header) - {"nbgrader", "tags", "jupyter"}:
        raise BuildError(f"{where} has {', '.join(sorted(unknown))} in its header, to no effect")
    header[KEY] = {"role": role}


def _plain_role(cell: NotebookNode) -> str:
    return "demo" if cell.cell_type == "code" else "text"


def _give_ids(notebook: NotebookNode) -> None:
    """A marked cell's id is its grade_id. Any other's depends on its own source alone."""
    seen: Counter[str] = Counter()
    for cell in notebook.cells:
        grade_id = cell.metadata.get("nbgrader", {}).get("grade_id")
        name = grade_id or f"{_plain_role(cell)}-{digest(cell.source)}"
        seen[name] += 1
        if grade_id and seen[name] > 1:
            raise BuildError(f"two cells have the id {grade_id!r}")
        cell.id = name if seen[name] == 1 else f"{name}-{seen[name]}"
