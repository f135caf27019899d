"""A student's passing answers as one Python file, which needs nothing of the course to run."""

import ast
import contextlib
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from autograder.catalogue import exercises
from autograder.errors import GradingError
from autograder.linking import originals
from autograder.notebooks import read_notebook
from autograder.notebooks.plan import Plan, Step, Test
from autograder.notebooks.replay import Replayer
from autograder.notebooks.sandbox import Sandbox
from course import material
from course.exporting.module import Module, Origin
from course.exporting.selection import Statement
from course.saved_answers import PASSED as PASSED
from course.saved_answers import Saved, replayer, saved_answers

# The draft gets none of IPython's own names. What it defines before any error is still judged.
IMPORT_THE_DRAFT = """import builtins, importlib.util, sys
builtins.display = builtins.get_ipython = None
spec = importlib.util.spec_from_file_location("draft", "draft.py")
draft = sys.modules["draft"] = importlib.util.module_from_spec(spec)
try:
    spec.loader.exec_module(draft)
finally:
    globals().update({name: value for name, value in vars(draft).items() if name[0] != "_"})"""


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
        while own and (fault := _first_fault(text := _text(own), list(own), checker)):
            name, left_out[name] = fault
            del own[name]
    return Export(text if own else "", list(own), left_out)


def _origins(lesson: str, saved: Saved) -> Iterator[tuple[str, Origin]]:
    statements = [Statement(*values) for kind, *values in saved.kept if kind == "statement"]
    modules = dict(values for kind, *values in saved.kept if kind == "module")
    counts = dict(values for kind, *values in saved.kept if kind == "kept")
    cells = read_notebook(material.lesson_path(lesson)).with_role("setup")
    set_up = "\n".join(cell.source for cell in cells)
    for name in [name for name in saved.states if name in counts]:
        ran = [_without_calls(s, name, list(saved.states)) for s in statements[: counts[name]]]
        # Of an answer that was written several times, only the last counts.
        tries = [
            s for s in ran if name in s.binds and isinstance(s.node, ast.FunctionDef | ast.ClassDef)
        ]
        earlier = ran[: ran.index(tries[-1])] if tries else []
        ran = [
            s for s in ran if s not in earlier or s.is_import or name not in {*s.binds, *s.alters}
        ]
        last = {bound: statement for statement in ran for bound in statement.binds}
        given = {n for n, statement in last.items() if statement.source in set_up}
        yield name, Origin(ran, (given & originals().keys() | {*saved.states}) - {name}, modules)


def _without_calls(statement: Statement, answer: str, answers: list[str]) -> Statement:
    """Trying an answer out may fill a cache of it, but that is no part of the answer."""
    is_a_trial = (
        statement.alters and answer not in statement.alters and statement.reads & {*answers}
    )
    return replace(statement, alters=()) if is_a_trial else statement


def _text(own: dict[str, Origin]) -> str:
    module = Module(own)
    for name in own:
        module.add(name)
    lists = {
        "My own": list(own),
        "From the course's reference": [name for name in module.added if name not in own],
        "Left out": [name for name in exercises() if name not in module.added],
    }
    about = [textwrap.fill(f"{title}: {', '.join(ns)}.", 96) for title, ns in lists.items() if ns]
    return "\n\n".join(['"""My answers from decoder-course.', *about]) + f'\n"""\n\n{module.text}'


def _first_fault(text: str, names: list[str], checker: Replayer) -> tuple[str, str] | None:
    steps = [Step(IMPORT_THE_DRAFT), *(Step(Test(name, name)) for name in names)]
    outcome = checker.replay(Plan(steps, names), {("draft.py",): text.encode()})
    error = outcome.remarks.get(0, "").partition(". ")[2]
    for name in names:
        if not (verdict := outcome.verdicts[name]).passed:
            return name, error or verdict.blocks[-1]["text"].strip()
    if error:
        raise GradingError(f"Nothing was written, since the file could not be imported. {error}")
    return None
