"""Move a student's work into a new version of a lesson."""

import itertools
import json
import re
import shutil
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import nbformat
from nbgrader.utils import compute_checksum

from autograder.notebooks import Cell, Notebook, extract, parse_notebook, read_notebook
from autograder.notebooks.damage import copies
from autograder.notebooks.extraction import UNANSWERED
from autograder.notebooks.format import BUILT_ID, KEY
from autograder.notebooks.released import is_the_courses, own_lines, released_role
from course import material
from course.handouts.notices import has_notices, is_a_notice
from course.handouts.terms import terms_of
from course.placing import likeness, lost_set_up, places
from decoder_course.files import write_whole

LESSONS_METADATA = (KEY, "nbgrader", "deletable", "editable")


def is_outdated(path: Path, lesson: str) -> bool:
    """Whether a notebook was made from another version of a lesson than the installed one.

    One from a handout never is: its text, exercises and points are the instructor's to change.
    """
    own, new = read_notebook(path), read_notebook(material.lesson_path(lesson))
    if has_notices(own) or terms_of(path):
        return False
    if own.version:
        return own.version != new.version
    return not all(copies(cell, own) for cell in new.cells if cell.role in ("text", "demo", "test"))


def update(path: Path, lesson: str, handed_out: bytes | None = None) -> Path:
    """Give a notebook the lesson's new text, or a handout's. Return where the old file is kept."""
    merged = _merge(path, handed_out or material.lesson_path(lesson).read_bytes())
    names = (path.parent / "before-update" / f"{lesson}-{n}.ipynb" for n in itertools.count(1))
    kept = next(name for name in names if not name.exists())
    write_whole(kept, path.read_bytes(), replace=False)
    shutil.copystat(path, kept)
    write_whole(path, nbformat.writes(merged) + "\n")
    return kept


def reworded_questions(old_path: Path, new_path: Path) -> list[str]:
    """The written answers, by id, whose question an update has changed by more than a few words."""
    old, new = read_notebook(old_path), read_notebook(new_path)
    asked = {cell.grade_id: _question(cell, old) for cell in old.with_role("written")}
    return [
        cell.grade_id
        for cell in new.with_role("written")
        if cell.source.strip() != UNANSWERED and cell.grade_id in asked
        if likeness(asked[cell.grade_id], _question(cell, new)) < 0.8
    ]


def _question(written: Cell, notebook: Notebook) -> Cell:
    above = reversed(notebook.cells[: written.number - 1])
    return next((cell for cell in above if cell.role == "text"), written)


def _merge(old_path: Path, lesson: bytes) -> nbformat.NotebookNode:
    """The new lesson, with answers in their cells, and added cells below those they followed."""
    old, new = read_notebook(old_path), parse_notebook(lesson)
    saved = json.loads(old_path.read_bytes())["cells"]
    merged = nbformat.reads(lesson.decode(), as_version=4)
    work = extract(old, new)
    homes = _homes(old, new, {name: answer.cell for name, answer in work.answers.items()})

    added: dict[int, list[nbformat.NotebookNode]] = defaultdict(list)
    own_code = []
    for cell, stored, above in zip(old.cells, saved, places(old, new, homes), strict=True):
        home, own = homes.get(cell.number), _own_cell(cell, stored)
        is_same = home and home.source.strip() == cell.source.strip()
        if home and home.role == "test" and is_same and own.cell_type == "code":
            merged.cells[home.number - 1].outputs = own.outputs  # the start page reads these
        if is_same or _is_untouched(cell, stored):
            continue
        own_code += [cell.source] if cell.kind == "code" else []
        if home and home.role in ("answer", "written"):
            target = merged.cells[home.number - 1]
            target.source = work.written.get(home.grade_id) or cell.source
            if own.cell_type == target.cell_type:
                target.update({key: own[key] for key in ("attachments", "outputs") if key in own})
            continue
        if cell.kind == "markdown" and BUILT_ID.fullmatch(cell.id):
            own.source = re.sub(r"\n{3,}", "\n\n", "\n".join(own_lines(cell))).strip()
        if own.source.strip():
            added[above].append(own)
    if lines := lost_set_up(old, new, "\n".join(own_code)):
        added[new.with_role("setup")[0].number].insert(0, nbformat.v4.new_code_cell(lines))

    below = ([cell, *added[number]] for number, cell in enumerate(merged.cells, 1))
    merged.cells = [*added[0], *itertools.chain(*below)]
    return merged


def _homes(old: Notebook, new: Notebook, defined_in: dict[str, int]) -> dict[int, Cell]:
    """The cell of the new lesson that each old one became, by the old one's number."""
    homes: dict[int, Cell] = {}
    for cell in new.cells:
        numbers = [copy.number for copy in copies(cell, old)]
        if cell.role == "answer":  # where the metadata is lost, the cell that defines the name
            numbers = numbers or [defined_in[cell.grade_id]]
        free = [number for number in numbers if number and number not in homes]
        homes |= dict.fromkeys(free if cell.role == "written" else free[:1], cell)
    for question, cell in itertools.pairwise(new.cells):
        if cell.role == "written" and cell not in homes.values():
            homes |= {reply.number: cell for reply in _reply(question, old, homes)}
    return homes


def _reply(question: Cell, old: Notebook, homes: dict[int, Cell]) -> list[Cell]:
    """The student's text below a question, if any. The question may have been reworded since."""
    earlier = [number for number, home in homes.items() if home.number <= question.number]
    start = max(earlier, key=lambda number: homes[number].number, default=0)
    gap = list(itertools.takewhile(lambda cell: cell.number not in homes, old.cells[start:]))
    if homes.get(start) == question:
        gap.insert(0, old.cells[start - 1])
    fit = {
        cell: likeness(asked, question)
        for asked, cell in itertools.pairwise(gap)
        if cell.kind != "code" and not cell.grade_id and not BUILT_ID.fullmatch(cell.id)
        if not is_the_courses(cell)
    }
    return sorted(fit, key=lambda cell: -fit[cell])[:1]


def _is_untouched(cell: Cell, stored: dict[str, Any]) -> bool:
    """Whether a cell is surely as the old lesson had it: its checksum or its id remembers that."""
    if is_a_notice(cell) or released_role(cell):
        return True
    with suppress(AttributeError, KeyError, TypeError, ValueError):  # its metadata is lost
        node = nbformat.from_dict({**stored, "cell_type": cell.kind, "source": cell.source})
        return node.metadata.nbgrader.checksum == compute_checksum(node)
    return is_the_courses(cell)


def _own_cell(cell: Cell, stored: dict[str, Any]) -> nbformat.NotebookNode:
    """A cell with its outputs, pictures and tags, and without what marked it as the lesson's."""
    makers = {"code": nbformat.v4.new_code_cell, "markdown": nbformat.v4.new_markdown_cell}
    make = makers.get(cell.kind, nbformat.v4.new_raw_cell)
    extras = {key: stored[key] for key in ("attachments", "outputs", "metadata") if key in stored}
    try:
        own = make(cell.source, **nbformat.from_dict(extras))
    except nbformat.ValidationError:
        return make(cell.source)
    for key in LESSONS_METADATA:
        own.metadata.pop(key, None)
    return own
