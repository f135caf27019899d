"""Move a student's work into a new version of a lesson."""

import itertools
import json
import re
import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any

import nbformat
from nbgrader.utils import compute_checksum

from autograder.notebooks import Cell, Notebook, extract, read_notebook
from autograder.notebooks.damage import copies
from autograder.notebooks.format import digest
from course import material

BUILT_ID = re.compile(r"(?:text|demo)-(?P<digest>[0-9a-f]{10})(?:-\d+)?")


def is_outdated(path: Path, lesson: str) -> bool:
    """Whether a notebook was made from another version of a lesson than the installed one."""
    return read_notebook(path).version not in (
        "",
        read_notebook(material.lesson_path(lesson)).version,
    )


def update(path: Path, lesson: str) -> Path:
    """Give a notebook the lesson's new text, and return where the old file is kept."""
    merged = _merge(path, material.lesson_path(lesson))
    names = (path.parent / "before-update" / f"{lesson}-{n}.ipynb" for n in itertools.count(1))
    kept = next(name for name in names if not name.exists())
    kept.parent.mkdir(exist_ok=True)
    shutil.copy2(path, kept)
    draft = path.with_suffix(".updating")
    draft.write_text(nbformat.writes(merged) + "\n", encoding="utf-8")
    draft.replace(path)  # in one step, so that the notebook is never half written
    return kept


def _merge(old_path: Path, new_path: Path) -> nbformat.NotebookNode:
    """The new lesson, with answers in their cells, and added cells below those they followed."""
    old, new = read_notebook(old_path), read_notebook(new_path)
    saved = json.loads(old_path.read_bytes())["cells"]
    merged = nbformat.read(new_path, as_version=4)
    homes = _homes(old, new)
    has_ids = any(BUILT_ID.fullmatch(cell.id) for cell in old.cells)

    added = defaultdict(list)
    above = 0
    for cell, stored in zip(old.cells, saved, strict=True):
        home = homes.get(cell.number)
        above = home.number if home else above
        if _is_untouched(cell, stored, has_ids) or (home and home.source == cell.source):
            continue
        if home and home.role in ("answer", "written"):
            target = merged.cells[home.number - 1]
            target.source = cell.source
        elif cell.source.strip():
            target = _plain_cell(cell)
            added[above].append(target)
        else:
            continue
        if target.cell_type == "markdown" and stored.get("attachments"):  # pasted pictures
            target["attachments"] = stored["attachments"]

    below = ([cell, *added[number]] for number, cell in enumerate(merged.cells, 1))
    merged.cells = [*added[0], *itertools.chain(*below)]
    return merged


def _homes(old: Notebook, new: Notebook) -> dict[int, Cell]:
    """The cell of the new lesson that each old one became, by the old one's number."""
    answers = extract(old, new).answers
    homes: dict[int, Cell] = {}
    for cell in new.cells:
        numbers = [copy.number for copy in copies(cell, old)]
        if cell.role == "answer":  # where the metadata is lost, the cell that defines the name
            numbers = numbers or [answers[cell.grade_id].cell]
        if free := [number for number in numbers if number not in homes]:
            homes[free[0]] = cell
    return homes


def _is_untouched(cell: Cell, stored: dict[str, Any], has_ids: bool) -> bool:
    """Whether a cell is still as the old lesson had it. Its checksum or its id remembers that."""
    if cell.grade_id:
        node = nbformat.from_dict({**stored, "cell_type": cell.kind, "source": cell.source})
        return node.metadata.nbgrader.get("checksum") == compute_checksum(node)
    if built := BUILT_ID.fullmatch(cell.id):
        return built["digest"] == digest(cell.source)
    return bool(cell.role) and not has_ids  # an editor replaced every id


def _plain_cell(cell: Cell) -> nbformat.NotebookNode:
    makers = {"code": nbformat.v4.new_code_cell, "markdown": nbformat.v4.new_markdown_cell}
    return makers.get(cell.kind, nbformat.v4.new_raw_cell)(cell.source)
