"""An exception, told from the student's side: their line, and the shapes on it."""

import dis
import linecache
import os
import re
import sys
import sysconfig
import traceback
from dataclasses import dataclass, field
from types import CodeType, FrameType

import numpy as np
import torch
from torch import Tensor

from decoder_course import HOME, PACKAGES

# Lines from these places are never shown: they are no help, or they are the solution.
_NOT_THE_STUDENTS = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    *(f"{HOME / package}{os.sep}" for package in PACKAGES),
    *(library.__path__[0] for library in (torch, np)),
    "<frozen",
)
LONGEST_MESSAGE = 400


@dataclass
class Crash:
    """What was raised, and the innermost line of the student's that led to it."""

    error: str
    function: str = ""
    filename: str = ""
    line_number: int = 0
    line: str = ""
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    unattempted: bool = False  # it is the student's own `raise NotImplementedError()`
    beside_code: bool = False  # and they have written code around that line

    @classmethod
    def of(cls, error: BaseException) -> "Crash":
        """Keep what a report needs of an exception, and none of its frames."""
        text = traceback.format_exception_only(error)[-1].strip()
        crash = cls(text[:LONGEST_MESSAGE])
        frames = list(traceback.walk_tb(error.__traceback__))
        own = [at for at in frames if is_students(at[0].f_code)]
        if own:
            frame, line = own[-1]
            crash.function, crash.filename = frame.f_code.co_qualname, frame.f_code.co_filename
            crash.line_number = line
            crash.line = linecache.getline(crash.filename, line).strip()
            crash.shapes = _shapes(frame, crash.line)
            crash.unattempted = isinstance(error, NotImplementedError) and own[-1] == frames[-1]
            crash.beside_code = _has_code_beside(frame.f_code, crash.line_number)
        return crash


def came_from_a_raise(error: BaseException) -> bool:
    """Whether a `raise` of the student's made it, and not a signal."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if not last or not is_students(code := last.tb_frame.f_code):
        return False
    return dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


def is_students(code: CodeType) -> bool:
    return not code.co_filename.startswith(_NOT_THE_STUDENTS)


def is_the_checkers(code: CodeType) -> bool:
    return code.co_filename.startswith(str(HOME / "autograder"))


def line_in_cell(filename: str, line: int) -> int:
    """A line's number as the student sees it."""
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    code = "".join(linecache.getlines(filename)).strip()
    for cell in reversed(shell.history_manager.input_hist_raw if shell and code else []):
        if cell.strip() == code:
            return line + leading_blank_lines(cell)
    return line


def leading_blank_lines(cell: str) -> int:
    """IPython drops these before it numbers a cell's lines."""
    return cell[: len(cell) - len(cell.lstrip())].count("\n")


def _has_code_beside(code: CodeType, line_number: int) -> bool:
    above = linecache.getline(code.co_filename, line_number - 1).strip()
    of_a_stub = {"NotImplementedError", "super", "__init__"}
    return above != "# YOUR CODE HERE" and not of_a_stub.issuperset(code.co_names)


def _shapes(frame: FrameType, line: str) -> dict[str, tuple[int, ...]]:
    mentioned = re.findall(r"\w+", line) or frame.f_locals
    values = {name: frame.f_locals.get(name) for name in mentioned}
    return {name: tuple(value.shape) for name, value in values.items() if isinstance(value, Tensor)}
