"""A large matrix as an image, with one pixel for each cell, or for each block of cells."""

import base64
import math
import struct
import zlib
from functools import cache

import numpy as np

from figures.style import BLOCKED, MUTED, PANEL, RED, RULE
from figures.svg import element, number, rect, text, text_width

BLOCKING = -1e4  # after softmax, any lower number is as good as -inf
LEVELS = 15  # shades on each side of zero
# The palette: negative shades, zero, positive shades, flagged shades, and then these three.
FLAGGED = 2 * LEVELS + 1
ALL_BLOCKED, SOME_BLOCKED, BROKEN = range(FLAGGED + LEVELS + 1, FLAGGED + LEVELS + 4)
MOST_PIXELS = 65_536

Block = tuple[int, int]  # how many rows and columns one pixel stands for


def block_for(shape: tuple[int, ...], size: tuple[float, float], finest: float) -> Block:
    """The smallest block whose pixel is at least `finest` across: a browser skips smaller ones."""
    down, across = (
        2 ** max(0, math.ceil(math.log2(count * finest / room)))
        for count, room in zip(shape, reversed(size), strict=True)
    )
    while shape[0] * shape[1] > MOST_PIXELS * down * across:
        is_tall = shape[0] / down >= shape[1] / across
        down, across = (2 * down, across) if is_tall else (down, 2 * across)
    return down, across


def heat_map(
    values: np.ndarray,
    size: tuple[float, float],
    block: Block,
    limit: float,
    colours: tuple[str, str],
    flagged: np.ndarray,
) -> str:
    """`colours` are for negative and positive values. Zero is clear, so it follows the theme.

    Every cell counts: a pixel is a mean, and it shows any NaN, flag or -inf among its cells.
    """
    blocked, broken = values <= BLOCKING, np.isnan(values)
    shares = np.clip(values, -limit, limit).astype(np.float32, copy=False)
    np.putmask(shares, blocked | broken, 0)
    levels = np.rint(_smoothed(shares, block) * (LEVELS / limit))
    shades = np.where(_anywhere(blocked, block), SOME_BLOCKED, LEVELS + levels)
    shades[~_anywhere(~blocked, block)] = ALL_BLOCKED
    shades = np.where(_anywhere(flagged, block), FLAGGED + np.abs(levels), shades)
    shades[_anywhere(broken, block)] = BROKEN
    image = base64.b64encode(_png(shades.astype(np.uint8), _palette(*colours))).decode()
    return (
        rect(0, 0, *size, rx=0, fill=PANEL)
        + element(
            "image",
            href=f"data:image/png;base64,{image}",
            width=size[0],
            height=size[1],
            preserveAspectRatio="none",
            image_rendering="optimizeSpeed",
            style="image-rendering:pixelated",
        )
        + rect(0, 0, *size, rx=0, fill="none", stroke=RULE)
    )


def legend(
    values: np.ndarray,
    block: Block,
    limit: float,
    colours: tuple[str, str],
    flagged: np.ndarray,
    room: float,
    size: float,
) -> tuple[str, float, float]:
    """A swatch for each kind of value that occurs, in lines of `room`; its width and height."""
    blocked, broken = values <= BLOCKING, int(np.count_nonzero(np.isnan(values)))
    lowest = (
        number(float(np.nanmin(values) if broken else values.min()), 0) if blocked.any() else ""
    )
    digits = 0 if limit.is_integer() else 2
    # The deepest colour also stands for whatever lies beyond the limit.
    below, above = ((values < -1.01 * limit) & ~blocked).any(), (values > 1.01 * limit).any()
    entries = [
        (colours[0], 1, "≤" * int(below) + number(-limit, digits), ((values < 0) & ~blocked).any()),
        (PANEL, 0, "0", True),
        (colours[1], 1, "≥" * int(above) + number(limit, digits), (values > 0).any()),
        (BLOCKED, 1, lowest, lowest),
        (RED, 0.45, "flagged", flagged.any()),
        (RED, 1, f"{broken:,} NaN", broken),
        ("", 0, "averaged", block != (1, 1)),
    ]
    body, x, y, width = "", 0.0, 0.0, 0.0
    for fill, opacity, words, _ in (entry for entry in entries if entry[-1]):
        swatch = size + 4 if fill else 0
        if x and x + swatch + text_width(words, size) > room:
            x, y = 0, y + size + 4
        if fill:
            body += rect(x, y, size, size, rx=0, fill=PANEL, stroke=RULE)
            body += rect(x, y, size, size, rx=0, style=f"fill:{fill}", fill_opacity=opacity)
        body += text(x + swatch, y + size / 2, words, size, anchor="start", fill=MUTED)
        x += swatch + text_width(words, size) + 10
        width = max(width, x - 10)
    return body, width, y + size


def _smoothed(values: np.ndarray, block: Block) -> np.ndarray:
    """Halve each axis until it fits, with weights of 1, 3, 3 and 1.

    Taking every n-th cell, or even a plain mean, turns a quick wave into a false slow one.
    """
    for times in block:
        for _ in range(times.bit_length() - 1):
            halved = values[::2].copy()
            halved[: len(values) // 2] += values[1::2]
            halved[len(values) // 2 :] *= 2  # an odd last row is its own partner
            halved *= 3
            halved[0] += values[0]
            halved[1:] += values[1:-1:2]
            halved[:-1] += values[2::2]
            halved[-1] += values[-1]
            values = np.multiply(halved, 1 / 8, out=halved)
        values = np.ascontiguousarray(values.T)
    return values


def _anywhere(cells: np.ndarray, block: Block) -> np.ndarray:
    """For each block, whether any of its cells is true."""
    for times in block:
        for _ in range(times.bit_length() - 1):
            halved = cells[::2].copy()
            halved[: len(cells) // 2] |= cells[1::2]
            cells = halved
        cells = np.ascontiguousarray(cells.T)
    return cells


@cache
def _palette(negative: str, positive: str) -> list[tuple[str, int]]:
    """Each shade's colour and opacity."""
    signed = [
        (negative if level < 0 else positive, 255 * abs(level) // LEVELS)
        for level in range(-LEVELS, LEVELS + 1)
    ]
    flagged = [(RED, 100 + 100 * level // LEVELS) for level in range(LEVELS + 1)]
    return [*signed, *flagged, (BLOCKED, 255), (BLOCKED, 140), (RED, 255)]


def _png(shades: np.ndarray, palette: list[tuple[str, int]]) -> bytes:
    """Stored without compression, since two builds of zlib compress to different bytes."""
    raw = np.pad(shades, ((0, 0), (1, 0))).tobytes()  # each row starts with "no filter"
    stream = b"\x78\x01"
    for start in range(0, len(raw), 0xFFFF):
        block, last = raw[start : start + 0xFFFF], start + 0xFFFF >= len(raw)
        stream += struct.pack("<BHH", last, len(block), len(block) ^ 0xFFFF) + block
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", *shades.shape[::-1], 8, 3, 0, 0, 0),
        b"PLTE" + bytes.fromhex("".join(colour[1:] for colour, _ in palette)),
        b"tRNS" + bytes(opacity for _, opacity in palette),
        b"IDAT" + stream + struct.pack(">I", zlib.adler32(raw)),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
