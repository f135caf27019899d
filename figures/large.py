"""Rows and a plot in the large text of an explorer's stage."""

import math
from collections.abc import Sequence

from figures.picture import STAGE_TEXT, Picture, row, stage_joint, titled
from figures.style import BLUE, INK, MUTED, RULE
from figures.svg import element, line, moved, number, text


def large_row(*parts: Picture | str, gap: float = 6) -> Picture:
    """As `row`, with large words on its arrows."""
    return row(*(stage_joint(part) if isinstance(part, str) else part for part in parts), gap=gap)


def unit_plot(values: Sequence[float], first: int, chosen: int, title: str) -> Picture:
    """A line over x = first, first + 1..., with a dot on the `chosen` value.

    The y axis spans -1 to 1, or more if the values do, so a slow wave looks as flat as it is.
    """
    width, height, left = 400, 120, 64
    top = max([1, *(math.ceil(abs(value) - 1e-3) for value in values if math.isfinite(value))])
    points = {
        index: (round(index / (len(values) - 1) * width, 1), round(height / 2 * (1 - v / top), 1))
        for index, v in enumerate(values)
        if math.isfinite(v)
    }
    body = ""
    for y, tick in ((0, top), (height / 2, 0), (height, -top)):
        body += line([(0, y), (width, y)], RULE if tick else MUTED, 0.8)
        body += text(-10, y, number(tick, 0), STAGE_TEXT, anchor="end", fill=MUTED)
    every = 2 ** max(0, math.ceil(math.log2(len(values) / 4)))
    for index in range(-first % every, len(values), every):
        x = index / (len(values) - 1) * width
        body += line([(x, 0), (x, height)], RULE, 0.8)
        body += text(x, height + 22, number(first + index, 0), STAGE_TEXT, fill=MUTED)
    body += line(points.values(), BLUE, 2.5 if len(values) <= 128 else 1.2)
    if chosen in points:
        body += element("circle", cx=points[chosen][0], cy=points[chosen][1], r=5, fill=INK)
    size = (left + width + 24, height + 44)
    plot = Picture(moved(body, left, 10), *size, f"{title}.", (left + width / 2, 10 + height / 2))
    return titled(plot, title, large=True)
