"""A large matrix as an image, with one pixel for each cell."""

import base64
import math
import struct
import zlib

import numpy as np

from figures.style import MUTED, PAPER, RED, RULE
from figures.svg import element, hatch, number, rect, text, text_width

LEVELS = 15  # shades on each side of zero
BLOCKED, BROKEN = 2 * LEVELS + 1, 2 * LEVELS + 2
MOST_PIXELS = 65_536


def heat_map(
    values: np.ndarray, width: float, height: float, limit: float, colours: tuple[str, str]
) -> str:
    """`colours` are for negative and positive values. -inf is striped, and NaN is red."""
    step = math.ceil(math.sqrt(values.size / MOST_PIXELS))
    shown = values[::step, ::step]
    shades = np.rint(np.clip(np.nan_to_num(shown), -limit, limit) / limit * LEVELS) + LEVELS
    shades[np.isneginf(shown)] = BLOCKED
    if np.isnan(values).any():  # a NaN shows even where its own cell is skipped
        rows, columns = np.nonzero(np.isnan(values))
        shades[rows // step, columns // step] = BROKEN
    image = base64.b64encode(_png(shades.astype(np.uint8), _palette(*colours))).decode()
    return (
        (_blocked(0, width, height) if (shades == BLOCKED).any() else "")
        + element(
            "image",
            href=f"data:image/png;base64,{image}",
            width=width,
            height=height,
            preserveAspectRatio="none",
            image_rendering="optimizeSpeed",
            style="image-rendering:pixelated",
        )
        + rect(0, 0, width, height, rx=0, fill="none", stroke=RULE)
    )


def legend(values: np.ndarray, limit: float, colours: tuple[str, str]) -> tuple[str, float]:
    """A swatch for each kind of value that occurs, and the legend's width."""
    finite = values[np.isfinite(values)]
    digits = 0 if limit.is_integer() else 2
    entries = [
        (colours[0], number(-limit, digits), (finite < 0).any()),
        (PAPER, "0", True),
        (colours[1], number(limit, digits), (finite > 0).any()),
        ("none", "−∞", np.isneginf(values).any()),
        (RED, f"{np.isnan(values).sum()} NaN", np.isnan(values).any()),
    ]
    body, x = "", 0.0
    for fill, words, occurs in entries:
        if occurs:
            swatch = element("image", href=_swatch(fill), x=x, width=16, height=16)
            body += _blocked(x, 16, 16) if fill == "none" else swatch
            body += rect(x, 0, 16, 16, rx=0, fill="none", stroke=RULE)
            body += text(x + 20, 8, words, 14, anchor="start", fill=MUTED)
            x += 30 + text_width(words, 14)
    return body, x - 10


def _blocked(x: float, width: float, height: float) -> str:
    """Stripes on grey, since a projector loses stripes alone."""
    return rect(x, 0, width, height, rx=0, fill=RULE) + hatch(x, 0, width, height)


def _swatch(colour: str) -> str:
    """An image too, so that it matches the map under every theme."""
    palette = bytes.fromhex(colour[1:]) if colour != "none" else bytes(3)
    pixel = _png(np.zeros((1, 1), np.uint8), palette * (BROKEN + 1))
    return "data:image/png;base64," + base64.b64encode(pixel).decode()


def _palette(negative: str, positive: str) -> bytes:
    paper = bytes.fromhex(PAPER[1:])
    shades = [
        blank + (full - blank) * abs(level) // LEVELS
        for level in range(-LEVELS, LEVELS + 1)
        for blank, full in zip(
            paper, bytes.fromhex((negative if level < 0 else positive)[1:]), strict=True
        )
    ]
    return bytes(shades) + paper + bytes.fromhex(RED[1:])


def _png(shades: np.ndarray, palette: bytes) -> bytes:
    """Stored without compression, since two builds of zlib compress to different bytes."""
    raw = np.pad(shades, ((0, 0), (1, 0))).tobytes()  # each row starts with "no filter"
    stream = b"\x78\x01"
    for start in range(0, len(raw), 0xFFFF):
        block, last = raw[start : start + 0xFFFF], start + 0xFFFF >= len(raw)
        stream += struct.pack("<BHH", last, len(block), len(block) ^ 0xFFFF) + block
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", *shades.shape[::-1], 8, 3, 0, 0, 0),
        b"PLTE" + palette,
        b"tRNS" + b"\xff" * BLOCKED + b"\x00",
        b"IDAT" + stream + struct.pack(">I", zlib.adler32(raw)),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
