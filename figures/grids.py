"""The grid: a matrix with its numbers in its cells and words on its axes."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from figures.grid_labels import column_labels, row_labels
from figures.heat import BLOCKING, block_for, heat_map, legend
from figures.picture import STAGE_TEXT, Picture, titled
from figures.style import BLOCKED, BLUE, GREY, INK, ON_BLOCKED, ORANGE, PANEL, RED, hue
from figures.svg import element, frame, hatch, hooks, moved, number, rect, text, text_width

MOST_ROWS, MOST_COLUMNS = 16, 20  # past either, numbers give way to a heat map
MOST_FRAMES = 32  # a heat map paints its flagged cells, and frames them too if they are few


class Measures(NamedTuple):
    text: float
    cell_height: float
    narrowest_cell: float
    number_padding: float
    word_padding: float
    finest_pixel: float  # of a heat map: it stays a whole pixel on the smallest screen


PAGE, STAGE = Measures(16, 38, 42, 13, 13, 1.25), Measures(STAGE_TEXT, 30, 32, 5, 9, 1.62)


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
    widths: Sequence[float] | None = None,
    large: bool = False,
    name: str = "",
    clickable: bool = False,
    alt: str = "",
) -> Picture:
    """Draw a tensor, an array or lists, of numbers or of text. One axis alone makes one row.

    `marked` cells get a red frame and a flag, `outlined` ones a plain frame, and `hatched` ones
    the stripes of -inf. Each is a list of (row, column), or booleans in the shape of `values`.
    `limit` is the value with the deepest colour. `compact` asks for a heat map or forbids one,
    and `size` is a heat map's width and height. `widths` lines columns up with another grid's.
    `large`, `name` and `clickable` are for explorers: a large grid has a stage's text.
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
    measures = STAGE if large else PAGE

    if compact:
        width, height = size or _heat_size(*table.shape)
        edges = np.linspace(0, width, table.shape[1] + 1).tolist()
        block = block_for(table.shape, (width, height), measures.finest_pixel)
        body = heat_map(table, (width, height), block, limit, colours, flags)
        if clickable:
            about = {**hooks(name, title or name), "data_shape": "{},{}".format(*table.shape)}
            body += rect(0, 0, width, height, fill="transparent", **about)
        rows, columns = rows or range(len(table)), columns or range(table.shape[1])
    else:
        written = _written(table, digits)
        widths = widths or _widths(written, measures, has_words=table.dtype == object)
        edges, body = [0.0, *accumulate(widths)], ""
        width, height = edges[-1], measures.cell_height * len(table)
        for (i, j), value in np.ndenumerate(table):
            words = written.item(i, j)
            cell = _cell(value, words, widths[j], measures, limit, colours, stripes.item(i, j))
            about = {"data_cell": f"{name}:{i}:{j}"} if name else {}
            if name and flags[i, j]:
                about["data_marked"] = "true"
            if clickable:
                place = f"{rows[i] if rows else i}, {columns[j] if columns else j}"
                about |= hooks(f"{name}:{i}:{j}", f"{name}: {place}: {words}")
            at = f"translate({edges[j]:g} {i * measures.cell_height})"
            body += element("g", cell, transform=at, **about)

    step = height / len(table)
    body += _frames(frames, edges, step, INK)
    if not compact or np.count_nonzero(flags) <= MOST_FRAMES:
        body += _frames(flags, edges, step, RED)
    side, left = row_labels(rows or [], row_axis, height, measures.text)
    head, top, overhang = column_labels(columns or [], column_axis, edges, measures.text)
    left = max(left, (text_width(column_axis, measures.text) - width) / 2)
    whole_width, whole_height = left + width + overhang, top + height
    if compact:
        room = width if large else math.inf
        key, key_width, below = legend(table, block, limit, colours, flags, room, measures.text)
        body += moved(key, max(0, (width - key_width) / 2), height + 10)
        whole_width, whole_height = max(whole_width, left + key_width), whole_height + 10 + below
    body = moved(element("g", body + side + head, data_grid=name or None), left, top)
    alt = alt or _describe(table, title, digits)
    centre = (left + width / 2, top + height / 2)
    picture = Picture(body, whole_width, whole_height, alt, centre)
    return titled(picture, title, caption, large=large)


# The looks that attention has throughout the course.
query_by_key = partial(grid, row_axis="query", column_axis="key")
weights_grid = partial(grid, colour="green", limit=1)


def plain(values: Any) -> Any:
    """A tensor on any device as nested lists or an array; anything else as it is."""
    return values.detach().cpu().double().numpy() if hasattr(values, "detach") else values


def _table(values: Any) -> np.ndarray:
    """Floats, or objects if there is any text."""
    is_float32 = str(getattr(values, "dtype", "")) == "torch.float32"  # kept, as half the work
    values = values.numpy(force=True) if is_float32 else plain(values)
    table = np.atleast_2d(np.asarray(values))
    if table.dtype.kind in "UO":
        table = np.atleast_2d(np.asarray(values, dtype=object))
    if table.ndim != 2 or table.size == 0:
        raise ValueError(f"A grid shows one or two axes, none empty, not the shape {table.shape}.")
    return table if table.dtype.kind in "Of" else table.astype(float)


def _numbers(table: np.ndarray) -> np.ndarray:
    if table.dtype == object:
        table = np.array([v for v in table.flat if not isinstance(v, str | None)], dtype=float)
    return table[np.isfinite(table)]


def _largest(table: np.ndarray) -> float:
    """The largest size of a value, but for stand-ins for -inf, which would bleach the rest."""
    numbers = _numbers(table) if table.dtype == object else table
    sizes = np.abs(numbers)
    largest = sizes.max(initial=0, where=(numbers > BLOCKING) & (sizes < 1e8))
    return float(f"{largest:.4g}") or 1.0


def _cells(chosen: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Booleans in the table's shape, from booleans or from a list of (row, column)."""
    array = np.asarray(chosen.cpu() if hasattr(chosen, "cpu") else list(chosen))
    if array.dtype == bool:
        return np.broadcast_to(array, shape)
    cells = np.zeros(shape, dtype=bool)
    cells[tuple(array.astype(int).reshape(-1, 2).T)] = True
    return cells


def _written(table: np.ndarray, digits: int | None) -> np.ndarray:
    if digits is None:
        digits = 0 if (_numbers(table) % 1 == 0).all() else 2
    words = [v or "" if isinstance(v, str | None) else number(float(v), digits) for v in table.flat]
    return np.array(words, dtype=object).reshape(table.shape)


def _widths(written: np.ndarray, measures: Measures, *, has_words: bool) -> list[int]:
    """One width for all columns, but on a stage each column of words has its own."""
    padding = measures.word_padding if has_words else measures.number_padding
    needed = [max(text_width(words, measures.text) for words in line) for line in written.T]
    widths = [math.ceil(max(measures.narrowest_cell, each + padding)) for each in needed]
    return widths if has_words and measures is STAGE else [max(widths)] * len(widths)


@lru_cache(maxsize=2048)  # a click changes few cells
def _cell(
    value: Any,
    words: str,
    width: float,
    measures: Measures,
    limit: float,
    colours: tuple[str, str],
    striped: bool,
) -> str:
    inside = (width - 2, measures.cell_height - 2)
    is_text = isinstance(value, str | None)
    is_blocked = not is_text and value <= BLOCKING
    body = rect(1, 1, *inside, fill=BLOCKED if is_blocked else PANEL)
    ink = ON_BLOCKED if is_blocked else INK
    if is_text:
        if words and not striped:
            body += rect(1, 1, *inside, fill=colours[1], fill_opacity=0.18)
    elif math.isnan(value):
        body += rect(1, 1, *inside, fill="none", stroke=RED, stroke_width=2, stroke_dasharray="4 3")
        ink = RED
    elif not is_blocked and (depth := round(0.62 * min(1.0, abs(float(value)) / limit), 2)):
        body += rect(1, 1, *inside, fill=colours[int(value > 0)], fill_opacity=depth)
    if striped or is_blocked:
        body += hatch(1, 1, *inside, "#a9b0bb" if is_blocked else GREY)
    middle = (width / 2, measures.cell_height / 2)
    return body + text(*middle, words, measures.text, fill=ink, bold=ink == RED)


def _frames(cells: np.ndarray, edges: Sequence[float], step: float, colour: str) -> str:
    body = ""
    for index in np.flatnonzero(cells).tolist():
        i, j = divmod(index, cells.shape[1])
        width = max(edges[j + 1] - edges[j] - 3, 12)  # a heat map's cells are too small to frame
        height = max(step - 3, 12)
        x, y = (edges[j] + edges[j + 1] - width) / 2, (i + 0.5) * step - height / 2
        body += frame(x, y, width, height, colour)
        if colour == RED and width > 20:
            flag = f"M{x + width - 9:.1f} {y:.1f}h9v9z"
            body += element("path", d=flag, fill=RED, pointer_events="none")
    return body


def _heat_size(rows: int, columns: int) -> tuple[float, float]:
    cell = min(24, 640 / columns, 320 / rows)
    return max(120, cell * columns), max(min(24 * rows, 160), cell * rows)


def _describe(table: np.ndarray, title: str, digits: int | None) -> str:
    shape = f"{title or 'A grid'}, {len(table)} by {table.shape[1]}"
    if table.size > 36:
        return f"{shape}."
    return f"{shape}: " + "; ".join(", ".join(line) for line in _written(table, digits)) + "."
