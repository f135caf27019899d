"""Where a student's own cells go in a lesson that was rewritten, and what they still need."""

import ast
import re
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import takewhile

from autograder.notebooks import Cell, Notebook
from autograder.notebooks.format import BUILT_ID
from autograder.notebooks.released import is_the_courses, released_role
from course.building.answers import names_bound

PICTURE = re.compile(r'src="data:[^"]*"')
ALIKE = 0.4
KEPT = "# Your code uses these, which the set-up cell gave you before the update."


def likeness(one: Cell, other: Cell) -> float:
    """From 0, for no word in common, to 1."""
    first, second = (re.findall(r"\w+", PICTURE.sub("", cell.source)) for cell in (one, other))
    return SequenceMatcher(None, first, second, autojunk=False).ratio()


def places(old: Notebook, new: Notebook, homes: dict[int, Cell]) -> list[int]:
    """For each old cell, the number of the new cell that it would go below. 0 is the very top.

    `homes` has the new cell that an old one surely became. A cell follows what it followed, or the
    new wording of that. They keep their order, and stay above every answer that they were above.
    """
    found: list[int] = []
    above = 0
    for cell in old.cells:
        later = [home for number, home in sorted(homes.items()) if number > cell.number]
        if cell.number in homes:
            above = homes[cell.number].number
        elif _is_the_lessons(cell):
            above = _reworded(cell, new, above, later[0] if later else None)
            if later and later[0].role == "written" and _is_last_before_a_home(cell, old, homes):
                above = later[0].number - 1  # it is the question, however much that has changed
        marked = [home.number - 1 for home in later if home.grade_id]
        found.append(min([max([above, *found[-1:]]), *marked]))
    return found


def lost_set_up(old: Notebook, new: Notebook, own_code: str) -> str:
    """The statements of a released set-up cell that the student needs, and the new one lacks."""
    now = {
        name for statement in _statements(new.with_role("setup")) for name in names_bound(statement)
    }
    wanted = set(re.findall(r"\w+", own_code)) - now
    before = _statements([cell for cell in old.cells if released_role(cell) == "setup"])
    lines = [ast.unparse(statement) for statement in before if names_bound(statement) & wanted]
    return "\n".join([KEPT, *lines]) if lines and now else ""


def _statements(cells: list[Cell]) -> list[ast.stmt]:
    found = []
    for cell in cells:
        with suppress(SyntaxError):  # IPython's own syntax, such as a magic
            found += ast.parse(cell.source).body
    return found


def _is_the_lessons(cell: Cell) -> bool:
    """Whether it is a text or a demo of the old lesson, edited or not."""
    return (
        cell.role in ("text", "demo") or bool(BUILT_ID.fullmatch(cell.id)) or is_the_courses(cell)
    )


def _is_last_before_a_home(cell: Cell, old: Notebook, homes: dict[int, Cell]) -> bool:
    gap = takewhile(lambda below: below.number not in homes, old.cells[cell.number :])
    return not any(map(_is_the_lessons, gap))


def _reworded(cell: Cell, new: Notebook, above: int, following: Cell | None) -> int:
    """The most similar new cell, between the last one found and the next that is sure."""
    between = new.cells[max(above - 1, 0) : following.number - 1 if following else None]
    fit = {c.number: likeness(cell, c) for c in between if c.kind == cell.kind and not c.grade_id}
    best = max(fit, key=fit.__getitem__, default=above)
    return best if fit.get(best, 0) >= ALIKE else above
