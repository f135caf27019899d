"""Figures for lesson 08: cross-attention."""

import torch

from figures import Picture, alignment, grid, row
from figures.grids import query_by_key
from figures.picture import titled
from figures.style import GREEN, MUTED, PURPLE, hue
from figures.svg import arrow, box, text
from reference import attention, causal_mask, padding_mask

SOURCE = ["We", "are", "friends"]
INPUTS = ["<start>", "hum", "dost", "hain"]
QUERIES = [[3.0, 1, 0, 0], [1, 0, 2, 0], [1, 2, 0, 0], [0, 0, 0, 2]]
KEYS = [[2.0, 0, 0, 1], [0, 2, 0, 1], [0, 0, 2, 1]]
VALUES = [[1.0, 0], [0, 1], [2, 1]]


def words_do_not_line_up() -> Picture:
    """What each position must write, and the English word that says so."""
    return row(
        alignment(
            SOURCE,
            ["hum", "dost", "hain"],
            [(0, 0), (1, 2), (2, 1)],
            glosses=["we", "friends", "are"],
            title="English to Hindi",
        ),
        alignment(
            ["I", "live", "in", "Chennai"],
            ["nenu", "chennai", "lo", "nivasistaanu"],
            [(0, 0), (1, 3), (2, 2), (3, 1)],
            glosses=["I", "Chennai", "in", "live"],
            title="English to Telugu",
        ),
        gap=36,
    )


def who_asks_and_who_answers() -> Picture:
    """Queries come from the decoder, and keys and values from the memory."""
    return row(
        grid(QUERIES, INPUTS, title="Q: from the decoder", outlined=[(1, j) for j in range(4)]),
        grid(KEYS, SOURCE, title="K: from the memory", colour="purple"),
        grid(VALUES, SOURCE, title="V: from the memory", colour="purple"),
        gap=48,
    )


def four_by_three() -> Picture:
    """The weights are target by source, and the source's axis is summed away."""
    output, weights = attention(*map(torch.tensor, (QUERIES, KEYS, VALUES)))
    hum = [(1, j) for j in range(3)]
    return row(
        query_by_key(
            weights, INPUTS, SOURCE, title="weights: (4, 3)", outlined=hum, colour="green", limit=1
        ),
        "@",
        grid(VALUES, SOURCE, title="V: (3, 2)", colour="purple"),
        "=",
        grid(output, INPUTS, title="output: (4, 2)", outlined=[(1, 0), (1, 1)]),
    )


def two_masks() -> Picture:
    """Each attention's mask is about its own keys."""
    padding = padding_mask(torch.tensor([[4, 5, 6, 0, 0]]), pad_id=0)[0, 0]  # (1, source)

    def panel(mask: torch.Tensor, keys: list[str], title: str, side: str) -> Picture:
        return grid(mask, INPUTS, keys, title=title, row_axis="query", column_axis=f"key: {side}")

    padded = [*SOURCE, "<pad>", "<pad>"]
    return row(
        panel(causal_mask(4), INPUTS, "self-attention: self_mask", "the target"),
        panel(padding.expand(4, 5), padded, "cross-attention: memory_mask", "the source"),
        gap=48,
    )


def three_sublayers() -> Picture:
    """The decoder layer, under the names of its attributes. Each residual starts below a norm."""
    steps = {
        "x": ("grey", "the target so far"),
        "self_attention": ("orange", "What have I written? Uses self_mask."),
        "self_norm": ("yellow", ""),
        "cross_attention": ("orange", ""),
        "cross_norm": ("yellow", ""),
        "feed_forward": ("blue", "What follows from that?"),
        "feed_forward_norm": ("yellow", "the result, in the shape of x"),
    }
    left, width, height, step = 44, 190, 32, 62
    middle, right, body = left + width / 2, left + width, ""
    for index, (name, (colour, note)) in enumerate(steps.items()):
        top, is_new = index * step, name.startswith("cross")
        y = top + height / 2
        body += box(left, top, width, height, hue(colour), strong=is_new)
        body += text(middle, y, name, bold=is_new)
        body += text(right + 14, y, note, 15, anchor="start", fill=MUTED) if note else ""
        if index:
            body += arrow([(middle, top - step + height + 1), (middle, top - 2)])
        if name.endswith("norm"):
            fork = top - step - 19
            body += arrow([(middle, fork), (16, fork), (16, y), (left - 2, y)], PURPLE, 2.2)
            body += text(4, (fork + y) / 2, "residual", 14, fill=MUTED, turn=-90)
        if name == "cross_attention":
            body += arrow([(right + 62, y), (right + 3, y)], GREEN, 2.4)
            body += box(right + 64, top, 100, height, GREEN) + text(right + 114, y, "memory")
            note = "What does the source say?\nUses memory_mask."
            body += text(right + 178, y, note, 15, anchor="start", fill=MUTED)
    alt = ", then ".join(steps) + "."
    picture = Picture(body, right + 364, (len(steps) - 1) * step + height, alt)
    return titled(picture, caption="The two heavy boxes are new.")
