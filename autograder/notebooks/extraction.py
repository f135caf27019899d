"""Find a student's answers in their notebook, without running any of it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from autograder.notebooks.damage import copies, repairs
from autograder.notebooks.format import RELEASED
from autograder.notebooks.reading import Cell, Notebook, UnreadableNotebook
from autograder.notebooks.released import is_the_courses, released_role

UNANSWERED = "YOUR ANSWER HERE"
OTHER_VERSION = "The notebook is from another version of the lesson. It was graded by this one."
DEFINITION = re.compile(r"(?m)^(?:def|class)[ \t]+(\w+)")
SOLUTION = re.compile(r"(?s)### BEGIN SOLUTION.*?### END SOLUTION")


@dataclass(frozen=True)
class AnswerCell:
    """Where an exercise's answer seems to be. It is for showing: the replay decides the marks."""

    cell: int = 0  # 0 where no cell defines it
    is_stub: bool = False  # its code is still as the lesson gave it


@dataclass(frozen=True)
class Submission:
    """What a notebook holds for one lesson."""

    answers: dict[str, AnswerCell]  # one for each of the lesson's exercises, in order
    written: dict[str, str]  # by grade_id; empty text where the question was not answered
    notes: tuple[str, ...]  # each repair, for the student and the instructor
    flags: tuple[str, ...]  # what a person should look at


def recognise(notebook: Notebook, lessons: Iterable[Notebook]) -> Notebook:
    """The lesson that a notebook is a copy of. Its content decides; its metadata breaks ties."""
    code = [cell.source.strip() for cell in notebook.cells if cell.kind == "code"]
    signs = {*code, *(cell.grade_id for cell in notebook.cells if cell.grade_id)}
    signs.update(DEFINITION.findall("\n".join(code)))

    def likeness(lesson: Notebook) -> tuple[int, bool]:
        marked = lesson.with_role("answer") + lesson.with_role("test")
        shared = sum(cell.grade_id in signs or cell.source.strip() in signs for cell in marked)
        return shared, bool(notebook.lesson) and lesson.lesson == notebook.lesson

    best = max(lessons, key=likeness, default=None)
    if best is None or not any(likeness(best)):
        raise UnreadableNotebook("The notebook is not one of the course's lessons.")
    return best


def extract(notebook: Notebook, lesson: Notebook) -> Submission:
    """Read a student's `notebook` beside the course's own, `lesson` (with or without answers)."""
    notes, answers = list(repairs(notebook, lesson)), {}
    for original in lesson.with_role("answer"):
        name, own = original.grade_id, copies(original, notebook)
        cells = [
            cell
            for cell in notebook.cells
            if cell in own or (cell.kind == "code" and name in DEFINITION.findall(cell.source))
            if name in cell.source
        ]
        attempts = [cell for cell in cells if not _is_stub(cell, original)]
        above = [cell for cell in attempts if cell.number < _tested_at(name, notebook, lesson)]
        number = next((cell.number for cell in reversed(above or attempts or cells)), 0)
        answers[name] = AnswerCell(number, is_stub=bool(cells) and not attempts)
        if len(cells) > 1:
            numbers = ", ".join(str(cell.number) for cell in cells)
            notes.append(f"{name} is defined in cells {numbers}. It was graded as they would run.")
        elif cells and cells[0] not in own:
            notes.append(f"{name} was found by its name, in cell {number}.")
    written = {c.grade_id: _written(c, notebook, lesson) for c in lesson.with_role("written")}
    flags = () if notebook.version in ("", lesson.version, *RELEASED) else (OTHER_VERSION,)
    return Submission(answers, written, tuple(notes), flags)


def _tested_at(name: str, notebook: Notebook, lesson: Notebook) -> int:
    tests = [cell for cell in lesson.with_role("test") if cell.grade_id.startswith(f"{name}-")]
    numbers = [cell.number for test in tests for cell in copies(test, notebook)]
    return max(numbers, default=len(notebook.cells) + 1)


def _is_stub(cell: Cell, original: Cell) -> bool:
    stub = SOLUTION.sub("raise NotImplementedError()", original.source)
    return _code_lines(cell.source) == _code_lines(stub) or released_role(cell) == "answer"


def _code_lines(source: str) -> list[str]:
    return [line for line in map(str.strip, source.splitlines()) if line[:1] not in ("", "#")]


def _written(original: Cell, notebook: Notebook, lesson: Notebook) -> str:
    """A written answer: in its own cell or, where that is lost, in new text below the question."""
    cells = copies(original, notebook)
    if not cells and (asked := copies(lesson.cells[original.number - 2], notebook)):
        course_text = {cell.source.strip() for cell in lesson.cells if cell.role != "written"}
        below = notebook.cells[asked[-1].number : asked[-1].number + 1]
        cells = [c for c in below if c.kind != "code" and c.source.strip() not in course_text]
        cells = [cell for cell in cells if not is_the_courses(cell)]
    texts = [cell.source.strip() for cell in cells if cell.source.strip() not in ("", UNANSWERED)]
    return "\n\n".join(dict.fromkeys(texts))
