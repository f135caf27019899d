"""Bars, lines and scattered points."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from figures.grids import plain
from figures.picture import LINE, STAGE_TEXT, Picture, shortened, titled
from figures.style import COLOURS, INK, MUTED, PANEL, RED, RULE, hue
from figures.svg import Point, arrow, element, hooks, line, moved, number, rect, text, text_width

# One for each colour, so that series differ by more than colour.
DASHES = [None, "8 4", "2 4", "10 4 2 4", "16 5", "2 9", "9 4 2 4 2 4"]


def bars(
    values: Any,
    labels: Sequence[object] | None = None,
    *,
    title: str = "",
    caption: str = "",
    marked: Collection[int] = (),
    colour: str = "blue",
    digits: int = 2,
    limit: float | None = None,
    width: float = 220,
    name: str = "",
    clickable: bool = False,
    alt: str = "",
) -> Picture:
    """A labelled bar for each value, or for each item of a dict. `marked` holds indices."""
    if isinstance(values, Mapping):
        labels, values = list(values), list(values.values())
    amounts = [float(value) for value in plain(values)]
    labels = range(len(amounts)) if labels is None else labels
    finite = [0, *filter(math.isfinite, amounts)]
    low, high = min(finite), limit or max(finite)
    scale = width / (high - low or 1)
    left = max(map(text_width, labels)) * 1.07 + 12
    right = max(text_width(number(amount, digits)) for amount in amounts) + 12
    body = ""
    for index, (words, amount) in enumerate(zip(labels, amounts, strict=True)):
        y, bold, written = 32 * index, index in marked, number(amount, digits)
        length = min(amount, high) * scale if math.isfinite(amount) else 0
        paint = {"fill": hue(colour), "fill_opacity": 0.95 if bold else 0.55}
        bar = rect(0, y, left + width + right, 30, fill="transparent")
        bar += rect(left, y + 3, width, 24, fill=PANEL)
        bar += rect(left - low * scale + min(0, length), y + 3, abs(length), 24, **paint)
        if bold:
            bar += rect(left, y + 3, width, 24, fill="none", stroke=INK, stroke_width=2)
        bar += text(left - 8, y + 15, words, anchor="end", bold=bold)
        ink = RED if math.isnan(amount) else INK
        bar += text(left + width + 8, y + 15, written, anchor="start", bold=bold, fill=ink)
        about = hooks(f"{name}:{index}:0", f"{words}: {written}") if clickable else {}
        body += element("g", bar, data_bar=f"{name}:{index}" if name else None, **about)
    listed = ", ".join(f"{w} {number(a, digits)}" for w, a in zip(labels, amounts, strict=True))
    alt = alt or f"{title or 'Bars'}: {listed}."
    height = 32 * len(amounts) - 2
    picture = Picture(body, left + width + right, height, alt, (left + width / 2, height / 2))
    return titled(picture, title, caption)


def stage_bars(
    amounts: Sequence[float],
    labels: Sequence[str],
    *,
    row_height: float,
    title: str,
    name: str,
    labelled: bool = True,
    clickable: int = 0,
    crossed: Collection[int] = (),
    marked: Collection[int] = (),
    colour: str = "blue",
    digits: int = 2,
    limit: float | None = None,
) -> Picture:
    """Bars in a stage's large text, of a width that the amounts do not change.

    The first `clickable` bars are buttons. `crossed` ones get a ×, and `marked` ones are red.
    A last label may have no amount.
    """
    left, width, right = 280 if labelled else 0, 125, 84
    finite = [0, *filter(math.isfinite, amounts)]
    low, high = min(finite), limit or max(finite)
    scale, body = width / (high - low or 1), ""
    for index, (words, amount) in enumerate(itertools.zip_longest(labels, amounts)):
        y = LINE + row_height * index
        middle, thick = y + row_height / 2, row_height - 8
        bar = rect(0, y, left + width + right, row_height, fill="transparent")
        if labelled:
            bar += text(left - 8, middle, shortened(words, left - 8), STAGE_TEXT, anchor="end")
        if amount is None:
            body += bar
            continue
        written = number(amount, digits) + (" ×" if index in crossed else "")
        length = min(amount, high) * scale if math.isfinite(amount) else 0
        is_red = index in marked or math.isnan(amount)
        paint = {"fill": RED if is_red else hue(colour), "fill_opacity": 0.7}
        bar += rect(left, y + 4, width, thick, fill=PANEL)
        bar += rect(left - low * scale + min(0, length), y + 4, abs(length), thick, **paint)
        ink = RED if is_red else INK
        bar += text(left + width + 6, middle, written, STAGE_TEXT, anchor="start", fill=ink)
        about = hooks(f"{name}:{index}:0", f"{words}: {written}") if index < clickable else {}
        flag = "true" if index in marked else None
        body += element("g", bar, data_bar=f"{name}:{index}", data_marked=flag, **about)
    body += text(left + (width + right) / 2 - 12, LINE / 2, title, STAGE_TEXT, bold=True)
    listed = ", ".join(f"{w} {number(a, digits)}" for w, a in zip(labels, amounts, strict=False))
    height = LINE + row_height * len(labels)
    return Picture(body, left + width + right, height, f"{title}: {listed}.")


def lines(
    series: Mapping[str, Any],
    x: Any = None,
    *,
    title: str = "",
    caption: str = "",
    x_axis: str = "",
    y_axis: str = "",
    log_x: bool = False,
    log_y: bool = False,
    points: Mapping[str, Point] | None = None,
    size: tuple[float, float] = (480, 240),
    alt: str = "",
) -> Picture:
    """A line for each named series, over `x` or over 0, 1, 2... `points` are labelled dots.

    A series may bring its own x, as the pair (xs, ys). What cannot be plotted is left out.
    """
    curves = {}
    for name, ys in series.items():
        xs, ys = ys if isinstance(ys, tuple) and hasattr(ys[0], "__len__") else (x, ys)
        pairs = zip(range(len(ys)) if xs is None else plain(xs), plain(ys), strict=True)
        curves[name] = [
            (float(a), float(b)) for a, b in pairs if _plottable(a, log_x) and _plottable(b, log_y)
        ]
    dots = {words: (float(a), float(b)) for words, (a, b) in (points or {}).items()}
    everything = [*itertools.chain(*curves.values()), *dots.values()]
    across = _Axis.over([a for a, _ in everything], size[0], log_x, tight=True)
    up = _Axis.over([b for _, b in everything], size[1], log_y)
    body, key_width = "", 0.0
    pens = zip(itertools.cycle(COLOURS.values()), itertools.cycle(DASHES))
    for index, ((name, curve), (colour, dash)) in enumerate(
        zip(curves.items(), pens, strict=False)
    ):
        placed = [(across.place(a), up.length - up.place(b)) for a, b in curve]
        body += line(placed, colour, 2.5, stroke_dasharray=dash)
        if len(curves) > 1:
            left, y = size[0] + 16, 10 + 24 * index
            body += line([(left, y), (left + 28, y)], colour, 2.5, stroke_dasharray=dash)
            body += text(left + 34, y, name, 15, anchor="start")
            key_width = max(key_width, 52 + text_width(name, 15))
    for words, (a, b) in dots.items():
        body += _dot((across.place(a), up.length - up.place(b)), words, INK, size[0])
    alt = alt or f"{title or 'A plot'}: {', '.join(series)}, against {x_axis or 'x'}."
    return titled(_framed(body, across, up, x_axis, y_axis, key_width, alt), title, caption)


def scatter(
    points: Any,
    labels: Sequence[object] | None = None,
    *,
    title: str = "",
    caption: str = "",
    x_axis: str = "",
    y_axis: str = "",
    arrows: bool = False,
    links: Sequence[tuple[int, int]] = (),
    colours: Sequence[str] | None = None,
    size: tuple[float, float] = (340, 300),
    alt: str = "",
) -> Picture:
    """Labelled points, from (n, 2) values or from a dict.

    `arrows` draws each as a vector from the origin, on axes of one scale, so that angles are
    true. `links` are arrows from one point to another, by index.
    """
    if isinstance(points, Mapping):
        labels, points = list(points), list(points.values())
    pairs = [(float(a), float(b)) for a, b in plain(points)]
    labels = labels or [""] * len(pairs)
    xs, ys = ([*axis, 0.0] if arrows else list(axis) for axis in zip(*pairs, strict=True))
    across, up = _Axis.over(_padded(xs), size[0], False), _Axis.over(_padded(ys), size[1], False)
    if arrows:
        scale = min(axis.length / (axis.high - axis.low) for axis in (across, up))
        across.length, up.length = (scale * (axis.high - axis.low) for axis in (across, up))
    origin, *placed = [(across.place(a), up.length - up.place(b)) for a, b in [(0, 0), *pairs]]
    body = "".join(arrow([placed[a], placed[b]], stroke_dasharray="5 4") for a, b in links)
    for point, words, colour in zip(placed, labels, colours or ["blue"] * len(pairs), strict=True):
        body += arrow([origin, point], hue(colour), 2.6) if arrows else ""
        body += _dot(point, words, None if arrows else hue(colour), across.length)
    listed = ", ".join(
        f"{words} at ({number(a)}, {number(b)})"
        for words, (a, b) in zip(labels, pairs, strict=True)
        if words
    )
    alt = alt or f"{title or 'Points'}: {listed}."
    return titled(_framed(body, across, up, x_axis, y_axis, 0, alt), title, caption)


@dataclass
class _Axis:
    """Limits and ticks are powers of ten on a logarithmic axis."""

    low: float
    high: float
    step: float
    length: float
    log: bool

    @classmethod
    def over(cls, values: list[float], length: float, log: bool, tight: bool = False) -> "_Axis":
        values = [math.log10(value) for value in values] if log else values
        low, high = (float(f"{end(values, default=0):.5g}") for end in (min, max))
        if high == low:
            low, high = low - 1, high + 1
        rough = (high - low) / max(2, length / 55)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough * 0.999)
        step = max(step, 1) if log else step
        if log or not tight:
            low, high = step * math.floor(low / step + 1e-3), step * math.ceil(high / step - 1e-3)
        return cls(low, max(high, low + step), step, length, log)

    def place(self, value: float) -> float:
        value = math.log10(value) if self.log else value
        return round((value - self.low) / (self.high - self.low) * self.length, 1)

    def ticks(self) -> list[tuple[float, str]]:
        first = math.ceil(self.low / self.step - 1e-6)
        values = [n * self.step for n in range(first, math.floor(self.high / self.step + 1e-6) + 1)]
        values = [10**value for value in values] if self.log else values
        return [(self.place(v), f"{v:g}".replace("e-0", "e-").replace("-", "−")) for v in values]


def _plottable(value: float, log: bool) -> bool:
    return math.isfinite(value) and (value > 0 or not log)


def _padded(values: list[float]) -> list[float]:
    room = 0.1 * (max(values) - min(values))
    return [min(values) - room, max(values) + room]


def _dot(point: Point, words: object, colour: str | None, width: float) -> str:
    x, y = point
    half = text_width(words) / 2
    dot = element("circle", cx=x, cy=y, r=5, fill=colour) if colour else ""
    return dot + (text(min(max(x, half), width - half), y - 15, words) if words else "")


def _framed(
    body: str, across: _Axis, up: _Axis, x_axis: str, y_axis: str, right: float, alt: str
) -> Picture:
    width, height, frame = across.length, up.length, ""
    for x, words in across.ticks():
        frame += line([(x, 0), (x, height)], MUTED if words == "0" else RULE, 0.8)
        frame += text(x, height + 15, words, 14, fill=MUTED)
    for y, words in up.ticks():
        frame += line([(0, height - y), (width, height - y)], MUTED if words == "0" else RULE, 0.8)
        frame += text(-8, height - y, words, 14, anchor="end", fill=MUTED)
    left = max(text_width(words, 14) for _, words in up.ticks()) + 10 + (26 if y_axis else 0)
    frame += text(width / 2, height + 38, x_axis, 15, fill=MUTED) if x_axis else ""
    frame += text(9 - left, height / 2, y_axis, 15, fill=MUTED, turn=-90) if y_axis else ""
    size = (left + width + max(right, 14), height + (58 if x_axis else 34))
    return Picture(moved(frame + body, left, 10), *size, alt, (left + width / 2, 10 + height / 2))
