"""An instructor's own cases and exercises, kept in ROOT/private/*.py. See docs/private.md.

A file there calls `add_cases`, or declares whole `Exercise`s as the course's own modules do.
"""

import linecache
import sys
import traceback
from dataclasses import replace
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

from autograder import catalogue
from autograder.checks import Case, Exercise
from autograder.checks.exercise import Check
from autograder.checks.isolation import clean_state
from autograder.roots import private_files
from autograder.wrong_answers import with_inherited_mistakes, with_own_mistakes

_shown: set[Case] = set()


class PrivateError(ValueError):
    """A private file cannot be used. The message names it, and is for the instructor alone."""


def add_cases(exercise: str, part: str, *checks: Case | Check) -> None:
    """Make a part of an exercise depend on more cases or rules, which run after its own."""
    original = catalogue.find(exercise)
    if part not in original.parts:
        raise ValueError(f"{exercise} has no part {part!r}. It has: {', '.join(original.parts)}.")
    if not checks or not all(isinstance(c, Case) or hasattr(c, "failure") for c in checks):
        raise TypeError("Give one or more cases or rules. For a list of them, write *cases.")
    longer = {**original.checks, part: [*original.checks[part], *checks]}
    catalogue.add(replace(original, checks=longer))


def shown(case: Case) -> Case:
    """Let feedback show this case. Every other case in a private file stays private."""
    _shown.add(case)
    return case


def without_private_cases(exercise: Exercise) -> Exercise:
    """The exercise as students know it. That is the same object where nothing is private."""

    def is_public(item: Case | Check) -> bool:
        return not getattr(getattr(item, "case", item), "private", False)

    checks = {part: list(filter(is_public, items)) for part, items in exercise.checks.items()}
    is_same = all(len(checks[part]) == len(exercise.checks[part]) for part in checks)
    return exercise if is_same else replace(exercise, checks=checks)


def load_private(root: Path) -> None:
    """Make the catalogue the course's own plus this root's private files, or raise PrivateError."""
    catalogue.reset()
    _shown.clear()
    _shown.update(case for exercise in catalogue.exercises().values() for case in _cases(exercise))
    public = dict(catalogue.exercises())
    for path in private_files(root):
        try:
            with clean_state():
                _load(path, public)
        except (Exception, SystemExit) as error:
            catalogue.reset()
            raise PrivateError(_describe(path, error)) from error


def _load(path: Path, public: dict[str, Exercise]) -> None:
    before = dict(catalogue.exercises())
    declared = [item for item in vars(_run(path)).values() if isinstance(item, Exercise)]
    for exercise in declared:
        current = catalogue.exercises().get(exercise.name)
        if exercise in (current, public.get(exercise.name)):
            continue  # only imported
        if current is not public.get(exercise.name):
            raise ValueError(f"{exercise.name} was already declared, or given private cases.")
        catalogue.add(exercise)

    changed = [e for name, e in catalogue.exercises().items() if e is not before.get(name)]
    if not changed:
        raise ValueError("It neither calls add_cases nor gives an Exercise a name.")
    for exercise in changed:
        for case in _cases(exercise):
            case.private = case.private or case not in _shown
        _try_out(exercise)


def _run(path: Path) -> ModuleType:
    """Run a file as a module. Its source stays in memory, where `Mistake`'s edits look for it."""
    source = decode_source(path.read_bytes())
    for name in (str(path), _alias(path)):
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    module = ModuleType(f"{__name__}.{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(source, _alias(path), "exec"), vars(module))
    return module


def _alias(path: Path) -> str:
    """The file's name in tracebacks: one inside the checker, whose lines a report never quotes."""
    return str(Path(__file__).with_suffix("") / path.name)


def _cases(exercise: Exercise) -> list[Case]:
    of_rules = [getattr(rule, "case", None) for rule in exercise.rules()]
    return [*exercise.cases(), *filter(None, of_rules)]


def _try_out(exercise: Exercise) -> None:
    """Find now what would otherwise fail every student, or crash the check of a wrong answer."""
    for case in exercise.cases():
        exercise.right.failure(case)
    for rule in exercise.rules():
        if failure := rule.failure(exercise.right):
            cause = failure.says or failure.outcome.stopped
            raise ValueError(f"The reference of {exercise.name} breaks a rule. {cause}")
    with_own_mistakes(exercise)
    with_inherited_mistakes(exercise)


def _describe(path: Path, error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == _alias(path)]
    if isinstance(error, SyntaxError) and error.filename == _alias(path):
        lines.append(error.lineno)
    where = f"{path}, line {lines[-1]}" if lines else path
    return f"Cannot use {where}. {traceback.format_exception_only(error)[-1].strip()}"
