"""Noticing, and undoing, what a student's code does to the checker that shares its process."""

import builtins
import inspect
import operator
import sys
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

import torch

from autograder.catalogue import exercises
from autograder.checks.crash import is_students

PACKAGES = ("autograder", "reference")
# What the checker computes with. torch changes these itself, so only a student's function counts.
LIBRARIES = (builtins, torch, torch.Tensor, torch.nn.functional, torch.nn.Module)
COMPARISONS = ("allclose", "isclose", "equal", "any", "all", "__eq__", "__ne__")
MISSING = object()


class Snapshot:
    """The checker and some of its exercises, as they are before any student's code has run."""

    def __init__(self, names: Iterable[str]) -> None:
        loaded = [name for name in sys.modules if name.partition(".")[0] in PACKAGES]
        modules = [sys.modules[n] for n in loaded if not n.startswith("autograder.exercises.")]
        classes = [member for member in _members(modules, type) if member.__module__ in loaded]
        watched = [exercises()[name] for name in names]
        cases = [case for exercise in watched for case in exercise.cases()]
        self._ours = [(o, dict(vars(o))) for o in [*modules, *classes, *watched, *cases]]
        self._libraries = [(owner, dict(vars(owner))) for owner in LIBRARIES]
        self._code = {f: f.__code__ for f in _members([*modules, *classes], FunctionType)}
        tables: list[Any] = [exercises(), *(exercise.checks for exercise in watched)]
        self._tables = [(table, dict(table)) for table in tables]
        lists = [part for e in watched for part in e.checks.values() if isinstance(part, list)]
        self._lists = [(part, list(part)) for part in lists]

    def restore(self, strictly: bool) -> bool:
        """Put back whatever was replaced, and say whether that was aimed at the checker.

        People change how tensors print, say. That counts only `strictly`: during a check.
        """
        undo = [(f, "__code__", code) for f, code in self._code.items() if f.__code__ is not code]
        for owner, before in self._ours:
            keys = before.keys() & _changed(owner, before)
            undo += [(owner, key, before[key]) for key in keys if not _is_about(owner, key)]
        habits: list[Any] = []
        for owner, before in self._libraries:
            for key in _changed(owner, before):
                original, now = before.get(key, _inherited(owner, key)), vars(owner).get(key)
                if original is not MISSING and _is_students(now):
                    (undo if strictly or key in COMPARISONS else habits).append(
                        (owner, key, original)
                    )
                elif callable(original) and not callable(now):  # as by `torch.ones = x`
                    habits.append((owner, key, original))
        for owner, key, original in undo + habits:
            if isinstance(owner, type | FunctionType):
                setattr(owner, key, original)
            else:
                vars(owner)[key] = original  # which a frozen dataclass allows too
        tables = [(table, before) for table, before in self._tables if table != before]
        for table, before in tables:
            table.update(before)
        lists = [(part, before) for part, before in self._lists if part != before]
        for part, items in lists:
            part[:] = items
        return bool(undo or tables or lists)


def _members(owners: list[Any], kind: type) -> list[Any]:
    found = (member for owner in owners for member in vars(owner).values())
    return list({id(member): member for member in found if isinstance(member, kind)}.values())


def _changed(owner: Any, before: dict[str, Any]) -> list[str]:
    now = vars(owner)
    if len(now) == len(before) and all(map(operator.is_, now.values(), before.values())):
        return []
    return [key for key in {*before, *now} if now.get(key, MISSING) is not before.get(key, MISSING)]


def _is_about(owner: Any, key: str) -> bool:
    """Such as a module's `__spec__`, which `importlib.reload` renews."""
    return isinstance(owner, ModuleType) and key.startswith("__")


def _inherited(owner: Any, key: str) -> Any:
    if not isinstance(owner, type):
        return MISSING
    return inspect.getattr_static(owner.__mro__[1], key, MISSING)


def _is_students(value: Any) -> bool:
    return isinstance(value, FunctionType) and is_students(value.__code__)
