"""Figures for lesson 08: cross-attention."""

import torch

from figures import Picture, alignment, column, flow, grid, row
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
            ["hum", "dost", "hain", "<end>"],
            [(0, 0), (1, 2), (2, 1)],
            glosses=["we", "friends", "are", ""],
            title="Hindi",
        ),
        alignment(
            ["I", "live", "in", "Chennai"],
            ["nenu", "chennai", "lo", "nivasistaanu"],
            [(0, 0), (1, 3), (2, 2), (3, 1)],
            glosses=["I", "Chennai", "in", "live"],
            title="Telugu",
        ),
        gap=36,
    )


def who_asks_and_who_answers() -> Picture:
    """Queries come from the decoder, and keys and values from the memory."""
    return row(
        grid(QUERIES, INPUTS, title="Q: from the decoder", outlined=[(1, j) for j in range(4)]),
        row(
            grid(KEYS, SOURCE, title="K: from the memory", colour="purple"),
            grid(VALUES, SOURCE, title="V: from the memory", colour="purple"),
        ),
        gap=48,
    )


def four_by_three() -> Picture:
    """The weights are target by source, and the source's axis is summed away."""
    output, weights = attention(*map(torch.tensor, (QUERIES, KEYS, VALUES)))
    return row(
        grid(
            weights,
            INPUTS,
            SOURCE,
            title="weights: (4, 3)",
            row_axis="query",
            column_axis="key",
            outlined=[(1, j) for j in range(3)],
            colour="green",
            limit=1,
        ),
        "@",
        grid(VALUES, SOURCE, title="V: (3, 2)", colour="purple"),
        "=",
        grid(output, INPUTS, title="output: (4, 2)", outlined=[(1, 0), (1, 1)]),
    )


def two_masks() -> Picture:
    """Each attention's mask is about its own keys."""
    padding = padding_mask(torch.tensor([[4, 5, 6, 0, 0]]), pad_id=0)[0, 0]  # (1, source)
    return row(
        grid(
            causal_mask(4),
            INPUTS,
            INPUTS,
            title="self-attention: self_mask",
            row_axis="query",
            column_axis="key: the target",
        ),
        grid(
            padding.expand(4, 5),
            INPUTS,
            [*SOURCE, "<pad>", "<pad>"],
            title="cross-attention: memory_mask",
            row_axis="query",
            column_axis="key: the source",
        ),
        gap=48,
    )


def three_sublayers() -> Picture:
    """The decoder layer, under the names of its attributes."""
    steps = {
        "x": "the target so far",
        "self_attention": "What have I written? Reads x, under self_mask.",
        "self_norm": "",
        "cross_attention": "What does the source say? Reads memory, under memory_mask.",
        "cross_norm": "",
        "feed_forward": "What follows from that? Each position on its own.",
        "feed_forward_norm": "the result, in the shape of x",
    }
    return column(
        flow(
            list(steps),
            list(steps.values()),
            skips=[(0, 2), (2, 4), (4, 6)],
            lit=[3, 4],
            colours=["grey", "orange", "yellow", "orange", "yellow", "blue", "yellow"],
            vertical=True,
        ),
        caption="The heavy boxes are new. The purple arrows are the skips.",
    )
