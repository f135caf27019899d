"""The marking scheme: what a lesson's source notebook tests and asks, and for how many points."""

import hashlib
import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from autograder.errors import GradingError
from autograder.grading import companions
from autograder.grading.uploads import in_folder
from autograder.notebooks import Cell, UnreadableNotebook, read_notebook
from autograder.notebooks.plan import test_in
from autograder.roots import private_files
from decoder_course import HOME

RUBRIC = re.compile(r"(?ims)^[#*_ ]*Rubric\b[^\n]*\n\s*(^(?:[-*+]|\d+[.)]) .*)")
BULLET = re.compile(r"(?m)^(?:[-*+]|\d+[.)]) ")


@dataclass(frozen=True)
class Question:
    """A written question. The items of its rubric, if it has one, are worth equal shares."""

    grade_id: str
    asked: str
    model_answer: str
    rubric: tuple[str, ...]


class Scheme:
    """A lesson's source notebook, with the private files of a course root if there is one."""

    def __init__(self, source: Path, course: Path | None = None) -> None:
        self.name, self.source, self.course = source.stem, source, course
        try:
            self.lesson = read_notebook(source)
        except UnreadableNotebook as error:
            raise GradingError(f"Cannot read the lesson {source}. {error}") from error
        self.private = {p.name: p.read_bytes() for p in (private_files(course) if course else [])}
        given = companions.chosen(in_folder(source.parent)) if course else []
        #: As under nbgrader, what lies beside the source is put beside each student's notebook.
        self.files = companions.contents(file for file in given if not file.is_notebook)
        self.answers = [cell.grade_id for cell in self.lesson.with_role("answer")]
        self.tests = [test_in(cell, self.answers) for cell in self.lesson.with_role("test")]
        self.written = self.lesson.with_role("written")
        self.questions = {cell.grade_id: self._question(cell) for cell in self.written}
        cells = self.lesson.with_role("test") + self.written
        self.points = {cell.grade_id: cell.points for cell in cells}
        self.max_score = sum(self.points.values())
        names = [cell.grade_id for cell in self.lesson.cells if cell.grade_id]
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise GradingError(f"{source} has more than one cell with the id {twice[0]}.")
        if not cells:
            raise GradingError(f"{source} has no test cell and no written question to grade.")

    @cached_property
    def fingerprint(self) -> str:
        """It changes with the lesson, the files beside it and the private files."""
        everything = repr([self.lesson, self.private, sorted(self.files.items())])
        return hashlib.sha256(everything.encode("utf-8", "replace")).hexdigest()

    def _question(self, cell: Cell) -> Question:
        if cell.is_task:  # its own cell holds the question, and then nbgrader's mark scheme
            asked, _, model = cell.source.partition("=== BEGIN MARK SCHEME ===")
            model = model.partition("=== END MARK SCHEME ===")[0]
        else:
            above = self.lesson.cells[: cell.number - 1][-1:]
            asked, model = "".join(c.source for c in above if c.kind == "markdown"), cell.source
        listed = RUBRIC.search(model)
        items = BULLET.split(listed[1])[1:] if listed else []
        rubric = tuple(" ".join(re.split(r"\n\n|\n#", item)[0].split()) for item in items)
        return Question(cell.grade_id, re.sub(r"\A#+ .*\n", "", asked).strip(), model, rubric)


@cache
def checker_version() -> str:
    """A fingerprint of the code that gives verdicts."""
    folders = [HOME / "autograder", HOME / "reference"]
    code = [path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.py"))]
    return hashlib.sha256(b"".join(code)).hexdigest()
