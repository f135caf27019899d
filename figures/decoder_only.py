"""The diagram of a language model, GPT or Llama, with some boxes lit."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from figures.picture import Picture, titled
from figures.style import INK, MUTED, PANEL, RULE, hue
from figures.svg import arrow, box, rect, text

WIDTH, HEIGHT, CENTRE = 250, 28, 170


class Box(NamedTuple):
    in_gpt: str
    in_llama: str
    y: int
    colour: str


# In the order of the data, so from the bottom of the picture to its top.
BOXES = {
    "tokens": Box("Text, as tokens", "Text, as tokens", 506, "blue"),
    "embedding": Box("Embedding + positions", "Embedding", 462, "red"),
    "attention_norm": Box("Layer norm", "RMSNorm", 394, "yellow"),
    "attention": Box("Masked self-attention", "Grouped attention, RoPE", 352, "orange"),
    "attention_add": Box("Add", "Add", 310, "green"),
    "feed_forward_norm": Box("Layer norm", "RMSNorm", 254, "yellow"),
    "feed_forward": Box("Feed-forward", "SwiGLU", 212, "blue"),
    "feed_forward_add": Box("Add", "Add", 170, "green"),
    "final_norm": Box("Layer norm", "RMSNorm", 108, "yellow"),
    "head": Box("Linear, tied to the embedding", "Linear, often tied", 64, "purple"),
    "next": Box("Softmax: the next token", "Softmax: the next token", 20, "green"),
}


def diagram(lit: Iterable[str] = (), *, llama: bool = False, title: str = "") -> Picture:
    """The whole model. `lit` names some of BOXES; with none, all have their colours."""
    lit, half = list(lit), HEIGHT / 2
    words = {name: each.in_llama if llama else each.in_gpt for name, each in BOXES.items()}
    body = rect(CENTRE - 145, 144, 310, 288, rx=12, fill=PANEL, stroke=RULE)
    body += text(CENTRE + 184, 288, "Block × N", 17, fill=MUTED, turn=90)
    for below, above in pairwise(BOXES.values()):
        body += arrow([(CENTRE, below.y - half), (CENTRE, above.y + half + 1)], width=1.4)
    for sublayer in ("attention", "feed_forward"):  # the residual connection goes round the norm
        fork, add = BOXES[f"{sublayer}_norm"].y + 29, BOXES[f"{sublayer}_add"].y
        edge, lane = CENTRE + WIDTH / 2, CENTRE + WIDTH / 2 + 24
        body += arrow([(CENTRE, fork), (lane, fork), (lane, add), (edge + 1, add)], width=1.4)
    for name, (_, _, y, colour) in BOXES.items():
        dim = bool(lit) and name not in lit
        paint = hue("grey" if dim else colour)
        body += box(CENTRE - WIDTH / 2, y - half, WIDTH, HEIGHT, paint, strong=name in lit)
        body += text(CENTRE, y, words[name], 17, fill=MUTED if dim else INK, bold=name in lit)
    stressed = ", ".join(dict.fromkeys(words[name] for name in lit))
    alt = f"{'Llama' if llama else 'GPT'}: an embedding, a stack of pre-norm blocks, and a head."
    alt += f" Highlighted: {stressed}." if lit else ""
    return titled(Picture(body, CENTRE + 198, 524, alt), title)
