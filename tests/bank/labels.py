"""The bank: model-written, model-labelled answers, kept apart from the code that judges them.

@right("softmax")                          a right answer
@wrong("softmax", "softmax-global-sum")    a wrong one, with the ids of its listed mistakes
@wrong("softmax", unlisted="returns logs") a wrong one, with a mistake that has no listed id

The comment `# wrong` marks a faulty statement. The checker is tuned against this folder's answers,
and never against those in `held_out/`, whose writers had seen only the lessons.
"""

import ast
import importlib
import inspect
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Labelled:
    exercise: str
    piece: Any
    is_right: bool
    mistakes: tuple[str, ...] = ()
    unlisted: str = ""

    def is_marked_at(self, line):
        """Whether the statement on this line of its file is marked as wrong."""
        return line in _marked_lines(self.piece.__module__)

    def __str__(self):
        return f"{self.piece.__module__.removeprefix('tests.bank.')}.{self.piece.__name__}"


_answers = {}


def _label(exercise, *labels):
    def keep(piece):
        _answers.setdefault((piece.__module__, piece.__name__), Labelled(exercise, piece, *labels))
        return piece

    return keep


def right(exercise):
    return _label(exercise, True)


def wrong(exercise, *mistakes, unlisted=""):
    return _label(exercise, False, mistakes, unlisted)


def answers(held_out=False):
    """Every answer of one of the two sets, in course order."""
    package = "tests.bank.held_out" if held_out else "tests.bank"
    folder = Path(__file__).parent / ("held_out" if held_out else "")
    modules = [f"{package}.{path.stem}" for path in sorted(folder.glob("lesson_*.py"))]
    for module in modules:
        importlib.import_module(module)
    return [a for module in modules for (place, _), a in _answers.items() if place == module]


@cache
def _marked_lines(module):
    source = inspect.getsource(sys.modules[module])
    marks = {n for n, line in enumerate(source.splitlines(), 1) if "# wrong" in line}
    found = set(marks)
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.stmt):
            last = node.body[0].lineno - 1 if hasattr(node, "body") else node.end_lineno
            lines = range(node.lineno, last + 1)
            found.update(lines if marks.intersection(lines) else ())
    return found
