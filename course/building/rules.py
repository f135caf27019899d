"""What the build demands of a lesson, so that every way of marking it gives the same marks."""

import ast
import re
from collections.abc import Iterator

from nbformat import NotebookNode

from autograder.catalogue import exercises, prerequisites
from autograder.notebooks.format import KEY

RUBRIC = re.compile(r"^\*\*Rubric\.\*\*\n(\n- \S.*){2,4}\Z", re.MULTILINE)


def faults(notebook: NotebookNode) -> Iterator[str]:
    """Each rule that a lesson breaks."""
    lesson = notebook.metadata[KEY]["lesson"]
    parts = {name: e.parts for name, e in exercises().items() if e.lesson == lesson}
    setups, answers, tests = (_sources(notebook, role) for role in ("setup", "answer", "test"))

    if not any(f'pieces = begin("{lesson}")' in source for source in setups.values()):
        yield f'no set-up cell has the line pieces = begin("{lesson}")'

    code = "\n".join(_code(cell.source) for cell in notebook.cells if cell.cell_type == "code")
    for name in sorted(set(re.findall(r"\bpieces\.(\w+)", code)) & exercises().keys()):
        if (owner := exercises()[name].lesson) not in prerequisites(lesson):
            yield f"it uses pieces.{name}, but {owner} is not among its prerequisites"

    yield from _mismatch("answer", set(parts), set(answers))
    for name, source in answers.items():
        if "### BEGIN SOLUTION" not in source:
            yield f"the answer {name} has no ### BEGIN SOLUTION"

    wanted = {f"{name}-{part}": (name, part) for name in parts for part in parts[name]}
    yield from _mismatch("test", set(wanted), set(tests))
    for grade_id in sorted(wanted.keys() & tests.keys()):
        name, part = wanted[grade_id]
        calls = [f'check("{name}", {name}, part="{part}")']
        if len(parts[name]) == 1:
            calls.append(f'check("{name}", {name})')
        if _code(tests[grade_id]) not in map(_code, calls):
            yield f"the test {grade_id} must hold no code but {calls[0]}"

    for grade_id, source in _sources(notebook, "written").items():
        if source.count("**Rubric.**") != 1 or not RUBRIC.search(source):
            yield (
                f"the written answer {grade_id} must end in its rubric: a line **Rubric.**, "
                'a blank line, and 2 to 4 items of one line each that start with "- "'
            )


def _sources(notebook: NotebookNode, role: str) -> dict[str, str]:
    return {cell.id: cell.source for cell in notebook.cells if cell.metadata[KEY]["role"] == role}


def _mismatch(role: str, wanted: set[str], found: set[str]) -> Iterator[str]:
    for grade_id in sorted(wanted - found):
        yield f'there is no cell with role="{role}" id="{grade_id}": place its exercise'
    for grade_id in sorted(found - wanted):
        yield f"the {role} {grade_id} belongs to nothing that autograder has for this lesson"


def _code(source: str) -> str:
    """The source without its comments and layout."""
    try:
        return ast.unparse(ast.parse(source))
    except SyntaxError:
        return source
