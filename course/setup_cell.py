"""What a lesson's set-up cell does."""

import contextlib
import io
import os
import warnings
from pathlib import Path
from types import TracebackType
from typing import Any

from IPython import get_ipython
from IPython.display import display

from autograder import warm_up
from autograder.catalogue import exercises
from autograder.notebooks import AnswerError, load
from autograder.notebooks.pieces import assemble, earlier_pieces
from autograder.private import load_private
from course import material
from course.pieces import Pieces
from course.vetting import NOT_ATTEMPTED, PASSED, vet
from course.withheld import Withheld
from course.workspace import find_notebook, saved_answers

UNWRITTEN = "This cell needs an exercise that is not attempted yet. Answer it, then come back."


def set_up(lesson: str) -> Pieces:
    """Gather the earlier pieces, and say whose they are."""
    folder = Path.cwd()
    root = folder.parent.parent
    is_the_instructors = folder.parent.name == "source" and (root / "nbgrader_config.py").exists()
    if is_the_instructors:
        load_private(root)
    # Whatever awards marks keeps the real `check`, which fails an exercise that it lacks.
    is_a_students = not is_the_instructors and os.environ.get("NBGRADER_EXECUTION") != "autograde"
    withheld = Withheld(find_notebook(lesson, folder) if is_a_students else None)
    lessons = {exercise.lesson for exercise in exercises().values()} | set(material.lesson_names())
    if lesson not in lessons and not withheld.names:
        raise ValueError(f"There is no lesson {lesson!r}. There are: {', '.join(sorted(lessons))}")
    earlier = [name for name, exercise in exercises().items() if exercise.lesson < lesson]
    grading = "NBGRADER_EXECUTION" in os.environ
    own, reasons = ({}, {}) if grading else _own_pieces(lesson, folder)
    warm_up()
    why_not = {n: "" if n in own else reasons.get(n, "no notebook found") for n in earlier}
    pieces = Pieces(assemble(earlier, own), why_not, grading)
    if shell := get_ipython():
        shell.set_custom_exc((NotImplementedError,), _show_unwritten)
        if withheld.names:
            shell.push({"check": withheld.check, "hint": withheld.hint})
        display(pieces)
    return pieces


def _own_pieces(lesson: str, folder: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """The student's passing answers before a lesson, and why each of the others is not used."""
    lessons = [n for n in material.lesson_names() if n < lesson and find_notebook(n, folder)]
    answers = saved_answers(lessons, folder)
    own: dict[str, Any] = {}
    reasons = {}
    for name, verdict in vet(answers, meanwhile=warm_up).items():
        if verdict == PASSED:
            try:
                with warnings.catch_warnings(action="ignore"), _silence():
                    own[name] = load(answers[name], earlier_pieces(name, own))
                continue
            except AnswerError as error:  # it imports a package that has gone since, say
                verdict = str(error)
        reasons[name] = _reason(verdict, exercises()[name].lesson)
    return own, reasons


def _reason(verdict: str, lesson: str) -> str:
    if verdict == NOT_ATTEMPTED:
        return verdict
    if verdict[0].isupper():  # a sentence, which may quote the student's code
        return f"in {lesson}: `{verdict.replace('`', ' ').rstrip('.')}`"
    return f"yours in {lesson} {verdict}"


def _silence() -> contextlib.ExitStack:
    stack = contextlib.ExitStack()
    stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
    stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
    return stack


def _show_unwritten(
    shell: Any, kind: type, error: Any, trace: TracebackType, tb_offset: int | None = None
) -> None:
    """One line for a stub's bare NotImplementedError. Those with a message stay whole."""
    if not error.args:
        error._render_traceback_ = lambda: [UNWRITTEN]
    shell.showtraceback((kind, error, trace), tb_offset=tb_offset)
