"""`check` and `hint` for a student whose lesson holds exercises that their instructor wrote.

The checks of those exercises stay in the instructor's course root. So their test cells can neither
pass nor fail here, and must not stop "Run All Cells".
"""

from pathlib import Path
from typing import Any

from IPython.display import display

import autograder
from autograder.catalogue import exercises
from autograder.notebooks import UnreadableNotebook, read_notebook
from autograder.report import NEUTRAL, Text, panel

NOT_CHECKED = (
    "This exercise is your instructor's own, and its checks are not on this computer. So this "
    "cell cannot tell you whether your answer is right: try it on some examples of your own."
)
NO_HINTS = "This exercise is your instructor's own, and its hints are not on this computer."


class Withheld:
    """The exercises of one notebook that the course does not know."""

    def __init__(self, notebook: Path | None) -> None:
        try:
            answers = read_notebook(notebook).with_role("answer") if notebook else []
        except UnreadableNotebook:
            answers = []
        self.names = [cell.grade_id for cell in answers if cell.grade_id not in exercises()]

    def check(self, name: str, candidate: Any, part: str | None = None) -> None:
        """Show whether `candidate` is a right answer to an exercise, and raise if it is not."""
        if name in self.names:
            _show(f"○ {name}: checked after you hand in", NOT_CHECKED)
        else:
            autograder.check(name, candidate, part)

    def hint(self, name: str) -> None:
        """Show one hint on an exercise."""
        if name in self.names:
            _show(f"{name}: no hints here", NO_HINTS)
        else:
            autograder.hint(name)


def _show(title: str, words: str) -> None:
    html = panel(title, [Text(words)], NEUTRAL)
    display({"text/plain": f"{title}\n{words}", "text/html": html}, raw=True)
