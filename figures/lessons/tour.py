"""Figures for lesson 00: the tour."""

import torch

from figures import Picture, alignment, column, flow, grid, row

ENGLISH = ["I", "live", "in", "Chennai"]


def words_change_places() -> Picture:
    """A translation is no word-for-word swap."""
    return alignment(
        ENGLISH,
        ["main", "chennai", "mein", "rahta", "hoon"],
        [(0, 0), (3, 1), (2, 2), (1, 3), (1, 4)],
        top_label="English",
        bottom_label="Hindi",
        glosses=["I", "Chennai", "in", "live", "am"],
    )


def recurrence_and_attention() -> Picture:
    """A chain of summaries, against a direct look."""
    states = [f"summary\nafter “{word}”" for word in ENGLISH]
    links = [(word, reader) for word in range(4) for reader in range(4)]
    return column(
        flow(states, title="Recurrence: one step after another"),
        alignment(ENGLISH, ENGLISH, links, title="Attention: every word reads every word, at once"),
        gap=28,
    )


def three_axes() -> Picture:
    """A batch of two sentences, each of three vectors, with the last of each picked out."""
    x = torch.arange(1, 13).reshape(2, 3, 2)
    sentences = [
        grid(x[i], range(3), title=f"x[{i}]", row_axis="time", column_axis="width", limit=12,
             outlined=[(2, 0), (2, 1)])
        for i in range(2)
    ]  # fmt: skip
    last = grid(x[:, -1], range(2), title="result", row_axis="batch", column_axis="width", limit=12)
    return row(*sentences, "-> last_position", last, gap=22)


def broadcasting() -> Picture:
    """A column and a row are each stretched to the other's size."""
    tens, ones = torch.tensor([[10], [20]]), torch.tensor([1, 2, 3])
    return row(
        grid(tens.expand(2, 3), title="shape (2, 1)", outlined=[(0, 0), (1, 0)], limit=60),
        "+",
        grid(ones.expand(2, 3), title="shape (3,)", outlined=[(0, 0), (0, 1), (0, 2)], limit=6),
        "=",
        grid(tens + ones, title="shape (2, 3)", colour="green", limit=60),
        caption="The framed cells are stored. Broadcasting repeats them.",
    )


def reshape_against_transpose() -> Picture:
    """Two ways to the same shape, with different results."""
    x = torch.arange(6).reshape(2, 3)
    return row(
        grid(x, title="x"),
        grid(x.reshape(3, 2), title="x.reshape(3, 2)", caption="same reading order"),
        grid(x.transpose(0, 1), title="x.transpose(0, 1)", caption="rows become columns"),
        gap=48,
    )


def dealing() -> Picture:
    """Six cards, dealt to two players."""
    hands = grid([[0, 2, 4], [1, 3, 5]], ["player 0", "player 1"], title="hands")
    return row(grid(range(6), title="deck"), "-> deal", hands)


def rows_against_rows() -> Picture:
    """One cell of the result, and the two rows that make it."""
    first, second = torch.tensor([[1, 0], [1, 2]]), torch.tensor([[3, 1], [0, 2], [2, 2]])
    return row(
        grid(first, range(2), title="first", outlined=[(1, 0), (1, 1)]),
        grid(second, range(3), title="second", outlined=[(0, 0), (0, 1)], colour="orange"),
        "->",
        grid(
            first @ second.T,
            range(2),
            range(3),
            title="dot products",
            row_axis="row of first",
            column_axis="row of second",
            outlined=[(1, 0)],
            colour="green",
        ),
        gap=24,
    )
