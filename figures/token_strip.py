"""A training example as tokens: each input above its label, in as many lines as they need."""

from collections.abc import Sequence
from typing import NamedTuple

from figures.picture import STAGE_TEXT, Picture, shortened
from figures.style import BLUE, GREEN, GREY, INK, MUTED, RED
from figures.svg import box, element, frame, text, text_width

IGNORED = "−100"
LINE, GAP, SIDE, WIDEST = 29, 11, 58, 190  # SIDE is the room for the names of the lines


class Position(NamedTuple):
    """A label of None does not count."""

    input: str
    label: str | None
    loss: str = ""
    flagged: bool = False

    @property
    def words(self) -> list[str]:
        label = IGNORED if self.label is None else self.label
        return [shortened(each, WIDEST) for each in (self.input, label, self.loss)]

    @property
    def width(self) -> float:
        return max(text_width(each, STAGE_TEXT) for each in self.words) + 14


def in_rows(positions: Sequence[Position], width: float) -> list[list[int]]:
    """The indices of the positions that each row of that width holds."""
    rows: list[list[int]] = [[]]
    x: float = SIDE
    for index, position in enumerate(positions):
        if rows[-1] and x + position.width > width:
            rows.append([])
            x = SIDE
        rows[-1].append(index)
        x += position.width
    return rows


def token_strip(positions: Sequence[Position], rows: list[list[int]]) -> Picture:
    """Those rows. A label that counts is green, and a flagged one has a red frame."""
    names = ["input", "label", "loss"][: 2 + any(each.loss for each in positions)]
    body, widest, height = "", 0.0, LINE * len(names) + GAP
    for number, row in enumerate(rows):
        x: float = SIDE
        y = number * height
        for line, name in enumerate(names):
            body += text(x - 8, y + LINE * (line + 0.5), name, STAGE_TEXT, anchor="end", fill=MUTED)
        for index in row:
            body += _cells(positions[index], index, x, y)
            x += positions[index].width
        widest = max(widest, x)
    counted = [label for row in rows for i in row if (label := positions[i].label) is not None]
    alt = f"Input tokens above their labels. The labels that count: {' '.join(counted) or 'none'}."
    return Picture(body, widest, len(rows) * height - GAP, alt)


def _cells(position: Position, index: int, x: float, y: float) -> str:
    counts, width = position.label is not None, position.width - 3
    body = box(x, y, width, LINE - 2, BLUE)
    body += box(x, y + LINE, width, LINE - 2, GREEN if counts else GREY, strong=counts)
    for line, words in enumerate(position.words):
        ink = INK if counts or line == 0 else MUTED
        drawn = text(x + width / 2, y + LINE * (line + 0.5) - 1, words, STAGE_TEXT, fill=ink)
        marked = "true" if position.flagged and line == 1 else None
        body += element("g", drawn, data_cell=f"tokens:{line}:{index}", data_marked=marked)
    return body + (frame(x - 1, y - 1, width + 2, 2 * LINE, RED) if position.flagged else "")
