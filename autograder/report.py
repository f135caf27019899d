"""What a check found, as plain text for a terminal and as HTML for a notebook."""

import math
import re
from dataclasses import dataclass, field
from html import escape
from itertools import chain

from autograder.checks import Mistake

# Tints over the page's own background and text colour read well in light and dark themes.
PASSED, FAILED, NEUTRAL = "46,160,67", "229,83,75", "128,138,150"
_CODE = "color:inherit;background:rgba(128,128,128,.13);border:0;border-radius:3px"


@dataclass
class Text:
    """A paragraph, in which `backticks` mark code."""

    words: str
    strong: bool = False

    def text(self) -> str:
        return self.words

    def html(self, tag: str = "p") -> str:
        words = re.sub("`([^`]+)`", rf'<code style="{_CODE}">\1</code>', escape(self.words))
        weight = 600 if self.strong else 400
        return f'<{tag} style="margin:.4em 0;text-align:left;font-weight:{weight}">{words}</{tag}>'


@dataclass
class Code:
    """Lines that are shown as they are."""

    lines: str

    def text(self) -> str:
        return "\n".join(f"    {line}" for line in self.lines.splitlines())

    def html(self) -> str:
        style = f"{_CODE};margin:.3em 0;padding:.4em .6em;white-space:pre-wrap;word-break:normal"
        return f'<pre style="{style}">{escape(self.lines)}</pre>'


@dataclass
class SideBySide:
    """A window on the expected values and on the student's, with the cells that differ marked."""

    expected: list[list[float]]
    actual: list[list[float]]
    differs: list[list[bool]]
    top: int
    left: int
    where: str

    def text(self) -> str:
        lines = []
        corner = f", from row {self.top}, column {self.left}" if self.top or self.left else ""
        for title, rows in self._tables():
            lines.append(f"{title}{corner}:")
            for row, marks in zip(rows, self.differs, strict=True):
                cells = zip(row, marks, strict=True)
                lines.append("".join(f"{v:>11.5g}{'*' if mark else ' '}" for v, mark in cells))
        return Code("\n".join([*lines, "* marks a value that differs"])).text()

    def html(self) -> str:
        import figures

        grids = [
            figures.grid(
                rows,
                rows=[str(self.top + index) for index in range(len(rows))],
                columns=[str(self.left + index) for index in range(len(rows[0]))],
                title=title,
                marked=self.differs,
                digits=self._digits(),
            )
            for title, rows in self._tables()
        ]
        return figures.row(*grids)._repr_html_()

    def _digits(self) -> int | None:
        """Enough decimals to show the largest difference, where two are not."""
        pairs = zip(chain(*self.expected), chain(*self.actual), chain(*self.differs), strict=True)
        gaps = [abs(expected - actual) for expected, actual, differs in pairs if differs]
        is_faint = all(0 < gap < 0.02 for gap in gaps)
        return min(9, 1 - math.floor(math.log10(max(gaps)))) if is_faint else None

    def _tables(self) -> list[tuple[str, list[list[float]]]]:
        return [(f"expected{self.where}", self.expected), (f"yours{self.where}", self.actual)]


Block = Text | Code | SideBySide


@dataclass(repr=False)
class Report:
    """The verdict on one answer."""

    exercise: str
    part: str | None
    parts: dict[str, bool]
    attempted: bool = True
    diagnoses: list[Mistake] = field(default_factory=list)
    proven: list[str] = field(default_factory=list)  # the ids of those that are told as facts
    line: int | None = None  # the line that goes wrong, from 1, in the answer's cell or file
    blocks: list[Block] = field(default_factory=list)
    error: str = ""  # the kind of exception that stopped the answer, if one did
    stopped_in: str = ""  # and the student's function or class in which that happened

    @property
    def passed(self) -> bool:
        return all(self.parts.values())

    @property
    def mistakes(self) -> list[str]:
        """Ids of the known mistakes that fit the answer, likeliest first."""
        return [mistake.id for mistake in self.diagnoses]

    @property
    def headline(self) -> str:
        name = f"{self.exercise} ({self.part})" if self.part else self.exercise
        if self.passed:
            return f"{name}: passed"
        return f"{name}: {'not right yet' if self.attempted else 'not attempted yet'}"

    @property
    def message(self) -> str:
        """What the student reads."""
        return "\n".join([self.headline, *(block.text() for block in self._body())])

    def _body(self) -> list[Block]:
        if self.passed:
            return []
        ask = f'For a hint, run `hint("{self.exercise}")` in a new cell.'
        if self.attempted:
            return [*self.blocks, Text(ask)]
        return [Text(f"Replace `raise NotImplementedError()` with your code, and run it. {ask}")]

    def __repr__(self) -> str:
        return self.message

    def _repr_html_(self) -> str:
        if self.passed:
            return panel(f"✓ {self.headline}", [], PASSED)
        if self.attempted:
            return panel(f"✗ {self.headline}", self._body(), FAILED)
        ask = f'Write it above, or run `hint("{self.exercise}")`.'
        return line([Text(f"○ {self.headline}.", strong=True), Text(ask)], NEUTRAL)


def panel(title: str, blocks: list[Block], colour: str) -> str:
    """A tinted box with a title."""
    return _box("".join(block.html() for block in [Text(title, strong=True), *blocks]), colour)


def line(texts: list[Text], colour: str) -> str:
    """A tinted box that holds one line."""
    return _box(" ".join(text.html("span") for text in texts), colour)


def _box(body: str, colour: str) -> str:
    """MathJax is kept out of it, so that a student's `$` stays a dollar sign."""
    style = f"border-left:4px solid rgb({colour});background:rgba({colour},.08);padding:.4em .9em"
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style};max-width:62em">{body}</div>'
