"""The encoder-decoder diagram of "Attention Is All You Need", with some boxes lit."""

from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from figures.picture import STAGE_HEIGHT, STAGE_TEXT, Picture, titled
from figures.style import INK, MUTED, PANEL, RULE, hue
from figures.svg import arrow, box, element, hooks, line, rect, text

WIDTH, HEIGHT = 176, 28
ENCODER, DECODER = 150, 396  # the two columns' centres


class Box(NamedTuple):
    words: str
    x: int
    y: int
    colour: str


# In the order of the data, so from the bottom of the picture to its top.
BOXES = {
    "source": Box("Source tokens", ENCODER, 480, "blue"),
    "source_embedding": Box("Embedding", ENCODER, 438, "red"),
    "source_positions": Box("+ Positions", ENCODER, 396, "purple"),
    "encoder_attention": Box("Self-attention", ENCODER, 334, "orange"),
    "encoder_attention_norm": Box("Add & Norm", ENCODER, 294, "yellow"),
    "encoder_feed_forward": Box("Feed-forward", ENCODER, 246, "blue"),
    "encoder_feed_forward_norm": Box("Add & Norm", ENCODER, 206, "yellow"),
    "shift": Box("Target, shifted right", DECODER, 480, "blue"),
    "target_embedding": Box("Embedding", DECODER, 438, "red"),
    "target_positions": Box("+ Positions", DECODER, 396, "purple"),
    "self_attention": Box("Masked self-attention", DECODER, 334, "orange"),
    "self_norm": Box("Add & Norm", DECODER, 294, "yellow"),
    "cross_attention": Box("Cross-attention", DECODER, 246, "orange"),
    "cross_norm": Box("Add & Norm", DECODER, 206, "yellow"),
    "feed_forward": Box("Feed-forward", DECODER, 158, "blue"),
    "feed_forward_norm": Box("Add & Norm", DECODER, 118, "yellow"),
    "linear": Box("Linear", DECODER, 62, "purple"),
    "softmax": Box("Softmax", DECODER, 18, "green"),
}

GROUPS = {
    "all": list(BOXES),
    "tokens": ["source", "shift"],
    "embedding": ["source_embedding", "target_embedding"],
    "positions": ["source_positions", "target_positions"],
    "attention": ["encoder_attention", "self_attention", "cross_attention"],
    "add_norm": [name for name in BOXES if name.endswith("_norm")],
    "encoder": [name for name in BOXES if name.startswith("encoder_")],
    "decoder": list(BOXES)[10:16],
    "head": ["linear", "softmax"],
}


def diagram(
    lit: str | Iterable[str] = (),
    *,
    layers: int | str = "N",
    title: str = "",
    caption: str = "",
    clickable: bool = False,
    alt: str = "",
) -> Picture:
    """The whole model. `lit` names boxes (see BOXES) or groups of them (see GROUPS)."""
    names = _boxes_of([lit] if isinstance(lit, str) else lit)
    body = rect(ENCODER - 116, 184, 218, 184, rx=12, fill=PANEL, stroke=RULE)
    body += rect(DECODER - 102, 96, 218, 272, rx=12, fill=PANEL, stroke=RULE)
    body += text(16, 276, f"Encoder × {layers}", fill=MUTED, turn=-90)
    body += text(DECODER + 134, 232, f"Decoder × {layers}", fill=MUTED, turn=90)
    body += _arrows()
    for name, (words, x, y, colour) in BOXES.items():
        shape = (x - WIDTH / 2, y - HEIGHT / 2, WIDTH, HEIGHT)
        dim = bool(names) and name not in names
        drawn = box(*shape, hue("grey" if dim else colour), strong=name in names)
        drawn += text(
            x, y, words, 16 if name in names else 17, fill=MUTED if dim else INK, bold=name in names
        )
        about = hooks(f"box:{name}", words, pressed=name in names) if clickable else {}
        body += element("g", drawn, **about)
    stressed = ", ".join(dict.fromkeys(BOXES[name].words for name in names))
    alt = alt or "The Transformer: an encoder, whose memory feeds a decoder's cross-attention." + (
        f" Highlighted: {stressed}." if names else ""
    )
    return titled(Picture(body, DECODER + 146, 496, alt), title, caption)


@cache
def stage_diagram(lit: str, layers: int) -> Picture:
    """The diagram for an explorer's stage: narrower, in larger text, and every box a button."""
    height, step, widths, centres = 25, 37.5, (134, 166), (79, 249)
    short = {"source": "Source", "shift": "Target, shifted", "self_attention": "Masked attention"}
    floors = {name: index if index < 7 else index - 7 for index, name in enumerate(BOXES)}
    ys = {name: STAGE_HEIGHT - height / 2 - step * floor for name, floor in floors.items()}
    body = ""
    for side, stack in enumerate((GROUPS["encoder"], GROUPS["decoder"])):
        top, left = ys[stack[-1]] - 18, centres[side] - widths[side] / 2 - (4 if side else 12)
        size = (widths[side] + 16, step * len(stack) + 2)
        body += rect(left, top, *size, rx=8, fill=PANEL, stroke=RULE)
    body += text(centres[0], 52, f"{layers} layers\nin each stack", STAGE_TEXT, fill=MUTED)
    for name, (words, x, _, colour) in BOXES.items():
        side = int(x == DECODER)
        x, y, width = centres[side], ys[name], widths[side]
        if floors[name]:
            body += arrow([(x, y + step - height / 2), (x, y + height / 2 + 1)], width=1.2)
        if name.endswith("_norm"):  # the residual connection
            edge, out, fork = x + (side - 0.5) * width, 16 * side - 8, y + step + 22
            path = [(x, fork), (edge + out, fork), (edge + out, y), (edge, y)]
            body += line(path, width=1.4)
        paint = hue(colour if name == lit else "grey")
        drawn = box(x - width / 2, y - height / 2, width, height, paint, strong=name == lit)
        drawn += text(x, y, short.get(name, words), STAGE_TEXT, fill=INK if name == lit else MUTED)
        body += element("g", drawn, **hooks(f"box:{name}", words, pressed=name == lit))
    top, into = ys["encoder_feed_forward_norm"] - height / 2, ys["cross_attention"]
    memory = [(centres[0], top), (centres[0], top - 14), (154, top - 14), (154, into), (166, into)]
    body += arrow(memory, hue("green"), 2.2)
    body += text(centres[0] + 30, top - 29, "memory", STAGE_TEXT, fill=MUTED)
    alt = f"The Transformer. Highlighted: {BOXES[lit].words}."
    return Picture(body, centres[1] + widths[1] / 2 + 12, STAGE_HEIGHT, alt)


def _boxes_of(lit: Iterable[str]) -> list[str]:
    names = [name for entry in lit for name in GROUPS.get(entry, [entry])]
    for name in names:
        if name not in BOXES:
            raise ValueError(f"There is no box {name!r}. Choose from {', '.join(BOXES | GROUPS)}.")
    return names


def _arrows() -> str:
    half, boxes, body = HEIGHT / 2, list(BOXES.items()), ""
    for (_, below), (name, above) in pairwise(boxes):
        if below.x == above.x:
            body += arrow([(below.x, below.y - half), (above.x, above.y + half + 1)], width=1.4)
        if name.endswith("_norm"):  # the skip carries the sublayer's own input round it
            side = -1 if above.x == ENCODER else 1
            edge, lane, fork = above.x + side * WIDTH / 2, above.x + side * 106, below.y + 26
            path = [(above.x, fork), (lane, fork), (lane, above.y), (edge + side, above.y)]
            body += arrow(path, width=1.4)
    memory = [(ENCODER, 192), (ENCODER, 164), (273, 164), (273, 246), (DECODER - 89, 246)]
    return body + arrow(memory, hue("green"), 2.4) + text(212, 150, "memory", 16, fill=MUTED)
