"""Figures for lesson 14: published weights."""

import torch
from torch import nn

from figures import Picture, column, flow, grid, lines, row
from reference import sinusoidal_table
from reference.marian import marian_table


def two_layouts() -> Picture:
    """The same columns, in the paper's order and in Marian's."""
    ours = ["sin a", "cos a", "sin b", "cos b"]
    theirs = ["sin a", "sin b", "cos a", "cos b"]
    return row(
        grid(sinusoidal_table(3, 4), range(3), ours, title="lesson 03", row_axis="position"),
        "-> reorder",
        grid(marian_table(3, 4), range(3), theirs, title="Marian", row_axis="position"),
        caption="The angles are a = position, and b = position / 100.",
    )


def two_activations() -> Picture:
    """ReLU beside swish."""
    x = torch.arange(-40, 31) / 10
    curves = {"ReLU (the paper)": x.relu(), "swish (OPUS-MT)": nn.functional.silu(x)}
    return lines(curves, x, x_axis="input", y_axis="output", size=(420, 200))


def a_name_is_a_path() -> Picture:
    """One weight's published name, part by part, above the course's."""
    theirs = ["model", "decoder", "layers", "3", "encoder_attn", "k_proj", "weight"]
    ours = ["", "decoder", "layers", "3", "cross_attention", "k_proj", "weight"]
    return grid([theirs, ours], ["published", "yours"], outlined=[(0, 0), (0, 4), (1, 4)])


def where_the_norm_stands() -> Picture:
    """Post-norm, as in the course, and pre-norm."""
    return column(
        flow(
            ["x", "Sublayer", "Add", "Norm"],
            skips=[(0, 2)],
            colours=[None, "orange", "grey", "yellow"],
            title="Post-norm: the paper, OPUS-MT and you",
        ),
        flow(
            ["x", "Norm", "Sublayer", "Add"],
            skips=[(0, 3)],
            colours=[None, "yellow", "orange", "grey"],
            title="Pre-norm: most large models today",
        ),
        gap=26,
    )
