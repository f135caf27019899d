"""A homework's handout: its lessons as nbgrader releases them, with its points and skips."""

import json
import logging
import sys
import tempfile
import unicodedata
from collections import Counter
from contextlib import suppress
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbgrader.converters import GenerateAssignment
from nbgrader.converters.base import NbGraderException
from nbgrader.coursedir import CourseDirectory
from nbgrader.utils import compute_checksum
from traitlets.config import Config
from traitlets.config.loader import PyFileConfigLoader

from autograder.errors import GradingError
from autograder.grading.scheme import Scheme
from autograder.notebooks import parse_notebook
from autograder.notebooks.format import FORMAT, KEY, digest
from course import material
from course.handouts.archive import Handout, checksum, is_a_handout, packed
from course.handouts.notices import with_notices
from course.handouts.screening import Screen
from course.handouts.terms import FIELD, Terms
from course.term.settings import Homework
from decoder_course.files import write_whole
from decoder_course.nbgrader_repairs import repair_nbgrader

CONFIG = "nbgrader_config.py"
# Other metadata may hold anything, such as an extension's notes on a cell or its earlier text.
NOTEBOOK_METADATA = (KEY, "kernelspec")
CELL_METADATA = (KEY, "nbgrader", "deletable", "editable", "tags", "jupyter")
LONGEST_ID = 64


def make_handout(
    root: Path, homework: Homework, schemes: list[Scheme]
) -> tuple[Handout, dict[Path, str]]:
    """The handout, and each file beside a lesson that was left out of it, with the reason."""
    repair_nbgrader()
    config, screen = _config(root), Screen(schemes)
    lessons, left_out = {}, {}
    for scheme in schemes:
        notebook, files = _release(root, scheme, config)
        released = parse_notebook(nbformat.writes(notebook).encode("utf-8", "replace"))
        if faults := list(screen.faults(scheme.lesson, released)):
            raise GradingError("\n  ".join([f"{scheme.source} cannot be handed out.", *faults]))
        home, given = scheme.source.parent, {}
        others = {path.name for path in home.glob("*.ipynb") if path != scheme.source}
        for name in sorted({*files, *others}):
            if reason := screen.objection(name, home / name, root):
                left_out[home / name] = reason
            else:
                given[unicodedata.normalize("NFC", name)] = files[name]
        text = _for_students(notebook, homework, scheme, given)
        lessons[scheme.name] = given | {scheme.source.name: text.encode("utf-8", "replace")}
    return Handout(homework.name, lessons), left_out


def write_handout(handout: Handout, path: Path, root: Path) -> None:
    """Write the zip, in place of an earlier handout but of no other file."""
    if root / "source" in path.resolve().parents:
        raise GradingError(f"{path} is among the lessons. Name a place outside source/ with --out.")
    if (is_there := path.exists()) and not is_a_handout(path):
        raise GradingError(f"{path} is not a handout, so it was kept. Name a new file with --out.")
    write_whole(path, packed(handout), replace=is_there)


def _config(root: Path) -> Config:
    path = root / CONFIG if (root / CONFIG).exists() else material.ROOT / CONFIG
    try:
        config = PyFileConfigLoader(str(path)).load_config()
    except Exception as error:  # it is the instructor's own code
        raise GradingError(f"Cannot use {path}. {type(error).__name__}: {error}") from error
    config.SaveCells.enabled = False
    return config


def _release(root: Path, scheme: Scheme, config: Config) -> tuple[NotebookNode, dict[str, bytes]]:
    """Run `nbgrader generate_assignment` into a folder of its own, with no gradebook."""
    log, said = logging.Logger("nbgrader", logging.ERROR), BufferingHandler(sys.maxsize)
    log.addHandler(said)
    with tempfile.TemporaryDirectory() as release:
        folders = CourseDirectory(config=config)
        folders.root, folders.source_directory = str(root), "source"
        folders.release_directory = release
        folders.assignment_id = folders.notebook_id = scheme.name
        try:
            GenerateAssignment(folders, config=config, no_database=True, log=log).start()
        except NbGraderException as error:
            cause = _cause([record.getMessage() for record in said.buffer]) or error
            raise GradingError(f"nbgrader refuses {scheme.source}. {cause}") from error
        folder = Path(folders.format_path(release, ".", scheme.name))
        paths = filter(Path.is_file, folder.rglob("*"))
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    return nbformat.reads(files.pop(scheme.source.name).decode(), as_version=4), files


def _cause(logged: list[str]) -> str:
    """What nbgrader said of the cell at fault or, failing that, the end of its traceback."""
    if logged and "Cell contents are" in logged[0]:
        return logged[0]
    lines = next((text for text in logged if text.startswith("Traceback")), "").split("\n")
    frames = [number for number, line in enumerate(lines) if line.startswith('  File "')]
    rest = lines[max(frames, default=0) :]
    with suppress(StopIteration):
        first = next(number for number, line in enumerate(rest) if line[:1].strip())
        return " ".join(" ".join(rest[first:]).split())[:500]
    return ""


def _for_students(
    notebook: NotebookNode, homework: Homework, scheme: Scheme, files: dict[str, bytes]
) -> str:
    """The notebook's text. It keeps the source's version, which is what `grade` expects."""
    points, skipped = homework.points(scheme), homework.skipped(scheme)
    own_cells = notebook.cells
    for cell in own_cells:
        _tidy(cell, points)
    notebook.cells = list(with_notices(own_cells, homework.name, scheme, points, skipped))
    notebook.nbformat_minor = 5  # the first with cell ids
    _give_ids(notebook.cells)
    notebook.metadata = _only(notebook.metadata, NOTEBOOK_METADATA)
    notebook.metadata.language_info = {"name": "python"}
    about = notebook.metadata.setdefault(KEY, NotebookNode(format=FORMAT, lesson=scheme.name))
    about.pop(FIELD, None)

    checksums = {name: checksum(data) for name, data in files.items()}
    edition = digest(json.dumps([notebook, checksums], sort_keys=True))
    outline = [_outline(cell) for cell in own_cells]
    terms = Terms(homework.name, scheme.name, edition, points, skipped, checksums, outline)
    about[FIELD] = terms.stored()
    return nbformat.writes(notebook) + "\n"


def _tidy(cell: NotebookNode, points: dict[str, float]) -> None:
    cell.metadata = _only(cell.metadata, CELL_METADATA)
    if cell.cell_type == "code":
        cell.update(outputs=[], execution_count=None)
    marks = cell.metadata.get("nbgrader", {})
    if marks.get("grade_id") in points:
        marks.points = points[marks.grade_id]
        marks.checksum = compute_checksum(cell)


def _give_ids(cells: list[NotebookNode]) -> None:
    """Ids as the build gives them, so that the instructor's text is not taken for a student's."""
    seen: Counter[str] = Counter()
    for cell in cells:
        built = f"{'demo' if cell.cell_type == 'code' else 'text'}-{digest(cell.source)}"
        name = cell.metadata.get("nbgrader", {}).get("grade_id", "")
        name = name if 0 < len(name) <= LONGEST_ID else built
        seen[name] += 1
        cell.id = name if seen[name] == 1 else f"{name}-{seen[name]}"


def _outline(cell: NotebookNode) -> dict[str, Any]:
    source = cell.source if cell.metadata.get("nbgrader", {}).get("grade_id") else ""
    metadata = _only(cell.metadata, (KEY, "nbgrader"))
    return {"cell_type": cell.cell_type, "id": cell.id, "metadata": metadata, "source": source}


def _only(metadata: NotebookNode, keys: tuple[str, ...]) -> NotebookNode:
    return NotebookNode({key: metadata[key] for key in keys if key in metadata})
