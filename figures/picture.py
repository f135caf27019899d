"""A finished drawing, and ways to put several together."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from decoder_course.files import write_whole
from figures.style import FONT, MUTED, PAPER, RULE
from figures.svg import Point, arrow, element, moved, rect, text, text_width

MARGIN = 16
# An explorer's stage on a projector, less the margins, and the smallest text that it may hold.
STAGE_WIDTH, STAGE_HEIGHT, STAGE_TEXT = 1180 - 2 * MARGIN, 440 - 2 * MARGIN, 20
LINE = 25  # the height of a line of that text


@dataclass(frozen=True, repr=False)
class Picture:
    """SVG elements of a known size. It shows itself when it is a notebook cell's last value."""

    body: str
    width: float
    height: float
    alt: str
    centre: Point | None = None  # what `row` and `column` line up; the middle unless given

    @property
    def size(self) -> tuple[int, int]:
        """Width and height of the finished card, in pixels."""
        return math.ceil(self.width) + 2 * MARGIN, math.ceil(self.height) + 2 * MARGIN

    @property
    def svg(self) -> str:
        """A whole SVG document. It brings its own background, so it reads on any page."""
        width, height = self.size
        card = rect(0.5, 0.5, width - 1, height - 1, rx=10, fill=PAPER, stroke=RULE)
        return element(
            "svg",
            card + moved(self.body, MARGIN, MARGIN),
            xmlns="http://www.w3.org/2000/svg",
            width=width,
            height=height,
            viewBox=f"0 0 {width} {height}",
            font_family=FONT,
            role="img",
            aria_label=self.alt,
        )

    @property
    def data_uri(self) -> str:
        """The picture as an address, for an <img> or a Markdown image."""
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()

    def described(self, alt: str) -> "Picture":
        """The same picture with other alt text."""
        return replace(self, alt=alt)

    def save(self, path: str | Path) -> Path:
        """Write a .svg, or a .png at twice the size."""
        path = Path(path)
        if path.suffix.lower() == ".svg":
            write_whole(path, self.svg)
        elif path.suffix.lower() == ".png":
            import resvg_py

            write_whole(path, bytes(resvg_py.svg_to_bytes(svg_string=self.svg, zoom=2)))
        else:
            raise ValueError(f"A picture is saved as .svg or .png, not as {path.name!r}.")
        return path

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_html_(self) -> str:
        return element("img", src=self.data_uri, alt=self.alt, style="max-width:100%;height:auto")

    def __repr__(self) -> str:
        return f"<Picture: {self.alt}>"


def label(words: str, size: float = 16, *, bold: bool = False) -> Picture:
    """A few words as a picture. A newline starts another line."""
    width = text_width(words, size) * (1.07 if bold else 1)
    height = 1.24 * size * (words.count("\n") + 1)
    return Picture(text(width / 2, height / 2, words, size, bold=bold), width, height, words)


def shortened(words: str, width: float, size: float = STAGE_TEXT) -> str:
    """The words, or as many of their letters as fit in `width` before an ellipsis."""
    if text_width(words, size) <= width:
        return words
    while words and text_width(f"{words}…", size) > width:
        words = words[:-1]
    return f"{words}…"


def lines_of_text(
    lines: Sequence[tuple[Sequence[str], str]], width: float = STAGE_WIDTH
) -> Picture:
    """Lines for a stage, as (wordings, colour). Each shows its first wording that fits."""
    chosen = [
        (next((w for w in wordings if text_width(w, STAGE_TEXT) <= width), wordings[-1]), colour)
        for wordings, colour in lines
        if wordings[0]
    ]
    widest = min(width, max(text_width(words, STAGE_TEXT) for words, _ in chosen))
    body = "".join(
        text(widest / 2, LINE * (index + 0.5), shortened(words, width), STAGE_TEXT, fill=colour)
        for index, (words, colour) in enumerate(chosen)
    )
    return Picture(body, widest, LINE * len(chosen), " ".join(words for words, _ in chosen))


def row(
    *parts: Picture | str,
    title: str = "",
    caption: str = "",
    gap: float = 14,
    alt: str = "",
    level: bool = True,
) -> Picture:
    """Pictures side by side. Between them, "+" is a sign, and "-> softmax" a labelled arrow.

    Their centres are level, or with `level=False` their tops.
    """
    pictures = [_joint(part, down=False) for part in parts]
    middle = max(_centre(picture)[1] for picture in pictures)
    body, x, height = "", 0.0, 0.0
    for picture in pictures:
        y = middle - _centre(picture)[1] if level else 0
        body += moved(picture.body, x, y)
        x, height = x + picture.width + gap, max(height, y + picture.height)
    whole = Picture(body, x - gap, height, alt or _alt(pictures), ((x - gap) / 2, middle))
    return titled(whole, title, caption)


def column(
    *parts: Picture | str, title: str = "", caption: str = "", gap: float = 12, alt: str = ""
) -> Picture:
    """Pictures one above another. Strings are signs, words and arrows, as in `row`."""
    pictures = [_joint(part, down=True) for part in parts]
    middle = max(_centre(picture)[0] for picture in pictures)
    body, y, width = "", 0.0, 0.0
    for picture in pictures:
        x = middle - _centre(picture)[0]
        body += moved(picture.body, x, y)
        y, width = y + picture.height + gap, max(width, x + picture.width)
    whole = Picture(body, width, y - gap, alt or _alt(pictures), (middle, (y - gap) / 2))
    return titled(whole, title, caption)


def titled(picture: Picture, title: str = "", caption: str = "", *, large: bool = False) -> Picture:
    """The picture with a title above it and a caption below it.

    `large` is for a stage, where each is one line of the stage's text.
    """
    if not (title or caption):
        return picture
    if large:
        title_size = caption_size = STAGE_TEXT
        top, below = LINE * bool(title), LINE * bool(caption)
        title_y, caption_y = LINE / 2, LINE - 10.0
    else:
        title_size, caption_size = 18, 15
        top = 8 + 22 * (title.count("\n") + 1) if title else 0
        below = 8 + 19 * (caption.count("\n") + 1) if caption else 0
        title_y, caption_y = top / 2 - 4, below / 2 + 4
    x, y = _centre(picture)
    half = max(text_width(title, title_size) * 1.07, text_width(caption, caption_size)) / 2
    width = max(picture.width, 2 * half)
    left = (width - picture.width) / 2
    middle = min(max(x + left, half), width - half)
    body = moved(picture.body, left, top)
    if title:
        body += text(middle, title_y, title, title_size, bold=True)
    if caption:
        body += text(middle, top + picture.height + caption_y, caption, caption_size, fill=MUTED)
    return Picture(body, width, top + picture.height + below, picture.alt, (x + left, y + top))


def slot(picture: Picture, width: float) -> Picture:
    """The picture in the middle of at least this width, so that its neighbours keep still."""
    left = max(0, width - picture.width) / 2
    body, y = moved(picture.body, left, 0), _centre(picture)[1]
    width = picture.width + 2 * left
    return Picture(body, width, picture.height, picture.alt, (width / 2, y))


def placed(picture: Picture, width: float, height: float) -> Picture:
    """The picture in the middle of at least this room."""
    width, height = max(width, picture.width), max(height, picture.height)
    body = moved(picture.body, (width - picture.width) / 2, (height - picture.height) / 2)
    return Picture(body, width, height, picture.alt)


def stage_joint(part: str) -> Picture:
    """A sign, or an arrow as in `row`, in a stage's large text."""
    if not part.startswith("->"):
        return label(part, 28)
    words = part.removeprefix("->").strip()
    width, top = max(24, text_width(words, STAGE_TEXT)), LINE * len(words.splitlines()) + 8
    body = arrow([(0, top), (width, top)])
    body += text(width / 2, top / 2 - 4, words, STAGE_TEXT, fill=MUTED) if words else ""
    return Picture(body, width, top + 8, f"then {words}:" if words else "then:", (width / 2, top))


def fitted(picture: Picture, width: float, height: float, most: float = 1.4) -> Picture:
    """The picture, scaled to fill a space, but by no more than `most`."""
    scale = math.floor(100 * min(width / picture.width, height / picture.height, most)) / 100
    body = element("g", picture.body, transform=f"scale({scale})")
    return slot(Picture(body, scale * picture.width, scale * picture.height, picture.alt), width)


def _centre(picture: Picture) -> Point:
    return picture.centre or (picture.width / 2, picture.height / 2)


def _alt(pictures: list[Picture]) -> str:
    return " ".join(picture.alt for picture in pictures)


def _joint(part: Picture | str, *, down: bool) -> Picture:
    if isinstance(part, Picture):
        return part
    if not part.startswith(("->", "→")):
        return label(part, 28 if len(part) == 1 else 16)
    words = part.removeprefix("->").removeprefix("→").strip()
    width, alt = text_width(words, 15), f"then {words}:" if words else "then:"
    if down:
        body = arrow([(8, 0), (8, 36)]) + text(22, 16, words, 15, anchor="start", fill=MUTED)
        return Picture(body, 22 + width, 36, alt, (8, 18))
    width, top = max(34, width + 4), 19 * (words.count("\n") + 1) + 8
    body = arrow([(0, top), (width, top)]) + text(width / 2, top / 2 - 4, words, 15, fill=MUTED)
    return Picture(body, width, top + 8, alt, (width / 2, top))
