"""The grid: a matrix with its numbers in its cells and words on its axes."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from figures.heat import heat_map, legend
from figures.picture import Picture, titled
from figures.style import BLUE, INK, MUTED, ORANGE, PANEL, RED, hue
from figures.svg import element, hatch, hooks, moved, number, rect, text, text_width

MOST_ROWS, MOST_COLUMNS = 16, 20  # past either, numbers give way to a heat map
CELL_HEIGHT = 38

Cell = tuple[int, int]


def grid(
    values: Any,
    rows: Sequence[object] | None = None,
    columns: Sequence[object] | None = None,
    *,
    title: str = "",
    caption: str = "",
    row_axis: str = "",
    column_axis: str = "",
    marked: Any = (),
    outlined: Any = (),
    hatched: Any = (),
    colour: str = "blue",
    digits: int | None = None,
    limit: float | None = None,
    compact: bool | None = None,
    size: tuple[float, float] | None = None,
    name: str = "",
    clickable: bool = False,
    alt: str = "",
) -> Picture:
    """Draw a tensor, an array or lists, of numbers or of text. One axis alone makes one row.

    `marked` cells get a red frame and a flag, `outlined` ones a plain frame, and `hatched` ones
    the stripes of -inf. Each is a list of (row, column), or booleans in the shape of `values`.
    `limit` is the value with the deepest colour. `compact` asks for a heat map or forbids one,
    and `size` is a heat map's width and height. `name` and `clickable` are for explorers.
    """
    table = _table(values)
    rows, columns = (
        x.tolist() if x is not None and hasattr(x, "tolist") else x for x in (rows, columns)
    )
    for labels, count, axis in zip((rows, columns), table.shape, ("rows", "columns"), strict=True):
        if labels is not None and len(labels) != count:
            raise ValueError(f"The grid has {count} {axis}, but {len(labels)} labels for them.")
    if compact is None:
        compact = len(table) > MOST_ROWS or table.shape[1] > MOST_COLUMNS
    compact = compact and table.dtype != object
    colours = (BLUE if colour == "orange" else ORANGE, hue(colour))
    limit = float(limit or _largest(table))
    flags, frames, stripes = (_cells(chosen, table.shape) for chosen in (marked, outlined, hatched))

    if compact:
        width, height = size or _heat_size(*table.shape)
        body = heat_map(table, width, height, limit, colours)
        if clickable:
            about = {**hooks(name, title or name), "data_shape": "{},{}".format(*table.shape)}
            body += rect(0, 0, width, height, fill="transparent", **about)
    else:
        written = _written(table, digits)
        cell_width = max(CELL_HEIGHT + 4, *(text_width(words) + 13 for words in written.flat))
        width, height = cell_width * table.shape[1], CELL_HEIGHT * len(table)
        body = ""
        for (i, j), value in np.ndenumerate(table):
            cell = _cell(value, written.item(i, j), cell_width, limit, colours, (i, j) in stripes)
            about = {"data_cell": f"{name}:{i}:{j}"} if name else {}
            if name and (i, j) in flags:
                about["data_marked"] = "true"
            if clickable:
                place = f"{rows[i] if rows else i}, {columns[j] if columns else j}"
                about |= hooks(f"{name}:{i}:{j}", f"{name}: {place}: {written[i, j]}")
            at = f"translate({j * cell_width:.1f} {i * CELL_HEIGHT})"
            body += element("g", cell, transform=at, **about)

    step = (width / table.shape[1], height / len(table))
    body += "".join(_frame(cell, step, "#000" if compact else INK) for cell in frames)
    body += "".join(_frame(cell, step, RED) for cell in flags)
    if compact:
        rows, columns = rows or range(len(table)), columns or range(table.shape[1])
    side, left = _row_labels(rows, row_axis, step[1], height)
    head, top, overhang = _column_labels(columns, column_axis, step[0], width)
    left = max(left, (text_width(column_axis, 15) - width) / 2)
    whole_width, whole_height = left + width + overhang, top + height
    if compact:
        key, key_width = legend(table, limit, colours)
        body += moved(key, max(0, (width - key_width) / 2), height + 10)
        whole_width, whole_height = max(whole_width, left + key_width), whole_height + 26
    body = moved(element("g", body + side + head, data_grid=name or None), left, top)
    alt = alt or _describe(table, title, digits)
    centre = (left + width / 2, top + height / 2)
    return titled(Picture(body, whole_width, whole_height, alt, centre), title, caption)


# The looks that attention has throughout the course.
query_by_key = partial(grid, row_axis="query", column_axis="key")
weights_grid = partial(grid, colour="green", limit=1)


def plain(values: Any) -> Any:
    """A tensor on any device as nested lists or an array; anything else as it is."""
    return values.detach().cpu().double().numpy() if hasattr(values, "detach") else values


def _table(values: Any) -> np.ndarray:
    """Floats, or objects if there is any text."""
    values = plain(values)
    table = np.atleast_2d(np.asarray(values))
    if table.dtype.kind in "UO":
        table = np.atleast_2d(np.asarray(values, dtype=object))
    if table.ndim != 2 or table.size == 0:
        raise ValueError(f"A grid shows one or two axes, none empty, not the shape {table.shape}.")
    return table if table.dtype == object else table.astype(float)


def _numbers(table: np.ndarray) -> np.ndarray:
    if table.dtype == object:
        table = np.array([v for v in table.flat if not isinstance(v, str | None)], dtype=float)
    return table[np.isfinite(table)]


def _largest(table: np.ndarray) -> float:
    """The largest size of a value, but for stand-ins for -inf, which would bleach the rest."""
    sizes = np.abs(_numbers(table))
    return float(f"{sizes[sizes < 1e8].max(initial=0):.4g}") or 1.0


def _cells(chosen: Any, shape: tuple[int, ...]) -> list[Cell]:
    array = np.asarray(chosen.cpu() if hasattr(chosen, "cpu") else list(chosen))
    if array.dtype == bool:
        array = np.argwhere(np.broadcast_to(array, shape))
    return sorted((int(i), int(j)) for i, j in array)


def _written(table: np.ndarray, digits: int | None) -> np.ndarray:
    if digits is None:
        digits = 0 if (_numbers(table) % 1 == 0).all() else 2
    words = [v or "" if isinstance(v, str | None) else number(v, digits) for v in table.flat]
    return np.array(words, dtype=object).reshape(table.shape)


def _cell(
    value: Any, words: str, width: float, limit: float, colours: tuple[str, str], striped: bool
) -> str:
    shape = (1.5, 1.5, width - 3, CELL_HEIGHT - 3)
    body, ink = rect(*shape, fill=PANEL), INK
    if isinstance(value, str | None):
        body += rect(*shape, fill=colours[1], fill_opacity=0.18) if words and not striped else ""
    elif math.isnan(value):
        body += rect(*shape, fill="none", stroke=RED, stroke_width=2, stroke_dasharray="4 3")
        ink = RED
    elif value <= -1e8:
        striped = True
    elif value:
        depth = 0.62 * min(1.0, abs(float(value)) / limit)
        body += rect(*shape, fill=colours[int(value > 0)], fill_opacity=depth)
    if striped:
        body += hatch(*shape)
    return body + text(width / 2, CELL_HEIGHT / 2, words, fill=ink, bold=ink == RED)


def _frame(cell: Cell, step: tuple[float, float], colour: str) -> str:
    width, height = max(step[0] - 3, 12), max(step[1] - 3, 12)  # a heat map's cells are too small
    x, y = (cell[1] + 0.5) * step[0] - width / 2, (cell[0] + 0.5) * step[1] - height / 2
    style = {"fill": "none", "stroke": colour, "stroke_width": 2.4, "pointer_events": "none"}
    frame = rect(x, y, width, height, **style)
    if colour == RED and width > 20:
        frame += element("path", d=f"M{x + width - 12:.1f} {y:.1f}h12v12z", fill=RED)
    return frame


def _heat_size(rows: int, columns: int) -> tuple[float, float]:
    cell = min(24, 640 / columns, 320 / rows)
    return max(120, cell * columns), max(min(24 * rows, 160), cell * rows)


def _thinned(labels: Sequence[object], step: float, room: float) -> list[tuple[float, object]]:
    """Each label's place, skipping labels by powers of two until they have room."""
    every = 2 ** max(0, math.ceil(math.log2(room / step)))
    return [((index + 0.5) * step, labels[index]) for index in range(0, len(labels), every)]


def _row_labels(
    labels: Sequence[object] | None, axis: str, step: float, height: float
) -> tuple[str, float]:
    placed = _thinned(labels or [], step, 18 if step > 12 else 30)
    body = "".join(text(-8, y, words, anchor="end") for y, words in placed)
    left = max((text_width(words) + 10 for _, words in placed), default=0)
    if axis and text_width(axis, 15) <= height + 30:
        body, left = body + text(-left - 12, height / 2, axis, 15, fill=MUTED, turn=-90), left + 22
    elif axis:  # too long to stand on end
        body += text(-left - 8, height / 2, axis, 15, fill=MUTED, anchor="end")
        left += text_width(axis, 15) + 10
    return body, left


def _column_labels(
    labels: Sequence[object] | None, axis: str, step: float, width: float
) -> tuple[str, float, float]:
    labels = labels or []
    widest = max(map(text_width, labels), default=0)
    overhang = max(0, (text_width(axis, 15) - width) / 2)
    if widest <= step - 3 or isinstance(labels, range):
        placed = _thinned(labels, step, widest + (3 if widest <= step - 3 else 24))
        body = "".join(text(x, -13, words) for x, words in placed)
        top = 25.0 if placed else 0
    else:
        placed = _thinned(labels, step, 22)
        body = "".join(text(x - 4, -10, words, anchor="start", turn=-40) for x, words in placed)
        top = 0.65 * widest + 18
        overhang = max(overhang, *(x + 0.77 * text_width(words) - width for x, words in placed))
    if axis:
        body, top = body + text(width / 2, -top - 11, axis, 15, fill=MUTED), top + 22
    return body, top, overhang


def _describe(table: np.ndarray, title: str, digits: int | None) -> str:
    shape = f"{title or 'A grid'}, {len(table)} by {table.shape[1]}"
    if table.size > 36:
        return f"{shape}."
    return f"{shape}: " + "; ".join(", ".join(line) for line in _written(table, digits)) + "."
