"""The marking scheme: what a lesson's source notebook tests, and for how many points."""

import ast
import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import autograder
import reference
from autograder.catalogue import exercises
from autograder.grading.results import GradingError
from autograder.notebooks import Answer, Cell, Notebook, UnreadableNotebook, extract, read_notebook
from autograder.notebooks.damage import copies
from autograder.notebooks.statements import statements_of
from autograder.private import PrivateError, load_private, private_files

PROBE = "names_of_the_test"


@dataclass(frozen=True)
class Test:
    """A test cell: one call of `check`, or else `code` of the instructor's own."""

    grade_id: str
    exercise: str  # for code, the cell's grade_id
    points: float
    part: str | None = None
    code: tuple[str, ...] = ()
    hidden: bool = False  # it holds nbgrader's hidden tests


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

    def fingerprint(self, *settings: object) -> str:
        """It changes whenever a mark might: with the lesson, the checks or these settings."""
        packages = [Path(package.__path__[0]) for package in (autograder, reference)]
        code = [path.read_bytes() for folder in packages for path in sorted(folder.rglob("*.py"))]
        everything = repr([self.lesson, self.private, code, settings])
        return hashlib.sha256(everything.encode("utf-8", "replace")).hexdigest()

    def probe(self, test: Test, notebook: Notebook) -> Answer:
        """A function whose globals hold the notebook's value of each name that some code uses."""
        original = next(cell for cell in self.lesson.cells if cell.grade_id == test.grade_id)
        used = {n for s in statements_of(original) for n in s.uses | s.uses_later} - {"check"}
        source = f"def {PROBE}():\n    return [{', '.join(sorted(used))}]\npass"
        at = max((cell.number for cell in copies(original, notebook)), default=0)
        cell = Cell(at or len(notebook.cells) + 1, "code", source)
        cells = [*notebook.cells[: cell.number - 1], cell, *notebook.cells[cell.number :]]
        asked = [replace(cell, role="answer", grade_id=PROBE)]
        asked.append(replace(cell, role="test", grade_id=f"{PROBE}-here"))
        lesson = Notebook((*self.lesson.with_role("setup"), *asked))
        return extract(Notebook(tuple(cells)), lesson).answers[PROBE]

    def _test(self, cell: Cell) -> Test:
        statements = statements_of(cell)
        if broken := [statement.error for statement in statements if statement.error]:
            raise GradingError(f"The test {cell.grade_id} in {self.source} cannot run. {broken[0]}")
        code = tuple(statement.source for statement in statements)
        name, part = _checked(code[0]) if len(code) == 1 else ("", None)
        if name and (name not in exercises() or part not in (None, *exercises()[name].parts)):
            raise GradingError(
                f"The test {cell.grade_id} in {self.source} checks an exercise or part that is "
                "neither the course's nor declared in the course root's private/ folder."
            )
        if name in [answer.grade_id for answer in self.lesson.with_role("answer")]:
            return Test(cell.grade_id, name, cell.points, part)
        hidden = "BEGIN HIDDEN TESTS" in cell.source
        return Test(cell.grade_id, cell.grade_id, cell.points, code=code, hidden=hidden)


def _checked(statement: str) -> tuple[str, str | None]:
    """The exercise and the part, if this is `check("name", name)` or the same with a part."""
    match ast.parse(statement).body[0]:
        case ast.Expr(
            ast.Call(ast.Name("check"), [ast.Constant(str(name)), ast.Name(same), *rest], keywords)
        ) if name == same:
            match rest + [keyword.value for keyword in keywords]:
                case []:
                    return name, None
                case [ast.Constant(str(part))]:
                    return name, part
    return "", None
