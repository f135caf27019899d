"""The cells that a replay runs: the student's, with the course's set-up and test cells put back."""

import ast
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from autograder.notebooks.damage import HIDDEN_TESTS, copies
from autograder.notebooks.reading import Cell, Notebook
from autograder.notebooks.released import is_the_courses, released_role

OPENS_A_WIDGET = re.compile(r"(?s)(explore_\w+|from autograder import practise\s+practise)\(.*\)")

BRIEF = 1  # CPU seconds, for a step that has already used up all of its time once

#: A step's index, and whether it is being run again as a repair.
Turn = tuple[int, bool]


@dataclass(frozen=True)
class Test:
    """A test cell: one call of `check`, or else `code` of the instructor's own."""

    grade_id: str
    exercise: str  # for code, the cell's grade_id
    points: float = 1
    part: str | None = None
    code: str = ""


@dataclass(frozen=True)
class Step:
    """A cell to run, or a test to judge."""

    action: str | Test
    number: int = 0  # the cell's place in the student's notebook; 0 for one that was put back
    author: Literal["student", "setup", "demo"] = "student"


@dataclass(frozen=True)
class Request:
    """A question to ask about an answer, once that has passed. See `autograder.questions`."""

    exercise: str
    kind: str
    seed: str


@dataclass
class Plan:
    """All that one replay is told."""

    steps: list[Step]
    answers: list[str] = field(default_factory=list)  # the lesson's exercises, in order
    set_up_was_edited: bool = False
    private: bool = False  # with the private cases and the hidden tests
    #: Of passing answers: for `begin`, `export` or `quiz`.
    keep: Literal["", "values", "sources", "questions"] = ""
    requests: list[Request] = field(default_factory=list)
    stand_ins: list[str] = field(default_factory=list)  # answers that the reference replaces
    struck: dict[Turn, str] = field(default_factory=dict)  # what is left out, and why
    brief: set[int] = field(default_factory=set)  # steps that were too slow once, by index

    @property
    def tests(self) -> list[Test]:
        return list(dict.fromkeys(s.action for s in self.steps if isinstance(s.action, Test)))


def plan_for(notebook: Notebook, lesson: Notebook, private: bool = False) -> Plan:
    """Every code cell in order, but for the lesson's own cells that only open a widget."""
    answers = [cell.grade_id for cell in lesson.with_role("answer")]
    demos = {cell.source.strip() for cell in lesson.with_role("demo")}
    originals, lost = _places(notebook, lesson, private)
    plan = Plan([], answers, private=private)
    for cell in notebook.cells:
        plan.steps += [_course_step(original, answers) for original in lost.pop(cell.number, [])]
        if original := originals.get(cell.number):
            plan.steps.append(restored := _course_step(original, answers, cell.number))
            has_more = cell.kind == "code" and _lines(cell) - _lines(original)
            if has_more and released_role(cell) == "setup":  # its own demos need its imports
                plan.steps.append(Step(cell.source, cell.number, "setup"))
            elif has_more:  # lines that they added run
                plan.steps.append(Step(cell.source, cell.number))
                plan.steps += [restored] if original.role == "test" else []
                plan.set_up_was_edited |= original.role == "setup"
        elif cell.kind == "code" and (cell.source.strip() in demos or is_the_courses(cell)):
            source = "pass" if OPENS_A_WIDGET.fullmatch(cell.source.strip()) else cell.source
            plan.steps.append(Step(source, cell.number, "demo"))
        elif cell.kind == "code" or cell.grade_id in answers:
            plan.steps.append(Step(cell.source, cell.number))
    plan.steps += [_course_step(original, answers) for rest in lost.values() for original in rest]
    return plan


def _places(
    notebook: Notebook, lesson: Notebook, private: bool
) -> tuple[dict[int, Cell], dict[int, list[Cell]]]:
    """The set-up or test cell that each cell is a copy of, and the lost ones to put above each."""
    originals: dict[int, Cell] = {}
    lost: dict[int, list[Cell]] = defaultdict(list)
    below = end = len(notebook.cells) + 1
    for original in reversed(lesson.cells):
        own = copies(original, notebook)
        is_test = original.role == "test" and (private or not is_hidden(original.source))
        if is_test or original.role == "setup":
            originals |= {cell.number: original for cell in own}
            # A lost test is tried above the next cell that is left, and again at the end.
            for place in () if own else {below, end} if is_test else {1}:
                lost[place].insert(0, original)
        below = own[0].number if own else below
    return originals, lost


def _lines(cell: Cell) -> set[str]:
    return set(cell.source.strip().split("\n"))


def is_hidden(test_source: str) -> bool:
    return bool(HIDDEN_TESTS.search(test_source))


def test_in(cell: Cell, answers: list[str]) -> Test:
    """A test cell of the source notebook, whose answer cells have these names."""
    name, part = checked_by(cell)
    if name in answers:
        return Test(cell.grade_id, name, cell.points, part)
    return Test(cell.grade_id, cell.grade_id, cell.points, code=cell.source or "pass")


def checked_by(cell: Cell) -> tuple[str, str | None]:
    """The exercise and the part, if the cell is `check("name", name)`, with or without a part."""
    try:
        body = ast.parse(cell.source).body
    except SyntaxError:  # such as IPython's own syntax
        return "", None
    match body:
        case [
            ast.Expr(
                ast.Call(ast.Name("check"), [ast.Constant(str(name)), ast.Name(same), *rest], words)
            )
        ] if name == same:
            match rest + [keyword.value for keyword in words]:
                case []:
                    return name, None
                case [ast.Constant(str(part))]:
                    return name, part
    return "", None


def _course_step(original: Cell, answers: list[str], number: int = 0) -> Step:
    if original.role == "test":
        return Step(test_in(original, answers), number)
    return Step(original.source, number, "setup")
