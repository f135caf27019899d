"""Running a student's code so that its faults are shown, and never end the explorer."""

import io
import sysconfig
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import reference
from explorers.redefinition import follow

# A frame in one of these folders is not the student's.
LIBRARIES = (
    *(str(Path(file).parent) for file in (__file__, reference.__file__, torch.__file__)),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib")),
)
TOLERANCE = 1e-3  # two right ways to work out a float32 differ by less


class Fault(Exception):
    """The student's code ran, but what it gave cannot be drawn."""


class Student:
    """The student's pieces, and for one drawing: whose code ran, and what went wrong."""

    def __init__(self, **pieces: Callable[..., Any] | None) -> None:
        self._followed: dict[int, Callable[[], Any]] = {}
        self._given = pieces
        self.begin()

    def begin(self) -> None:
        """Start a drawing, with each piece as the student last defined it."""
        self.pieces = {name: self.latest(piece) for name, piece in self._given.items()}
        self.shown: dict[str, str] = {}
        self.problems: list[str] = []
        #: For each function that gave other values than the reference: where it did.
        self.differs: dict[str, Tensor] = {}
        #: The pieces for which the reference had to stand in.
        self.replaced: list[str] = []

    def latest(self, piece: Any) -> Any:
        """A function or class as it is defined now. Ask first when the explorer is made."""
        if piece is None:
            return None
        if id(piece) not in self._followed:
            self._followed[id(piece)] = follow(piece)
        return self._followed[id(piece)]()

    def call(self, name: str, *arguments: Any) -> Any:
        """What the student's function gives, or else what the reference's gives."""
        theirs, ours = self.pieces.get(name), getattr(reference, name)
        expected = ours(*arguments)
        if theirs is None or theirs is ours:
            self.shown[name] = f"the reference {name}"
            return expected
        try:
            with quietly():
                copies = [a.clone() if isinstance(a, Tensor) else a for a in arguments]
                result = self._like(expected, theirs(*copies), name)
        except (Exception, SystemExit) as error:
            self.fell_back(name, error)
            return expected
        if name in self.replaced:  # it failed earlier in this drawing, and that must stay said
            return expected
        self.shown[name] = whose(theirs, name)
        if (cells := differences(result, expected)) is not None:
            self.differs[name] = cells
        return result

    def fell_back(self, name: str, error: BaseException) -> None:
        """Record why the reference stands in for a piece."""
        self.replaced.append(name)
        if isinstance(error, NotImplementedError):
            self.shown[name] = f"the reference {name} (yours is not attempted yet)"
        else:
            self.shown[name] = f"the reference {name} (yours failed)"
            self.report(f"Your {name} {error if isinstance(error, Fault) else explain(error)}")

    def report(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)

    def _like(self, expected: Any, result: Any, name: str) -> Any:
        """The result, if it can stand where the reference's does."""
        if isinstance(expected, tuple):
            if not isinstance(result, tuple | list) or len(result) != len(expected):
                raise Fault(f"gave {type(result).__name__}, not {len(expected)} tensors.")
            return tuple(self._like(e, r, name) for e, r in zip(expected, result, strict=True))
        if not isinstance(result, Tensor):
            raise Fault(
                f"gave {'None' if result is None else type(result).__name__}, not a tensor."
            )
        if result.shape != expected.shape:
            raise Fault(f"gave the shape {tuple(result.shape)}, not {tuple(expected.shape)}.")
        if result.is_floating_point() != expected.is_floating_point():
            self.report(f"Your {name} gave {result.dtype}, shown here as {expected.dtype}.")
        if result.isnan().any() and not expected.isnan().any():
            self.report(f"Your {name} gave NaN, first at index {first_nan(result)}.")
        return result.detach().to(expected)


def differences(result: Any, expected: Any) -> Tensor | None:
    """The cells in which two results differ, if any. Of tuples, the first tensors that do."""
    if isinstance(expected, tuple):
        each = map(differences, result, expected)
        return next((cells for cells in each if cells is not None), None)
    if torch.equal(result, expected):
        return None
    room = TOLERANCE if expected.is_floating_point() else 0
    cells = ~torch.isclose(result, expected, rtol=0, atol=room, equal_nan=True)
    return cells if cells.any() else None


def whose(piece: Any, name: str) -> str:
    """Where an answer is missing, a lesson's `pieces` holds the reference's, or a copy of it."""
    is_ours = str(getattr(piece, "__module__", "")).startswith(f"{reference.__name__}.")
    return f"the reference {name}" if is_ours else f"your {name}"


def first_nan(values: Tensor) -> tuple[int, ...]:
    return tuple(values.isnan().nonzero()[0].tolist())


def explain(error: BaseException) -> str:
    """The error, and the last line of the student's that it passed through."""
    message = " ".join(str(error).split())[:160]
    said = f"raised {type(error).__name__}{': ' if message else ''}{message}"
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(LIBRARIES)]
    if not theirs:
        return said
    frame = theirs[-1]
    return f"{said} (line {frame.lineno}, in {frame.name}{': ' if frame.line else ''}{frame.line})"


@contextmanager
def quietly() -> Iterator[None]:
    """Drop prints and warnings: they would come again at every click."""
    sink = io.StringIO()
    with redirect_stdout(sink), redirect_stderr(sink), warnings.catch_warnings(action="ignore"):
        yield
