"""The words and numbers along a grid's two axes."""

import math
from collections.abc import Sequence

from figures.style import MUTED
from figures.svg import text, text_width

SLANT = 40  # degrees, for column labels that are wider than their columns


def row_labels(
    labels: Sequence[object], axis: str, height: float, size: float
) -> tuple[str, float]:
    """The labels, left of x = 0, and how far they reach."""
    step = height / max(1, len(labels))
    room = 1.1 * size if step > 0.75 * size else 1.85 * size
    placed = _thinned(labels, [(i + 0.5) * step for i in range(len(labels))], step, room)
    body = "".join(text(-8, y, words, size, anchor="end") for y, words in placed)
    left = max((text_width(words, size) + 10 for _, words in placed), default=0)
    if axis and text_width(axis, size) <= height + 30:
        body += text(-left - 0.7 * size, height / 2, axis, size, fill=MUTED, turn=-90)
        left += 1.3 * size
    elif axis:  # too long to stand on end
        body += text(-left - 8, height / 2, axis, size, fill=MUTED, anchor="end")
        left += text_width(axis, size) + 10
    return body, left


def column_labels(
    labels: Sequence[object], axis: str, edges: Sequence[float], size: float
) -> tuple[str, float, float]:
    """The labels, above y = 0; how far up they reach; and how far past the last of the `edges`."""
    width, step = edges[-1], edges[-1] / (len(edges) - 1)
    middles = [(edges[j] + edges[j + 1]) / 2 for j in range(len(labels))]
    is_counting = isinstance(labels, range)
    widths = [text_width(words, size) for words in (labels[-1:] if is_counting else labels)]
    widest, overhang = max(widths, default=0), (text_width(axis, size) - width) / 2
    all_fit = all(each <= edges[j + 1] - edges[j] - 3 for j, each in enumerate(widths))
    if all_fit or is_counting:
        placed = _thinned(labels, middles, step, step if all_fit else widest + 1.5 * size)
        body = "".join(text(x, -0.8 * size, words, size) for x, words in placed)
        top, reach = 1.5 * size if placed else 0, 0.5
    else:
        placed = _thinned(labels, middles, step, 1.35 * size)
        slanted = (text(x - 4, -10, w, size, anchor="start", turn=-SLANT) for x, w in placed)
        body = "".join(slanted)
        top = math.sin(math.radians(SLANT)) * widest + 10 + size / 2
        reach = math.cos(math.radians(SLANT))
    ends = [x + reach * text_width(words, size) - width for x, words in placed]
    if axis:
        body += text(width / 2, -top - 0.65 * size, axis, size, fill=MUTED)
        top += 1.3 * size
    return body, top, max(0, overhang, *ends)


def _thinned(
    labels: Sequence[object], places: Sequence[float], step: float, room: float
) -> list[tuple[float, object]]:
    """Each label's place, skipping labels by powers of two until they have room."""
    every = 2 ** max(0, math.ceil(math.log2(room / step)))
    return [(places[index], labels[index]) for index in range(0, len(labels), every)]
