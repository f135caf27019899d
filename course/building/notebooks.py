"""The notebooks that each source gives."""

import json
import logging
import tempfile
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.converters import GenerateAssignment
from nbgrader.converters.base import NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config.loader import PyFileConfigLoader

from autograder.notebooks.format import KEY, digest
from course import material
from course.building import BuildError
from course.building.links import lesson_sources
from course.building.rules import faults
from course.building.source import read_lecture, read_lesson


def sources(root: Path) -> dict[str, Path]:
    """The source of every lesson and lecture, by name."""
    lessons = lesson_sources(root / "solutions")
    return {path.stem: path for path in lessons + sorted(root.glob("lectures/*.py"))}


def notebooks_from(source: Path) -> dict[Path, str]:
    """The text of each notebook that a source gives, by the path where it belongs."""
    if source.parent.name == "lectures":
        return {source.with_suffix(".ipynb"): _text(read_lecture(source))}

    solution = read_lesson(source)
    if broken := list(faults(solution)):
        raise BuildError("\n  ".join(broken))
    lesson = _generate_assignment(solution, source.stem)
    # The version follows what students see, so a better model answer offers nobody an update.
    version = digest(json.dumps(lesson.cells, sort_keys=True))
    solution.metadata[KEY]["version"] = lesson.metadata[KEY]["version"] = version
    return {
        source.with_suffix(".ipynb"): _text(solution),
        source.parents[2] / "lessons" / source.stem / f"{source.stem}.ipynb": _text(lesson),
    }


def _text(notebook: NotebookNode) -> str:
    return nbformat.writes(notebook) + "\n"


def _generate_assignment(solution: NotebookNode, name: str) -> NotebookNode:
    """Run `nbgrader generate_assignment` in a course root of its own, with no gradebook."""
    config = PyFileConfigLoader(str(material.ROOT / "nbgrader_config.py")).load_config()
    config.SaveCells.enabled = False
    with tempfile.TemporaryDirectory() as root:
        source, release = (
            Path(root, step, name, f"{name}.ipynb") for step in ("source", "release")
        )
        source.parent.mkdir(parents=True)
        nbformat.write(solution, source)
        course = CourseDirectory(root=root, assignment_id=name, config=config)
        try:
            GenerateAssignment(
                course, config=config, no_database=True, log=logging.getLogger(__name__)
            ).start()
        except NbGraderException as error:
            raise BuildError("nbgrader refused it, for the reason above") from error
        return nbformat.read(release, as_version=4)
