"""papers.html. It has no script that could measure a page, so the sizes are worked out here.

All lengths are in points, and follow templates/papers.html. A page fits both A4 and Letter.
"""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from course.term.pages import templates
from course.term.quiz.papers import Item, Paper

FILE = "papers.html"
WIDTH, HEIGHT = 527, 672  # what the questions share, below the page's heading
NARROW = 400  # the code's width, where the question stands beside it
THIRD = HEIGHT / 3 - 27  # and its height there
CHARACTER, LINE = 0.603, 1.17  # of monospace type, as shares of its size
GUTTER = 4  # characters, for a line's number
AROUND = 30  # a question's heading, and the gaps
ROOM = {"explain": 60}  # for the answer, at the least
LEAST_ROOM = 36


@dataclass(frozen=True)
class Layout:
    sizes: tuple[float, ...]  # of each question's code
    is_tight: bool = False  # each question stands beside its code, and not below it


def printed(homework: str, papers: Sequence[Paper]) -> str:
    page = templates().get_template(FILE)
    return page.render(homework=homework, papers=[(paper, layout(paper)) for paper in papers])


def layout(paper: Paper) -> Layout:
    """The largest type in which the paper fits its page."""
    for size in (10, 9, 8.5, 8, 7.5):
        is_unbroken = all(_widest(item) <= _columns(WIDTH, size) for item in paper.items)
        height = sum(_height(item, size) for item in paper.items)
        if height <= HEIGHT and (is_unbroken or size <= 9):
            return Layout((size,) * len(paper.items))
    return Layout(tuple(tight_size(item) or 6 for item in paper.items), is_tight=True)


def tight_size(item: Item) -> float | None:
    """The largest type in which its code fits a third of a page, if any that is legible does."""
    sizes = (8, 7, 6) if _widest(item) <= _columns(NARROW, 8) else (7, 6)
    return next((size for size in sizes if _code_height(item, NARROW, size) <= THIRD), None)


def _height(item: Item, size: float) -> float:
    words = 12.5 * math.ceil(_width(item.text) / 100)
    return AROUND + _code_height(item, WIDTH, size) + words + ROOM.get(item.kind, LEAST_ROOM)


def _code_height(item: Item, width: float, size: float) -> float:
    rows = (math.ceil(_width(line) / _columns(width, size)) or 1 for line in item.code + item.given)
    return sum(rows) * size * LINE


def _columns(width: float, size: float) -> int:
    return int(width / (size * CHARACTER)) - GUTTER


def _widest(item: Item) -> int:
    return max(map(_width, item.code + item.given), default=0)


def _width(text: str) -> int:
    """In columns. Past Cyrillic, a letter may come from any font, and so may be twice as wide."""
    letters = (c for c in text if unicodedata.category(c) != "Mn")
    return len(text) if text.isascii() else sum(1 if c < "\u0530" else 2 for c in letters)
