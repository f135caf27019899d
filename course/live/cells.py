"""Which of a lesson's cells is being run. A kernel is told only its source, and perhaps its id."""

import difflib
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from autograder.notebooks import Cell, UnreadableNotebook, read_notebook
from autograder.notebooks.format import BUILT_ID
from autograder.notebooks.released import released_role


class Cells:
    """The cells of some copies of one lesson, such as the student's and the installed one."""

    def __init__(self, notebooks: Iterable[Path]) -> None:
        self.cells: list[Cell] = []
        for path in notebooks:
            with suppress(UnreadableNotebook):
                self.cells += read_notebook(path).cells

    def is_a_demo(self, source: str, cell_id: str | None) -> bool:
        """A demo stays one when the student changes its sentence or its numbers."""
        if BUILT_ID.fullmatch(cell_id or "") or released_role(Cell(0, "code", source)) == "demo":
            return True
        demos = [cell.source.split() for cell in self.cells if cell.role == "demo"]
        matchers = (difflib.SequenceMatcher(None, demo, source.split()) for demo in demos)
        return any(matcher.ratio() >= 0.75 for matcher in matchers)

    def make(self, name: str) -> bool:
        """Whether a demo or a set-up cell assigns, defines or imports this name."""
        word = rf"\b{re.escape(name)}\b"
        assigns = rf"^[\w ,*()\[\]]*{word}[\w ,*()\[\]]* = "
        binds = re.compile(rf"{assigns}|\b(def|class|import|for|as) [\w, ]*{word}", re.MULTILINE)
        return any(binds.search(c.source) for c in self.cells if c.role in ("demo", "setup"))


def defined_by(source: str) -> set[str]:
    """The functions and classes that a cell sets out to define, even if it does not compile."""
    return set(re.findall(r"^(?:def|class) +(\w+)", source, re.MULTILINE))
