"""A student's passing answers as one Python file, which needs nothing of the course to run."""

import ast
import contextlib
import textwrap
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from autograder.catalogue import exercises
from autograder.linking import originals
from autograder.notebooks import read_notebook
from autograder.notebooks.plan import Plan, Step, Test
from autograder.notebooks.replay import Outcome, Replayer
from course import material
from course.exporting.module import Module, Origin
from course.exporting.selection import Statement
from course.saved_answers import Saved, replayer, saved_answers
from decoder_course.sandbox import Sandbox

IMPORT_IT = """import builtins, os
def missing(*args): raise NameError("Only a notebook can use input(), %magics and !commands here")
builtins.display = builtins.get_ipython = builtins.input = missing
from draft import *
assert {*os.listdir()} <= {"draft.py", "__pycache__"}, "Importing it would write a file"
"""


@dataclass
class Export:
    text: str
    own: list[str]
    left_out: dict[str, str]  # answers that pass in their notebook but not in a file, and why


def export_answers(folder: Path) -> Export:
    """The file, once it has been imported in a new process and has passed every check there."""
    saved = saved_answers(material.lesson_names(), folder, keep="sources")
    own = {name: origin for lesson in saved for name, origin in _origins(lesson, saved[lesson])}
    left_out = {}
    with contextlib.closing(replayer(Sandbox.best())) as checker:
        while own and (fault := _first_fault(own, checker)):
            name, left_out[name] = fault
            del own[name]
    return Export(_text(own), list(own), left_out)


def _origins(lesson: str, saved: Saved) -> Iterator[tuple[str, Origin]]:
    statements = [Statement(*values) for kind, *values in saved.kept if kind == "statement"]
    modules = dict(values for kind, *values in saved.kept if kind == "module")
    counts = dict(values for kind, *values in saved.kept if kind == "kept")
    cells = read_notebook(material.lesson_path(lesson)).with_role("setup")
    set_up = "\n".join(cell.source for cell in cells)
    answers = set(saved.states)
    for name in [name for name in saved.states if name in counts]:
        ran = [
            _without_trials(s, name, answers) for s in _last_try(name, statements[: counts[name]])
        ]
        last = {bound: statement for statement in ran for bound in statement.binds}
        given = {n for n in originals().keys() & last.keys() if last[n].source in set_up}
        yield name, Origin(ran, (given | answers) - {name}, modules)


def _last_try(answer: str, ran: list[Statement]) -> list[Statement]:
    """Of an answer that was written several times, only the last counts."""
    kept: list[Statement] = []
    for statement in ran:
        if answer in statement.binds and isinstance(statement.node, ast.FunctionDef | ast.ClassDef):
            kept = [s for s in kept if s.is_import or answer not in {*s.binds, *s.alters}]
        kept.append(statement)
    return kept


def _without_trials(statement: Statement, answer: str, answers: set[str]) -> Statement:
    """Trying an answer out may fill a cache of it, but that is no part of the answer."""
    is_a_trial = statement.alters and answer not in statement.alters and statement.reads & answers
    return replace(statement, alters=()) if is_a_trial else statement


def _text(own: dict[str, Origin]) -> str:
    module = Module(own)
    for name in [*own, *_given_beside(own)]:
        module.add(name)
    lists = {
        "My own": list(own),
        "From the course's reference": [name for name in module.added if name not in own],
        "Left out": [name for name in exercises() if name not in module.added],
    }
    about = [textwrap.fill(f"{title}: {', '.join(ns)}.", 96) for title, ns in lists.items() if ns]
    return "\n\n".join(['"""My answers from decoder-course.', *about]) + f'\n"""\n\n{module.text}'


def _given_beside(own: dict[str, Origin]) -> list[str]:
    """What the course gives in the same files of the reference, such as `Llama`."""
    library = originals()
    files = {library[name].__module__ for name in own}
    return [n for n, piece in library.items() if n not in exercises() and piece.__module__ in files]


def _first_fault(own: dict[str, Origin], checker: Replayer) -> tuple[str, str] | None:
    """The first answer that fails in the file, or that keeps the file from being imported."""
    names = list(own)

    def trial(count: int, tests: list[str]) -> Outcome:
        draft = _text({name: own[name] for name in names[:count]}).encode()
        steps = [Step(IMPORT_IT), *(Step(Test(name, name)) for name in tests)]
        return checker.replay(Plan(steps, tests), {("draft.py",): draft})

    outcome = trial(len(names), names)
    if outcome.notes:
        count = bisect_left(range(len(names)), True, 1, key=lambda n: bool(trial(n, []).notes))
        return names[count - 1], trial(count, []).notes[0].partition(". ")[2]
    failed = [name for name in names if not outcome.verdicts[name].passed]
    return (failed[0], outcome.verdicts[failed[0]].blocks[-1]["text"].strip()) if failed else None
