"""Find a student's answers in their notebook, without running any of it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from autograder.notebooks import damage
from autograder.notebooks.damage import copies
from autograder.notebooks.reading import Cell, Notebook, UnreadableNotebook
from autograder.notebooks.slicing import Program, Step
from autograder.notebooks.statements import Statement, statements_of

UNANSWERED = "YOUR ANSWER HERE"
DEFINITION = re.compile(r"(?m)^(?:def|class)[ \t]+(\w+)")


@dataclass(frozen=True)
class Answer:
    """One exercise's answer, with the imports and helpers that it needs."""

    name: str
    source: str = ""  # the whole cell that holds it
    cell: int = 0
    steps: tuple[Step, ...] = ()
    needs: tuple[str, ...] = ()  # the lesson's earlier answers that it uses; `load` is given them
    as_written: tuple[Step, ...] = ()  # like `steps`, with the student's own code for those
    is_stub: bool = False  # it still reaches `raise NotImplementedError`
    problem: str = ""  # why there is nothing to run: it is missing, or has a syntax error

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Answer":
        """The inverse of `dataclasses.asdict`, for an answer sent to another process as JSON."""
        keys = ("steps", "as_written")
        steps: dict[str, Any] = {key: tuple(Step(**s) for s in fields[key]) for key in keys}
        return cls(**fields | steps)


@dataclass(frozen=True)
class Submission:
    """What a notebook holds for one lesson."""

    lesson: str
    answers: dict[str, Answer]  # one for each of the lesson's exercises, in order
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
    program = Program(list(_statements(notebook, lesson)))
    own = [statement for statement in program.statements if statement.cell.number]
    notes = [*damage.repairs(notebook, lesson), *damage.warnings_about(own)]
    answers: dict[str, Answer] = {}
    for original in lesson.with_role("answer"):
        name = original.grade_id
        answers[name] = _answer(program, name, _tested_at(program, name, notebook, lesson), answers)
        notes += _whereabouts(answers[name], program, copies(original, notebook))
    written = {c.grade_id: _written(c, notebook, lesson) for c in lesson.with_role("written")}
    flags = tuple(damage.flags(notebook, lesson, own))
    return Submission(lesson.lesson, answers, written, tuple(notes), flags)


def _statements(notebook: Notebook, lesson: Notebook) -> Iterator[Statement]:
    """The student's code, with each set-up cell restored: after their copy, or else at the top."""
    restored: dict[int, list[Statement]] = {}
    for original in lesson.with_role("setup"):
        place = max((cell.number for cell in copies(original, notebook)), default=0)
        restored.setdefault(place, []).extend(statements_of(replace(original, number=0)))
    answer_ids = {cell.grade_id for cell in lesson.with_role("answer")}

    yield from restored.get(0, [])
    for cell in notebook.cells:
        if cell.kind == "code" or cell.grade_id in answer_ids:
            yield from statements_of(cell)
        yield from restored.get(cell.number, [])


def _tested_at(program: Program, name: str, notebook: Notebook, lesson: Notebook) -> int:
    """The place of an exercise's last test cell, or the end. Experiments below it don't count."""
    tests = [cell for cell in lesson.with_role("test") if cell.grade_id.startswith(f"{name}-")]
    numbers = {cell.number for test in tests for cell in copies(test, notebook)}
    places = (place for place, s in enumerate(program.statements) if s.cell.number in numbers)
    return max(places, default=len(program.statements))


def _answer(program: Program, name: str, tested_at: int, earlier: Iterable[str]) -> Answer:
    place = program.definition(name, tested_at)
    broken = [s for s in program.statements if s.error and s.cell.grade_id == name]
    if place is None and not broken:
        return Answer(name, problem=f"The notebook does not define {name}.")
    statement = broken[-1] if place is None else program.statements[place]
    answer = Answer(name, statement.cell.source, statement.cell.number, problem=statement.error)
    if place is None or statement.error:
        return answer
    if place >= tested_at:
        tested_at = len(program.statements)
    steps, needs = program.steps(name, tested_at, supplied={"pieces", *earlier})
    as_written, _ = program.steps(name, tested_at, supplied={"pieces"})
    needs = tuple(need for need in needs if need != "pieces")
    return replace(
        answer, steps=steps, needs=needs, as_written=as_written, is_stub=statement.is_stub
    )


def _whereabouts(answer: Answer, program: Program, answer_cells: list[Cell]) -> Iterator[str]:
    """A note on an answer that is not simply in its own cell."""
    cells = {program.statements[place].cell.number for place in program.binders[answer.name]}
    if len(cells) > 1:
        numbers = ", ".join(map(str, sorted(cells)))
        yield f"{answer.name} is defined in cells {numbers}. Cell {answer.cell} was graded."
    elif answer.cell and answer.cell not in [cell.number for cell in answer_cells]:
        yield f"{answer.name} was found by its name, in cell {answer.cell}."


def _written(original: Cell, notebook: Notebook, lesson: Notebook) -> str:
    """A written answer: in its own cell or, where that is lost, in new text below the question."""
    cells = copies(original, notebook)
    if not cells and (asked := copies(lesson.cells[original.number - 2], notebook)):
        course_text = {cell.source.strip() for cell in lesson.cells if cell.role != "written"}
        below = notebook.cells[asked[-1].number : asked[-1].number + 1]
        cells = [c for c in below if c.kind != "code" and c.source.strip() not in course_text]
    texts = [cell.source.strip() for cell in cells if cell.source.strip() not in ("", UNANSWERED)]
    return "\n\n".join(dict.fromkeys(texts))
