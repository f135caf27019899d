"""A table that fits the room that it is given, in text that a whole class can read.

Where the room is small, it shows less and never shrinks its text: colour with no numbers,
shortened labels, or column numbers in place of words. `grid` works the other way round: its
numbers decide its size.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from figures.grid_labels import SLANT
from figures.grids import plain
from figures.picture import LINE, STAGE_TEXT, Picture, shortened, titled
from figures.style import BLOCKED, INK, MUTED, ORANGE, PANEL, RED, RULE, hue
from figures.svg import element, frame, hooks, moved, number, rect, text, text_width

Cell = tuple[int, int]
LOWEST_ROW, TALL_ROW, HIGHEST_ROW = 21, 30, 38
LOWEST_HEAD = 50  # with less room above it, a column gets a number and not a word
WIDEST_LABEL = 190
SHADES = 20


def table(
    values: Any,
    rows: Sequence[str] = (),
    columns: Sequence[str] = (),
    *,
    row_height: float,
    width: float = math.inf,
    head: float = LINE,
    title: str = "",
    colour: str = "blue",
    limit: float | None = None,
    outlined: Collection[Cell] = (),
    marked: Any = None,
    blocked: Any = None,
    name: str = "",
    clickable: bool = False,
) -> Picture:
    """A matrix of numbers, with cells at most `width` across in all.

    `head` is the height allowed to the column labels. `marked` and `blocked` are booleans: the
    cells to flag in red, and those to make grey, as a mask's are.
    """
    numbers = np.asarray(plain(values), dtype=float)
    count = numbers.shape[1]
    limit = limit or float(np.abs(numbers[np.isfinite(numbers)]).max(initial=0)) or 1.0
    flags = np.zeros(numbers.shape, bool) if marked is None else np.asarray(marked)
    written, step = [], width / count
    if step >= cell_width(["0.00"]):
        written = [[number(value) for value in each] for each in numbers.tolist()]
    if written and step >= (needed := cell_width([w for each in written for w in each])):
        level = cell_width(columns)  # so that the labels need not slant
        step = max(needed, level) if level <= min(step, 2 * needed) else needed
        body = _cells(written, [step] * count, row_height, flags, name, clickable)
    else:
        step = min(step, 1.5 * HIGHEST_ROW)
        about = {**hooks(name, title or name), "data_shape": f"{len(numbers)},{count}"}
        across, down = step * count, row_height * len(numbers)
        body = rect(0, 0, across, down, fill="transparent", **about) if clickable else ""
    paint = "" if blocked is None else _squares(np.asarray(blocked), BLOCKED, 0.5)
    paint += _shades(numbers / limit, hue(colour)) + _squares(np.isnan(numbers), RED, 0.45)
    paint += _flags(flags, step, row_height)
    paint = element("g", paint, transform=f"scale({step:.3f} {row_height:.3f})", data_shades=name)
    steps = [step] * count
    body = _ground(steps, row_height, len(numbers)) + paint + body
    body += _frames(outlined, steps, row_height)
    return _labelled(body, steps, row_height, len(numbers), rows, columns, width, head, title, name)


def word_table(
    words: Sequence[Sequence[str]],
    rows: Sequence[str] = (),
    columns: Sequence[str] = (),
    *,
    row_height: float,
    widest: float = WIDEST_LABEL,
    title: str = "",
    outlined: Collection[Cell] = (),
    marked: Any = None,
    name: str = "",
) -> Picture:
    """A table of text, each column as wide as it needs."""
    words = [[shortened(word, widest) for word in each] for each in words]
    steps = [cell_width(each) + 8 for each in zip(*words, *[columns] * bool(columns), strict=True)]
    flags = np.zeros((len(words), len(steps)), bool) if marked is None else np.asarray(marked)
    body = _ground(steps, row_height, len(words))
    body += _cells(words, steps, row_height, flags, name, False)
    body += _frames(outlined, steps, row_height)
    body += _frames([(i, j) for i, j in np.argwhere(flags).tolist()], steps, row_height, RED)
    return _labelled(
        body, steps, row_height, len(words), rows, columns, math.inf, LINE, title, name
    )


def cell_width(contents: Sequence[str]) -> float:
    return max((text_width(words, STAGE_TEXT) for words in contents), default=0) + 7


def label_width(rows: Sequence[str]) -> float:
    """How much of a table's width these row labels take."""
    return min(cell_width(rows), WIDEST_LABEL + 7) if rows else 0


def divide_height(
    height: float, rows: int, columns: Sequence[str] = (), *, tall: bool = False
) -> tuple[float, float]:
    """The height of a row, and of the column labels. The rows have the first claim.

    `tall` rows, whose script stacks its letters, also take what the labels can spare.
    """
    spare = height - LOWEST_ROW * rows
    if tall:
        spare = min(spare, max(height - TALL_ROW * rows, LOWEST_HEAD + 8))
    head = max(LINE, min(cell_width(columns), 110, spare))
    return min(HIGHEST_ROW, (height - head) / rows), head


def _ground(steps: list[float], height: float, rows: int) -> str:
    width = sum(steps)
    lines = [f"M0 {height * i:.1f}h{width:.1f}" for i in range(1, rows)]
    if min(steps) > 12:
        lines += [f"M{sum(steps[:j]):.1f} 0v{height * rows:.1f}" for j in range(1, len(steps))]
    ground = rect(0, 0, width, height * rows, rx=0, fill=PANEL, stroke=RULE)
    return ground + element("path", d="".join(lines), stroke=RULE, fill="none")


def _shades(shares: np.ndarray, colour: str) -> str:
    """One path for each shade, in units of a cell, so that many cells stay a small picture."""
    levels = np.rint(np.clip(np.nan_to_num(shares), -1, 1) * SHADES).astype(int)
    levels[np.isneginf(shares)] = 0
    squares = defaultdict(list)
    for i, each in enumerate(levels.tolist()):
        for j, level in enumerate(each):
            if level:
                squares[level].append(f"M{j} {i}h1v1h-1z")
    return "".join(
        f'<path d="{"".join(found)}" fill="{colour if level > 0 else ORANGE}" '
        f'fill-opacity="{0.7 * abs(level) / SHADES:.3f}" data-level="{level}"/>'
        for level, found in squares.items()
    )


def _squares(cells: np.ndarray, colour: str, opacity: float) -> str:
    squares = "".join(f"M{j} {i}h1v1h-1z" for i, j in np.argwhere(cells).tolist())
    return element("path", d=squares, fill=colour, fill_opacity=opacity) if squares else ""


def _flags(flags: np.ndarray, step: float, height: float) -> str:
    """A red corner on each flagged cell."""
    across, down = min(1, 11 / step), 11 / height
    corner = f"v{down:.2f}l-{across:.2f}-{down:.2f}z"
    corners = "".join(f"M{j + 1} {i}{corner}" for i, j in np.argwhere(flags).tolist())
    return element("path", d=corners, fill=RED, data_flags="true") if corners else ""


def _cells(
    written: Sequence[Sequence[str]],
    steps: list[float],
    height: float,
    flags: np.ndarray,
    name: str,
    clickable: bool,
) -> str:
    body = ""
    for i, each in enumerate(written):
        x = 0.0
        for j, (words, step) in enumerate(zip(each, steps, strict=True)):
            cell, key = text(x + step / 2, (i + 0.5) * height, words, STAGE_TEXT), f"{name}:{i}:{j}"
            about = hooks(key, f"{name}, row {i + 1}, column {j + 1}: {words}") if clickable else {}
            if clickable:
                cell = rect(x, i * height, step, height, fill="transparent") + cell
            flag = "true" if flags[i, j] else None
            body += element("g", cell, data_cell=key, data_marked=flag, **about) if name else cell
            x += step
    return body


def _frames(cells: Collection[Cell], steps: list[float], height: float, colour: str = INK) -> str:
    return "".join(
        frame(sum(steps[:j]), i * height, steps[j], height, colour, rx=3) for i, j in cells
    )


def _column_labels(
    labels: Sequence[str], steps: list[float], head: float, slant: bool
) -> tuple[str, float, float]:
    """The labels level if they fit, else slanted, else on end; their height and overhang."""
    places = [(sum(steps[:j]) + steps[j] / 2, words) for j, words in enumerate(labels)]
    if all(cell_width([words]) <= step + 4 for words, step in zip(labels, steps, strict=False)):
        body = "".join(text(x, -LINE / 2, words, STAGE_TEXT) for x, words in places)
        return body, LINE if labels else 0, 0
    if head < LOWEST_HEAD or steps[0] < 19:  # no room for words: number them from 1, as many as fit
        every = math.ceil(26 / steps[0])
        numbered = [(x, j + 1) for j, (x, _) in enumerate(places) if j % every == 0]
        return "".join(text(x, -LINE / 2, n, STAGE_TEXT, fill=MUTED) for x, n in numbered), LINE, 0
    angle = SLANT if steps[0] >= 34 and slant else 90
    sin, cos = math.sin(math.radians(angle)), math.cos(math.radians(angle))
    foot = 5 + 16 * cos
    places = [(x, shortened(words, (head - foot) / sin)) for x, words in places]
    body = "".join(
        text(x, -5 - 6 * cos, words, STAGE_TEXT, anchor="start", turn=-angle) for x, words in places
    )
    reaches = [(x, text_width(words, STAGE_TEXT)) for x, words in places]
    overhang = max(0, *(x + cos * length + 6 * cos - sum(steps) for x, length in reaches))
    return body, foot + sin * max(length for _, length in reaches), overhang


def _labelled(
    body: str,
    steps: list[float],
    row_height: float,
    count: int,
    rows: Sequence[str],
    columns: Sequence[str],
    room: float,
    head: float,
    title: str,
    name: str,
) -> Picture:
    width, height, left = sum(steps), row_height * count, label_width(rows)
    for i, words in enumerate(rows):
        words = shortened(words, WIDEST_LABEL)
        body += text(-7, (i + 0.5) * row_height, words, STAGE_TEXT, anchor="end")
    labels, top, overhang = _column_labels(columns, steps, head, slant=True)
    if width + overhang > room:
        labels, top, overhang = _column_labels(columns, steps, head, slant=False)
    body = moved(element("g", body + labels, data_grid=name or None), left, top)
    alt = f"{title or name or 'A table'}, {count} by {len(steps)}."
    bare = Picture(body, left + width + overhang, top + height, alt, (left + width / 2, 0))
    whole = titled(bare, title, large=True)
    return replace(whole, centre=(whole.width / 2, whole.height - height / 2))
