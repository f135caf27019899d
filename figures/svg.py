"""SVG elements as strings. Every number is rounded, and every text is escaped."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from html import escape

from figures.style import GREY, INK, MUTED

Point = tuple[float, float]

NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def safe(words: object) -> str:
    """Text that stays text, inside an element or an attribute."""
    return _escaped(str(words))


@lru_cache(maxsize=4096)  # a redrawn picture is mostly the same few strings
def _escaped(words: str) -> str:
    return escape(NOT_XML.sub("\ufffd", words))


def rounded(value: float) -> str:
    return f"{round(value, 2) + 0:g}"  # adding 0 turns -0.0 into 0.0


def element(name: str, content: str = "", /, **attributes: object) -> str:
    """`stroke_width=2` becomes stroke-width="2". An attribute that is None is left out."""
    written = "".join(
        f' {key.replace("_", "-")}="{rounded(value) if isinstance(value, float) else safe(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return f"<{name}{written}>{content}</{name}>" if content else f"<{name}{written}/>"


def text_width(words: object, size: float = 16) -> float:
    """An estimate that needs no font, so that a layout is the same on every machine."""
    return size * _ems(str(words))


@lru_cache(maxsize=4096)
def _ems(words: str) -> float:
    return max(sum(map(_advance, line)) for line in words.split("\n"))


def _advance(character: str) -> float:
    if unicodedata.category(character) == "Mn":
        return 0.1
    if character in " .,:;'!|()[]ijlftrI":
        return 0.31
    if character in "mwMW@%→∞…" or unicodedata.east_asian_width(character) == "W":
        return 0.92
    return 0.72 if character.isupper() or "\u0900" <= character <= "\u0d7f" else 0.57


def text(
    x: float,
    y: float,
    words: object,
    size: float = 16,
    *,
    anchor: str = "middle",
    fill: str = INK,
    bold: bool = False,
    turn: int = 0,
) -> str:
    """Text centred on `y`. A newline starts another line."""
    lines = str(words).split("\n")
    first = y + size * (0.35 - 0.62 * (len(lines) - 1))
    return "".join(
        element(
            "text",
            safe(line),
            x=x,
            y=first + 1.24 * size * index,
            font_size=size,
            text_anchor=anchor,
            fill=fill,
            font_weight="bold" if bold else None,
            transform=f"rotate({turn} {rounded(x)} {rounded(y)})" if turn else None,
        )
        for index, line in enumerate(lines)
    )


def rect(x: float, y: float, width: float, height: float, **style: object) -> str:
    return element("rect", x=x, y=y, width=width, height=height, **{"rx": 5, **style})


def frame(x: float, y: float, width: float, height: float, colour: str, **style: object) -> str:
    """An outline that picks out a cell, and lets a click through to it."""
    pen = {"fill": "none", "stroke": colour, "stroke_width": 2.4, "pointer_events": "none"}
    return rect(x, y, width, height, **pen, **style)


def box(
    x: float, y: float, width: float, height: float, colour: str, *, strong: bool = False
) -> str:
    """A tinted box with an outline. A strong one is heavier in both."""
    tint, line = (0.34, 3) if strong else (0.14, 1.3)
    style = {"fill": colour, "fill_opacity": tint, "stroke": colour, "stroke_width": line}
    return rect(x, y, width, height, rx=7, **style)


def line(points: Iterable[Point], colour: str = MUTED, width: float = 1.6, **style: object) -> str:
    path = " ".join(f"{rounded(x)},{rounded(y)}" for x, y in points)
    pen = {"stroke": colour, "stroke_width": width, "stroke_linejoin": "round"}
    return element("polyline", points=path, fill="none", **pen, **style)


def arrow(points: Sequence[Point], colour: str = MUTED, width: float = 1.8, **style: object) -> str:
    """A line through the points, with a head at the last."""
    (x0, y0), (x, y) = points[-2:]
    length = math.hypot(x - x0, y - y0) or 1
    head = 5 + 1.6 * width
    dx, dy = head * (x - x0) / length, head * (y - y0) / length
    corners = [(x, y), (x - dx + dy / 2, y - dy - dx / 2), (x - dx - dy / 2, y - dy + dx / 2)]
    tip = " ".join(f"{rounded(a)},{rounded(b)}" for a, b in corners)
    shaft = line([*points[:-1], (x - 0.8 * dx, y - 0.8 * dy)], colour, width, **style)
    return shaft + element("polygon", points=tip, fill=colour)


@lru_cache(maxsize=256)
def hatch(x: float, y: float, width: float, height: float, colour: str = GREY) -> str:
    """Stripes over a rectangle: the look of whatever is blocked."""
    strokes = []
    for reach in range(11, int(width + height), 11):
        start, end = max(0, reach - height), min(reach, width)
        run = rounded(end - start)
        strokes.append(f"M{rounded(x + start)} {rounded(y + reach - start)}l{run}-{run}")
    return element("path", d="".join(strokes), stroke=colour, stroke_opacity=0.35, fill="none")


def moved(content: str, x: float, y: float) -> str:
    return element("g", content, transform=f"translate({rounded(x)} {rounded(y)})")


def hooks(key: str, label: str, *, pressed: bool | None = None) -> dict[str, object]:
    """Attributes that make a group a button in an explorer. A click reports `key`."""
    state = None if pressed is None else str(pressed).lower()
    return {"data_pick": key, "role": "button", "aria_label": label, "aria_pressed": state}


def number(value: float, digits: int = 2) -> str:
    """A number as a reader wants it: a real minus sign, no -0.00, and -1e9 kept short."""
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if abs(value) >= 100_000 or value == -10_000:
        mantissa, exponent = f"{value:.1e}".split("e")
        written = f"{mantissa.removesuffix('.0')}e{int(exponent)}"
    else:
        written = f"{round(value, digits) + 0:.{digits}f}"
    return written.replace("-", "−")
