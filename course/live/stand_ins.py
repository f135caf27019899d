"""The reference in place of this lesson's answers that cannot run, for one statement of a demo."""

import dis
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

from autograder.catalogue import exercises
from autograder.checks.crash import is_students
from autograder.checks.isolation import TooSlow
from autograder.interactive import reports_on
from autograder.linking import looked_up
from autograder.rebind import functions_of

UNWRITTEN = "not attempted yet"
NOT_RUN = "its cell has not been run"
BROKEN_CELL = "its cell has an error"
CRASHES = "its check stopped with an error"
TOO_SLOW = "its check did not finish in time"

CHECKS = {"check", "evaluate"}


class StandIns:
    """`names` is the notebook's namespace."""

    def __init__(self, lesson: str, names: dict[str, Any]) -> None:
        self.names = names
        self.exercises = {n: each for n, each in exercises().items() if each.lesson == lesson}
        #: For each answer whose cell failed when it last ran, what its name held from before.
        self.stale: dict[str, Any] = {}
        #: For each variable that was made with a stand-in: its value's id, and those answers.
        self.made_with: dict[str, tuple[int, set[str]]] = {}

    def why(self, name: str) -> str:
        """Why the student's answer cannot run, or "" if it can. A wrong answer can."""
        piece = self.names.get(name)
        if name in self.stale and self.stale[name] is piece:
            return BROKEN_CELL
        if name not in self.names:
            return NOT_RUN
        reports = reports_on(name, piece)
        is_passing = bool(reports) and all(report.passed for report in reports)
        if not is_passing and "NotImplementedError" in _looked_up_by(piece):
            return UNWRITTEN
        if any(report.error == TooSlow.__name__ for report in reports):
            return TOO_SLOW
        # An answer that crashes only in a later part, such as on another device, runs in a demo.
        first, others = self.exercises[name].parts[0], self.exercises.keys() - {name}
        crashed = (r for r in reports if r.error and not r.parts.get(first, True))
        return CRASHES if any(report.stopped_in not in others for report in crashed) else ""

    def for_statement(self, code: CodeType) -> dict[str, str]:
        """The answers to replace while a statement runs, each with the reason."""
        reasons = {name: why for name in self.exercises if (why := self.why(name))}
        used = self.used_by(code, reasons)
        if used & CHECKS:
            return {}
        if any(name.startswith("explore_") for name in code.co_names):  # it says whose code it runs
            cannot_run = (NOT_RUN, BROKEN_CELL, TOO_SLOW)
            return {name: why for name, why in reasons.items() if why in cannot_run}
        return reasons

    def used_by(self, code: CodeType, replaced: Iterable[str] = ()) -> set[str]:
        """The names that a statement reads, itself or through the notebook's own functions."""
        found: set[str] = set()
        waiting = list(_read_by(code))
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += [] if name in replaced else _looked_up_by(self.names.get(name))
        return found

    def behind(self, variables: Iterable[str]) -> set[str]:
        """The answers for which the reference stood in when these variables were made."""
        records = (
            (self.names.get(v), *self.made_with[v]) for v in self.made_with.keys() & variables
        )
        return {name for value, was, answers in records if id(value) == was for name in answers}

    @contextmanager
    def in_place_of(self, answers: Iterable[str], used: set[str], code: CodeType) -> Iterator[None]:
        """Replace the answers while a statement runs. Its values are made with those `used`."""
        assigned = {s.argval for s in dis.get_instructions(code) if s.opname == "STORE_NAME"}
        before = dict(self.names)
        references = {name: self.exercises[name].reference for name in answers}
        self.names.update(references)
        try:
            yield
        finally:
            for name, reference in references.items():
                if self.names.get(name) is reference:
                    del self.names[name]
                    self.names.update({name: before[name]} if name in before else {})
            for name, value in self.names.items():
                is_new = (
                    name in assigned or before.get(name) is not value
                )  # a number may be the same
                if is_new and not name.startswith("_"):
                    self.made_with[name] = id(value), used


def _looked_up_by(piece: Any) -> list[str]:
    own = [function for function in functions_of(piece) if is_students(function.__code__)]
    return [name for function in own for name in looked_up(function.__code__)]


def _read_by(statement: CodeType) -> Iterator[str]:
    """What a top-level statement reads now. The body of a `def` is read when it is called."""
    stored = set()
    for step in dis.get_instructions(statement):
        if step.opname == "STORE_NAME":
            stored.add(step.argval)
        elif step.opname == "LOAD_NAME" and step.argval not in stored:
            yield step.argval
        elif isinstance(step.argval, CodeType) and step.argval.co_name.startswith("<"):
            yield from set(looked_up(step.argval)) - stored  # a comprehension or a lambda
