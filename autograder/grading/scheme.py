"""The marking scheme: what a lesson's source notebook tests, and for how many points."""

import hashlib
from functools import cache, cached_property
from pathlib import Path

from autograder.catalogue import exercises
from autograder.grading import companions
from autograder.grading.intake import is_notebook
from autograder.grading.results import GradingError
from autograder.grading.uploads import in_folder
from autograder.notebooks import Cell, Notebook, UnreadableNotebook, read_notebook
from autograder.notebooks.plan import Test, checked_by, is_hidden, plan_for, test_in
from autograder.notebooks.replay import Replayer
from autograder.notebooks.settings import HOME, Limits, Settings
from autograder.private import (
    FOLDER,
    PrivateError,
    load_private,
    private_files,
    without_private_cases,
)
from decoder_course import HOME as PACKAGES_HOME
from decoder_course.sandbox import Sandbox


class Scheme:
    """A lesson's source notebook, with the private checks of a course root if there is one."""

    def __init__(self, source: Path, course: Path | None = None) -> None:
        self.name, self.source = source.stem, source
        try:
            self.lesson = read_notebook(source)
            if course:
                load_private(course)
        except UnreadableNotebook as error:
            raise GradingError(f"Cannot read the lesson {source}. {error}") from error
        except PrivateError as error:
            raise GradingError(str(error)) from error
        files = private_files(course) if course else []
        self.private = {path.name: path.read_bytes() for path in files}
        given = companions.chosen(in_folder(source.parent)) if course else []
        #: As under nbgrader, what lies beside the source is put beside each student's notebook.
        self.files = companions.contents(file for file in given if not is_notebook(file))
        self.tests = [self._test(cell) for cell in self.lesson.with_role("test")]
        self.written = self.lesson.with_role("written")
        self.max_score = sum(t.points for t in self.tests) + sum(c.points for c in self.written)
        names = [cell.grade_id for cell in self.lesson.cells if cell.grade_id]
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise GradingError(f"{source} has more than one cell with the id {twice[0]}.")
        if not self.tests and not self.written:
            raise GradingError(f"{source} has no test cell and no written question to grade.")

    @cached_property
    def by_exercise(self) -> dict[str, list[Test]]:
        names = dict.fromkeys(test.exercise for test in self.tests)
        return {name: [test for test in self.tests if test.exercise == name] for name in names}

    @cached_property
    def lessons(self) -> list[Notebook]:
        """This lesson, then an outline of each other one: enough to recognise its notebook."""
        outlines: dict[str, list[Cell]] = {}
        for name, exercise in exercises().items():
            if exercise.lesson not in (self.name, self.lesson.lesson):
                marked = {name: "answer"} | {f"{name}-{part}": "test" for part in exercise.parts}
                cells = [Cell(0, "code", key, role=marked[key], grade_id=key) for key in marked]
                outlines.setdefault(exercise.lesson, []).extend(cells)
        return [self.lesson, *(Notebook(tuple(cells), name) for name, cells in outlines.items())]

    @cached_property
    def private_tests(self) -> list[Test]:
        """Those whose marks may depend on something that students must not see."""

        def is_private(test: Test) -> bool:
            if test.code:
                return is_hidden(test.code) or bool(self.private)
            return without_private_cases(exercise := exercises()[test.exercise]) is not exercise

        return list(filter(is_private, self.tests))

    def fingerprint(self, *settings: object) -> str:
        """It changes whenever a mark might: with the lesson, the checks or these settings."""
        everything = repr([self.lesson, self.private, self.files, checker_version(), settings])
        return hashlib.sha256(everything.encode("utf-8", "replace")).hexdigest()

    def replayer(self, limits: Limits, sandbox: Sandbox) -> Replayer:
        """One that has rehearsed the solved lesson."""
        rehearsal = plan_for(self.lesson, self.lesson, private=True)
        files: dict[tuple[str, ...], bytes] = {
            (FOLDER, name): data for name, data in self.private.items()
        }
        given = {(HOME, *path): data for path, data in self.files.items()}
        return Replayer(Settings(rehearsal, limits), sandbox, {**files, **given})

    def _test(self, cell: Cell) -> Test:
        where = f"The test {cell.grade_id} in {self.source}"
        name, part = checked_by(cell)
        if name and (name not in exercises() or part not in (None, *exercises()[name].parts)):
            raise GradingError(
                f"{where} checks an exercise or part that is neither the course's nor declared "
                "in the course root's private/ folder."
            )
        test = test_in(cell, [answer.grade_id for answer in self.lesson.with_role("answer")])
        if test.code:
            from IPython.core.inputtransformer2 import TransformerManager  # slow to import

            if TransformerManager().check_complete(f"{test.code}\n\n")[0] != "complete":
                raise GradingError(f"{where} cannot run: it has a syntax error.")
        return test


@cache
def checker_version() -> str:
    """A fingerprint of the code that gives verdicts."""
    folders = [PACKAGES_HOME / "autograder", PACKAGES_HOME / "reference"]
    code = [path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.py"))]
    return hashlib.sha256(b"".join(code)).hexdigest()
