"""Tell a student's own words from those that an earlier release of a lesson gave them.

released.txt has a line for each released cell: its role, a fingerprint of the whole, and for text,
one of each line. After a release, add its cells:

    python -m autograder.notebooks.released lessons/*/*.ipynb >> autograder/notebooks/released.txt
"""

import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from autograder.notebooks.format import BUILT_ID, digest, is_as_built
from autograder.notebooks.reading import Cell, Notebook, read_notebook

RECORD = Path(__file__).with_suffix(".txt")


def released_role(cell: Cell) -> str:
    """Its role, if it is an unedited cell of an earlier release, even one that has lost its id."""
    return _roles().get(digest(cell.source.strip()), "")


def is_the_courses(cell: Cell) -> bool:
    """Whether it is an unedited text or demo cell of any version."""
    return is_as_built(cell.id, cell.source) or released_role(cell) in ("text", "demo")


def own_lines(cell: Cell) -> list[str]:
    """A cell's lines. If it is a released text cell that was edited, only those that are new."""
    lines = cell.source.split("\n")
    present = Counter(_short(line) for line in lines if line.strip())
    texts = _texts()
    if built := BUILT_ID.fullmatch(cell.id):
        given = texts.get(built["digest"], Counter())
    else:  # its id may be lost: the released cell that it holds most of, if any
        likely = (text for text in texts.values() if 2 * (text & present).total() > text.total())
        given = max(likely, key=lambda text: (text & present).total(), default=Counter())
    left, own = Counter(given), []
    for line in lines:
        left[_short(line)] -= 1
        own += [line] if left[_short(line)] < 0 else []
    return own


def fingerprints(lesson: Notebook) -> Iterator[str]:
    """The lines of the record for one lesson."""
    for cell in lesson.cells:
        if cell.role in ("text", "demo", "setup", "answer"):
            lines = filter(str.strip, cell.source.split("\n") if cell.role == "text" else [])
            yield " ".join([cell.role, digest(cell.source.strip()), *map(_short, lines)])


def _short(line: str) -> str:
    return digest(line.strip())[:7]


@cache
def _record() -> list[list[str]]:
    return [line.split() for line in RECORD.read_text(encoding="utf-8").splitlines()]


@cache
def _roles() -> dict[str, str]:
    return {whole: role for role, whole, *_ in _record()}


@cache
def _texts() -> dict[str, Counter[str]]:
    return {whole: Counter(lines) for role, whole, *lines in _record() if role == "text"}


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(*fingerprints(read_notebook(Path(name))), sep="\n")
