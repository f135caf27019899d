"""Figures for lesson 18: GPT-2."""

import torch
from torch import nn

from figures import Picture, bars, column, decoder_only, flow, grid, lines, row
from reference import filter_logits, gelu

CANDIDATES, LOGITS = ["the", "at", "from"], [2.0, 1.0, 0.0]


def boxes_with_weights() -> Picture:
    """GPT, with every box that the published file fills."""
    in_a_block = ["attention_norm", "attention", "feed_forward_norm", "feed_forward"]
    return decoder_only.diagram(lit=["embedding", *in_a_block, "final_norm", "head"])


def two_layouts() -> Picture:
    """One layer, from two inputs to three outputs, as each library stores it."""
    weight = torch.arange(1, 7).view(2, 3)
    inputs, outputs = ["in 0", "in 1"], ["out 0", "out 1", "out 2"]
    return row(
        grid(weight, inputs, outputs, title="Conv1D: x @ W", outlined=[(0, 0), (1, 0)]),
        "-> transpose",
        grid(weight.T, outputs, inputs, title="nn.Linear: x @ W.T", outlined=[(0, 0), (0, 1)]),
        caption="The framed numbers make output 0.",
    )


def three_in_one() -> Picture:
    """The fused projection, cut into thirds, and each third transposed."""
    fused = torch.arange(1, 13).view(2, 6)
    parts = zip("qkv", fused.T.chunk(3), ("orange", "blue", "purple"), strict=True)
    ours = [
        grid(part, title=f"{letter}_proj.weight", colour=colour, limit=12)
        for letter, part, colour in parts
    ]
    theirs = grid(fused, columns=list("qqkkvv"), title="c_attn.weight", colour="grey")
    return column(theirs, "-> cut, and transpose", row(*ours, gap=30))


def _probabilities(title: str, temperature: float = 1.0, top_k: int | None = None) -> Picture:
    kept = filter_logits(torch.tensor([LOGITS]), temperature, top_k)[0]
    return bars(kept.softmax(dim=-1), CANDIDATES, title=title, limit=1, width=100, colour="green")


def temperature_and_top_k() -> Picture:
    """The same three logits, under four ways to sample."""
    return row(
        *(_probabilities(f"temperature {value}", value) for value in (0.5, 1, 2)),
        _probabilities("top-k, with k = 2", top_k=2),
        gap=20,
    )


def a_fault_spreads() -> Picture:
    """Two models side by side: equal before the faulty layer, and different from it on."""
    layers = ["Embedding", "Norm", "Attention", "Norm", "Feed-forward", "Head"]
    verdicts = ["same", "same", "first difference", "differs", "differs", "differs"]
    colours = ["blue", "blue", "red", "orange", "orange", "orange"]
    return flow(
        layers,
        verdicts,
        lit=[2],
        colours=colours,
        title="Each layer's output, beside that of a model that you trust",
    )


def two_gelus() -> Picture:
    """The two forms look the same, so their difference has a plot of its own."""
    x = torch.arange(-40, 41, dtype=torch.float64) / 10
    exact = nn.functional.gelu(x)
    return row(
        lines({"exact": exact, "tanh": gelu(x)}, x, title="GELU", x_axis="x", size=(260, 170)),
        lines({"gap": gelu(x) - exact}, x, title="tanh − exact", x_axis="x", size=(260, 170)),
        gap=24,
    )
