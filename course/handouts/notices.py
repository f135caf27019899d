"""The text cells that tell a student what a handed-out notebook is worth."""

import re
from collections import defaultdict
from collections.abc import Iterator

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from autograder.grading.scheme import Scheme
from autograder.notebooks import Cell, Notebook
from autograder.notebooks.format import KEY

HEADING = "> **Handed out for `{}`.**"
SKIPPED = "> **Not for marks:** {}. Leaving it out costs you nothing."
NOTICE = re.compile(
    r"> \*\*(Handed out for `.+`\.\*\* This notebook is worth \S+ points?(: .+\d)?"
    r"(\. Not for marks: .+`)?"
    r"|Not for marks:\*\* this \w+, `[\w-]+`\. Leaving it out costs you nothing)\."
)


def in_words(points: float) -> str:
    return f"{points:g} point{'' if points == 1 else 's'}"


def is_a_notice(cell: Cell) -> bool:
    """It is known by its words, so also where its id and metadata are lost."""
    return bool(NOTICE.fullmatch(cell.source.strip()))


def has_notices(notebook: Notebook) -> bool:
    return any(map(is_a_notice, notebook.cells))


def with_notices(
    cells: list[NotebookNode],
    homework: str,
    scheme: Scheme,
    points: dict[str, float],
    skipped: list[str],
) -> Iterator[NotebookNode]:
    """A lesson's cells, with its points at the top, and a notice above each thing skipped."""
    names = _skipped_names(scheme, skipped)
    yield _notice(_summary(homework, scheme, points, skipped, names))
    marked = [cell.metadata.get("nbgrader", {}).get("grade_id") for cell in cells]
    above = defaultdict(list)
    for name in filter(marked.__contains__, names):
        place, what = marked.index(name), "this check"
        if name in scheme.answers:
            place, what = _heading(name, cells[:place]) or place, "this exercise"
        elif name in scheme.questions:
            what = "this question"
            is_asked_above = place and not marked[place - 1] and scheme.questions[name].asked
            if is_asked_above and not cells[place].metadata.nbgrader.get("task"):
                place -= 1  # nothing may come between a question and its answer
        above[place].append(SKIPPED.format(f"{what}, `{name}`"))
    for place, cell in enumerate(cells):
        yield from map(_notice, above[place])
        yield cell


def _heading(exercise: str, earlier: list[NotebookNode]) -> int | None:
    """The text cell with an exercise's heading anywhere in it, so that the notice comes first."""
    heading = re.compile(rf"(?m)^#+ Exercise.*`{re.escape(exercise)}`")
    texts = ((place, cell) for place, cell in enumerate(earlier) if cell.cell_type == "markdown")
    return next((place for place, cell in texts if heading.search(cell.source)), None)


def _skipped_names(scheme: Scheme, skipped: list[str]) -> list[str]:
    """An exercise whose every part is skipped goes by its own name."""
    counted = {test.exercise for test in scheme.tests if test.grade_id not in skipped}
    wholes = {t.grade_id: t.exercise for t in scheme.tests if t.exercise not in counted}
    return list(dict.fromkeys(wholes.get(name, name) for name in skipped))


def _summary(
    homework: str, scheme: Scheme, points: dict[str, float], skipped: list[str], names: list[str]
) -> str:
    shares: dict[str, float] = {}
    labels = {test.grade_id: f"`{test.exercise}`" for test in scheme.tests}
    for name in points:
        if name not in skipped:
            label = labels.get(name, "written answers")
            shares[label] = shares.get(label, 0) + points[name]
    listed = ", ".join(f"{label} {share:g}" for label, share in shares.items())
    total = f"This notebook is worth {in_words(sum(points.values()))}{listed and f': {listed}'}."
    left_out = ", ".join(f"`{name}`" for name in names)
    return f"{HEADING.format(homework)} {total}" + (left_out and f" Not for marks: {left_out}.")


def _notice(text: str) -> NotebookNode:
    return new_markdown_cell(text, metadata={KEY: {"role": "notice"}, "editable": False})
