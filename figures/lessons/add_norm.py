"""Figures for lesson 07: Add & Norm, the feed-forward network and the encoder layer."""

from functools import partial

import torch

from figures import Picture, column, flow, grid, row
from reference import LayerNorm

WORDS = ["We", "are", "friends"]
SUMS = torch.tensor([[1.0, 1, 7, 7], [0, 4, 0, 4], [10, 10, 70, 70]])

PAIRS = torch.tensor([[1.0, -2], [2, 2], [-2, 1]])
EXPAND = torch.tensor([[1.0, 0], [0, 1], [1, -1], [-1, 1]])  # (d_ff, d_model)
CONTRACT = torch.tensor([[0.0, 0, 1, 1], [1, 0, -1, 0]])  # (d_model, d_ff)


def the_skip() -> Picture:
    """A sublayer's input goes around it, and is added to its output."""
    return flow(
        ["x", "Sublayer", "Add"],
        ["1, 0, 3, 5", "update: 0, 1, 4, 2", "1, 1, 7, 7"],
        skips=[(0, 2)],
        lit=[2],
        colours=["grey", "orange", "yellow"],
    )


def each_row_alone() -> Picture:
    """Every token has a mean and a variance of its own."""
    statistics = torch.stack([SUMS.mean(dim=-1), SUMS.var(dim=-1, correction=0)], dim=-1)
    first = [(0, feature) for feature in range(4)]
    return row(
        grid(SUMS, WORDS, title="x", outlined=first),
        "->",
        grid(statistics, columns=["mean", "variance"], colour="grey"),
        "->",
        grid(LayerNorm(4)(SUMS), title="normalised", digits=0, limit=2, outlined=first),
    )


def which_axis() -> Picture:
    """The numbers that share one mean: a token's row, and never a feature's column."""
    words = ["<start>", "hum", "dost", "hain"]
    blank = partial(grid, [[""] * 5] * 4, words, range(5), column_axis="feature")
    along_row = [(1, feature) for feature in range(5)]
    down_column = [(token, 1) for token in range(4)]
    return row(
        blank(title="right: along a row", outlined=along_row),
        blank(title="wrong: down a column", marked=down_column),
        gap=60,
    )


def add_then_norm() -> Picture:
    """Dropout is on the update's path, and the residual connection goes around it."""
    return flow(
        ["x", "Sublayer", "Dropout", "Add", "Norm"],
        ["", "update"],
        skips=[(0, 3)],
        lit=[2, 3, 4],
        colours=["grey", "orange", "yellow", "yellow", "yellow"],
        caption="AddNorm is the three bold boxes.",
    )


def widen_and_narrow() -> Picture:
    """The feed-forward network on three tokens of two numbers."""
    wide = PAIRS @ EXPAND.T  # (time, d_ff)
    units = ["a", "b", "a−b", "b−a"]
    return row(
        grid(PAIRS, WORDS, ["a", "b"], title="x", limit=4),
        "-> expand",
        grid(wide, columns=units, limit=4),
        "-> ReLU",
        grid(wide.relu(), title="hidden", limit=4, outlined=wide < 0),
        "-> contract",
        grid(wide.relu() @ CONTRACT.T, title="update", limit=4),
        gap=8,
    )


def an_encoder_layer() -> Picture:
    """Two sublayers, each with a residual connection from its own input."""

    def half(steps: list[str], colour: str) -> Picture:
        colours = ["grey", colour, "yellow", "grey"]
        return flow(steps, ["(1, 3, 512)"] * 4, skips=[(0, 2)], colours=colours)

    return column(
        half(["x", "self_attention", "self_norm", "new x"], "orange"),
        half(["new x", "feed_forward", "feed_forward_norm", "output"], "blue"),
        gap=20,
    )


def post_norm_and_pre_norm() -> Picture:
    """The two places where a norm may stand."""
    colours = {"x": "grey", "Sublayer": "orange", "Add": "yellow", "Norm": "yellow"}

    def wiring(steps: list[str], title: str) -> Picture:
        skips, lit = [(0, steps.index("Add"))], [steps.index("Norm")]
        return flow(steps, skips=skips, lit=lit, colours=[colours[s] for s in steps], title=title)

    return row(
        wiring(["x", "Sublayer", "Add", "Norm"], "post-norm: the paper, and part one"),
        wiring(["x", "Norm", "Sublayer", "Add"], "pre-norm"),
        gap=60,
    )
