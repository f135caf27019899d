"""Run the statements that one answer needs, in a namespace of their own."""

import __future__

import linecache
import sys
import traceback
import warnings
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from autograder.notebooks.extraction import Answer
from autograder.notebooks.slicing import Step


class AnswerError(Exception):
    """An answer could not even be defined. The message says why, for the student."""


def load(answer: Answer, pieces: Mapping[str, Any], as_written: bool = False) -> Any:
    """The function or class that an answer defines.

    `pieces` holds everything that comes before it in the course, this lesson's earlier answers
    included. With `as_written`, those earlier answers come from the notebook, right or wrong.
    """
    if answer.problem:
        raise AnswerError(answer.problem)
    steps = answer.as_written if as_written else answer.steps
    namespace = _notebook_builtins()
    namespace["pieces"] = SimpleNamespace(**pieces, grading=True, mine=(), from_reference=())
    if not as_written:
        namespace |= {name: pieces[name] for name in answer.needs if name in pieces}

    postponed = any(step.source.startswith("from __future__") for step in steps)
    flags = __future__.annotations.compiler_flag if postponed else 0
    failures = []
    for step in steps:
        try:
            _run(step, namespace, flags)
        except (Exception, SystemExit) as error:  # as in a notebook, later cells can still run
            failures.append((step, error))
    for step, failure in failures:
        if not namespace.keys() >= set(step.gives):
            raise AnswerError(_describe(step, failure)) from failure
    if answer.name not in namespace:
        raise AnswerError(f"The notebook does not define {answer.name} when it runs.")
    return namespace[answer.name]


def _notebook_builtins() -> dict[str, Any]:
    """The names that a notebook has without an import, made so that none waits for a person."""
    return {
        "__name__": "__main__",
        "breakpoint": lambda *args, **kwargs: None,
        "display": lambda *args, **kwargs: None,
        "exit": sys.exit,
        "get_ipython": lambda: None,
        "input": lambda prompt="": "",
        "quit": sys.exit,
    }


def _run(step: Step, namespace: dict[str, Any], flags: int) -> None:
    # Tracebacks and `inspect` find the student's lines in linecache, under this name.
    filename = f"<{_place(step)} #{hash(step.cell_source) % 16**6:06x}>"
    lines = [line + "\n" for line in step.cell_source.split("\n")]
    linecache.cache[filename] = (len(step.cell_source), None, lines, filename)
    with warnings.catch_warnings(action="ignore"):
        source = "\n" * (step.line - 1) + step.source
        code = compile(source, filename, "exec", flags, dont_inherit=True)
    exec(code, namespace)


def _place(step: Step) -> str:
    return f"cell {step.cell}" if step.cell else "the set-up cell"


def _describe(step: Step, error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename.startswith(f"<{_place(step)} #")]
    line = error.lineno if isinstance(error, SyntaxError) else lines[-1] if lines else step.line
    what = traceback.format_exception_only(error)[-1].strip()[:300]
    return f"This answer needs {_place(step)}, which fails on line {line}. {what}"
