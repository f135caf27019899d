"""Rows of tokens in which each byte has one column, so that a merged token lies over its parts."""

from collections.abc import Collection, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from figures.picture import STAGE_TEXT, Picture, shortened
from figures.spelling import spelt
from figures.style import MUTED, hue
from figures.svg import box, element, text, text_width

COLUMN, HEIGHT, GAP = 39, 29, 12


class Strip(NamedTuple):
    """`words` stand in place of the tokens' spellings. With no `colour` there are no boxes."""

    name: str
    tokens: Sequence[bytes]
    colour: str = ""
    strong: Collection[int] = ()
    marked: Collection[int] = ()
    words: Sequence[object] = ()


def strips(rows: Sequence[Strip], columns: int = 20, most_bands: int = 2) -> Picture:
    """The rows, one under another. After `columns` bytes they all go on in another band."""
    left = max(text_width(row.name, STAGE_TEXT) for row in rows) + 10
    longest = min(max(len(b"".join(row.tokens)) for row in rows), columns * most_bands)
    bands, band_height = range(0, max(longest, 1), columns), HEIGHT * len(rows) + GAP
    body = ""
    for line, row in enumerate(rows):
        tops = {first: first // columns * band_height + line * HEIGHT for first in bands}
        for y in tops.values():
            body += text(left - 10, y + HEIGHT / 2, row.name, STAGE_TEXT, anchor="end", fill=MUTED)
        for index, (start, end) in enumerate(pairwise(accumulate(map(len, row.tokens), initial=0))):
            spans = [  # a token that crosses the end of a band has two
                (left + COLUMN * (low - first), y, COLUMN * (high - low))
                for first, y in tops.items()
                if (low := max(start, first)) < (high := min(end, first + columns))
            ]
            body += _token(row, index, spans) if spans else ""
    size = (left + COLUMN * min(longest, columns), band_height * len(bands) - GAP)
    said = (f"{r.name}: {', '.join(map(str, r.words or map(spelt, r.tokens)))}." for r in rows)
    return Picture(body, *size, " ".join(said))


def _token(row: Strip, index: int, spans: list[tuple[float, int, int]]) -> str:
    is_marked, drawn = index in row.marked, ""
    if row.colour:
        colour, strong = hue("red" if is_marked else row.colour), is_marked or index in row.strong
        for x, y, width in spans:
            drawn += box(x + 1.5, y + 1.5, width - 3, HEIGHT - 3, colour, strong=strong)
    (x, y, width), *others = sorted(spans, key=lambda span: -span[2])
    dots = "".join(
        text(at + size / 2, top + HEIGHT / 2, "…", STAGE_TEXT) for at, top, size in others
    )
    words = str(row.words[index]) if row.words else spelt(row.tokens[index])
    drawn += text(x + width / 2, y + HEIGHT / 2, shortened(words, width), STAGE_TEXT)
    flag = "true" if is_marked else None
    return element("g", drawn, data_cell=f"{row.name}:0:{index}", data_marked=flag) + dots
