"""Figures for lesson 02: embedding."""

import torch
from numpy.random import default_rng

from figures import Picture, grid, lines, row, scatter
from reference import sinusoidal_table

WORDS = ["hain", "hum", "dost"]
TABLE = [[0.5, -1.0, 0.0, 1.5], [1.0, 0.5, -0.5, 0.0], [-1.5, 0.0, 1.0, 0.5]]
ARROWS = {"tea": (3, 4), "coffee": (4, 3), "drink": (12, 5), "Chennai": (-4, 3)}


def ids_and_one_hot() -> Picture:
    """Ids invent an order, and one-hot vectors make all words equally different."""
    words = ["tea", "Chennai", "coffee"]
    return row(
        grid(
            [[4], [5], [6]], words, title="ids", caption="Chennai is halfway\nfrom tea to coffee."
        ),
        grid(torch.eye(3), words, title="one-hot", caption="Every pair is\nequally different."),
        grid(
            [[0.9, -0.4, 0.1], [-0.7, 0.3, 0.8], [0.8, -0.5, 0.2]],
            words,
            title="what we want",
            caption="Words that are used alike\nhave similar rows.",
        ),
        gap=60,
    )


def a_lookup() -> Picture:
    """Each id picks its row, and the rows are scaled."""
    table, ids = torch.tensor(TABLE), [1, 2, 0]
    names = [f"{index}: {word}" for index, word in enumerate(WORDS)]

    def rows(vectors: torch.Tensor, labels: list[str], title: str, framed: int) -> Picture:
        outlined = [(framed, j) for j in range(4)]
        return grid(vectors, labels, title=title, digits=1, limit=3, outlined=outlined)

    return row(
        rows(table, names, "table: (vocab_size, d_model)", framed=1),
        "-> look up 1, 2, 0\nand multiply by 2",
        rows(2 * table[ids], [WORDS[i] for i in ids], "result: (time, d_model)", framed=0),
    )


def drowned_positions() -> Picture:
    """One word at two positions, from a table that starts large and from one that starts small."""
    d_model, shown = 512, 24
    word = torch.tensor(default_rng(0).standard_normal(d_model))
    positions = sinusoidal_table(4, d_model)

    def at_two_positions(std: float, title: str) -> Picture:
        vectors = word * std * d_model**0.5 + positions  # (position, d_model)
        series = {f"position {at}": vectors[at, :shown] for at in (0, 3)}
        return lines(
            series, title=title, x_axis=f"the first {shown} of 512 columns", size=(240, 170)
        )

    return row(
        at_two_positions(1, "PyTorch's table, scaled"),
        at_two_positions(d_model**-0.5, "a small table, scaled"),
        caption="One word's vector plus its position's. Note the two vertical scales.",
    )


def angles() -> Picture:
    """The cosine looks at direction, and not at length."""
    return scatter(ARROWS, arrows=True, colours=["orange", "blue", "blue", "blue"], size=(620, 300))
