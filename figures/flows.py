"""Boxes and arrows: a chain of steps, and two rows of words."""

from collections.abc import Collection, Sequence
from typing import Any

from figures.grids import plain
from figures.picture import STAGE_TEXT, Picture, shortened, titled
from figures.style import MUTED, PURPLE, RED, hue
from figures.svg import Point, arrow, box, element, line, text, text_width


def flow(
    steps: Sequence[str],
    shapes: Sequence[str] = (),
    *,
    skips: Sequence[tuple[int, int]] = (),
    lit: Collection[int] = (),
    colours: Sequence[str | None] | None = None,
    vertical: bool = False,
    title: str = "",
    caption: str = "",
    alt: str = "",
) -> Picture:
    """A box for each step, left to right or top to bottom. A newline in a step breaks its line.

    `shapes[i]` is what leaves step i. `skips` are arrows round the boxes, as (from, to) indices,
    and `lit` holds the indices to stress. A step whose colour is None is bare text.
    """
    shapes = [*shapes, *[""] * (len(steps) - len(shapes))]
    colours = colours or ["blue"] * len(steps)
    widths = [text_width(step) * 1.07 + 24 for step in steps]
    height = 20 * max(step.count("\n") for step in steps) + 42
    lane = 18 * len(skips) + (6 if skips else 0)  # room for the skip arrows
    shape_widths = [text_width(shape, 14) for shape in shapes]
    if vertical:
        widths = [max(widths)] * len(steps)
        centres = [
            (lane + widths[0] / 2, height / 2 + i * (height + 30)) for i in range(len(steps))
        ]
        size = (lane + widths[0] + 12 + max(shape_widths), centres[-1][1] + height / 2)
        middle = (centres[0][0], size[1] / 2)
    else:
        slots = [max(pair) for pair in zip(widths, shape_widths, strict=True)]
        centres = [
            (sum(slots[:i]) + 32 * i + slot / 2, lane + height / 2) for i, slot in enumerate(slots)
        ]
        size = (centres[-1][0] + slots[-1] / 2, lane + height + (26 if any(shapes) else 0))
        middle = (size[0] / 2, centres[0][1])

    def edge(index: int, dx: int, dy: int) -> Point:
        x, y = centres[index]
        return x + dx * (widths[index] / 2 + 2), y + dy * (height / 2 + 2)

    body = ""
    for index, (step, shape, colour) in enumerate(zip(steps, shapes, colours, strict=True)):
        (x, y), width = centres[index], widths[index]
        if colour:
            corner = (x - width / 2, y - height / 2)
            body += box(*corner, width, height, hue(colour), strong=index in lit)
        body += text(x, y, step, bold=index in lit)
        if shape and vertical:
            body += text(x + width / 2 + 12, y, shape, 14, anchor="start", fill=MUTED)
        elif shape:
            body += text(x, y + height / 2 + 16, shape, 14, fill=MUTED)
        if index:
            dx, dy = (0, 1) if vertical else (1, 0)
            body += arrow([edge(index - 1, dx, dy), edge(index, -dx, -dy)])
    for index, (start, end) in enumerate(skips):
        out = 2 + 18 * index
        a, b = (edge(step, -1, 0) if vertical else edge(step, 0, -1) for step in (start, end))
        detour = [(out, a[1]), (out, b[1])] if vertical else [(a[0], out), (b[0], out)]
        body += arrow([a, *detour, b], PURPLE, 2.2)
    alt = alt or ", then ".join(" ".join(step.split()) for step in steps) + "."
    return titled(Picture(body, *size, alt, middle), title, caption)


def alignment(
    top: Sequence[str],
    bottom: Sequence[str],
    links: Any = (),
    *,
    marked: Collection[tuple[int, int]] = (),
    top_label: str = "",
    bottom_label: str = "",
    glosses: Sequence[str] = (),
    colours: tuple[str, str] = ("green", "blue"),
    title: str = "",
    caption: str = "",
    alt: str = "",
) -> Picture:
    """Two rows of words, with arrows from the top row to the bottom one.

    `links` holds (top, bottom) or (top, bottom, weight) for each arrow, or is a tensor of
    weights in the shape (top, bottom). `marked` links are red and dashed. `glosses` stand under
    the bottom row.
    """
    if hasattr(links, "shape"):
        weights = plain(links).tolist()
        links = [(i, j, weight) for i, row in enumerate(weights) for j, weight in enumerate(row)]
    width = max(text_width(word, 17) for word in [*top, *bottom, *glosses]) + 22
    left = max(text_width(words, 15) + 14 if words else 0 for words in (top_label, bottom_label))

    def x(index: int) -> float:
        return left + index * (width + 10) + width / 2

    body = ""
    strips = zip((top, bottom), (0, 104), colours, (top_label, bottom_label), strict=True)
    for words, y, colour, name in strips:
        body += text(left - 12, y + 19, name, 15, anchor="end", fill=MUTED) if name else ""
        for index, word in enumerate(words):
            body += box(x(index) - width / 2, y, width, 38, hue(colour))
            body += text(x(index), y + 19, word, 17)
    body += "".join(text(x(j), 158, gloss, 15, fill=MUTED) for j, gloss in enumerate(glosses))
    for i, j, *weight in links:
        lean = max(-width / 3, min(width / 3, 7 * (i - j)))  # keeps the arrows' heads apart
        ends = [(x(i), 41.0), (x(j) + lean, 101.0)]
        if weight and weight[0] >= 0.02:
            body += line(ends, PURPLE, 0.6 + 7 * weight[0], stroke_opacity=0.25 + 0.7 * weight[0])
        elif not weight and (i, j) not in marked:
            body += arrow(ends)
    for i, j in sorted(marked):
        body += arrow([(x(i), 41), (x(j), 101)], RED, 2.4, stroke_dasharray="6 4")
    size = (x(max(len(top), len(bottom)) - 1) + width / 2, 168 if glosses else 142)
    alt = alt or f"The words {' '.join(top)}, above the words {' '.join(bottom)}."
    return titled(Picture(body, *size, alt, ((left + size[0]) / 2, 71)), title, caption)


def wrapped(words: Sequence[str], width: float, *, name: str = "") -> Picture:
    """A box for each word, in as many lines of `width` as they need, in a stage's large text."""
    body, x, y, widest, height = "", 0.0, 0, 0.0, 29
    for index, word in enumerate(words):
        word = shortened(word, width / 3)
        size = text_width(word, STAGE_TEXT) + 14
        if x + size > width:
            x, y = 0, y + height + 4
        drawn = box(x, y, size, height, hue("blue"))
        drawn += text(x + size / 2, y + height / 2, word, STAGE_TEXT)
        body += element("g", drawn, data_cell=f"{name}:0:{index}" if name else None)
        widest, x = max(widest, x + size), x + size + 5
    return Picture(body, widest, y + height, f"The tokens {' '.join(words)}.")
