"""The bank: model-written, model-labelled answers, kept apart from the code that judges them.

@right("softmax")                          a right answer
@wrong("softmax", "softmax-global-sum")    a wrong one, with the ids of its listed mistakes
@wrong("softmax", unlisted="returns logs") a wrong one, with a mistake that has no listed id
"""

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Labelled:
    exercise: str
    piece: Any
    is_right: bool
    mistakes: tuple[str, ...] = ()
    unlisted: str = ""

    def __str__(self):
        return f"{self.piece.__module__.removeprefix('tests.bank.')}.{self.piece.__name__}"


_answers = []


def _label(exercise, *labels):
    def keep(piece):
        _answers.append(Labelled(exercise, piece, *labels))
        return piece

    return keep


def right(exercise):
    return _label(exercise, True)


def wrong(exercise, *mistakes, unlisted=""):
    return _label(exercise, False, mistakes, unlisted)


def answers():
    """Every answer, in course order."""
    for path in sorted(Path(__file__).parent.glob("lesson_*.py")):
        importlib.import_module(f"tests.bank.{path.stem}")
    return sorted(_answers, key=lambda answer: answer.piece.__module__)
