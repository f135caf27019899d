"""Figures for lesson 11: generation."""

from typing import Any

import torch

from figures import Picture, bars, grid, row, tree
from reference import filter_logits

WORDS = ["hum", "main", "ve", "aap"]
CHANCES = [0.5, 0.3, 0.15, 0.05]


def one_token_at_a_time() -> Picture:
    """Each step's choice is the next step's last input."""
    tokens = ["<start>", "hum", "dost", "hain", "<end>"]
    inputs = [[*tokens[: step + 1], *[""] * (3 - step)] for step in range(4)]
    steps = [f"step {step}" for step in range(1, 5)]
    return row(
        grid(inputs, steps, title="the decoder reads", outlined=[(i, i) for i in range(4)]),
        "-> logits at the\nlast position",
        grid([[token] for token in tokens[1:]], title="and chooses", colour="green"),
    )


def rows_end_apart() -> Picture:
    """A batch's result, with padding after the shorter row's end."""
    result = [
        ["hum", "dost", "hain", "<end>", "<pad>", "<pad>"],
        ["main", "chennai", "mein", "rahta", "hoon", "<end>"],
    ]
    steps = [f"step {step}" for step in range(1, 7)]
    sources = ["We are friends", "I live in Chennai"]
    return grid(result, sources, steps, hatched=[(0, 4), (0, 5)], outlined=[(0, 3), (1, 5)])


def _filtered(title: str, **settings: Any) -> Picture:
    chances = filter_logits(torch.tensor([CHANCES]).log(), **settings).softmax(dim=-1)[0]
    colour = "green" if settings else "blue"
    return bars(chances, WORDS, title=title, limit=1, width=140, colour=colour)


def temperatures() -> Picture:
    """One distribution, sharpened and flattened."""
    return row(
        _filtered("temperature 0.5", temperature=0.5),
        _filtered("temperature 1"),
        _filtered("temperature 2", temperature=2.0),
        gap=30,
    )


def cutting_the_tail() -> Picture:
    """One distribution, after top-k and after top-p."""
    return row(
        _filtered("as it was"),
        _filtered("top_k = 3", top_k=3),
        _filtered("top_p = 0.6", top_p=0.6),
        gap=30,
    )


def greedy_misses_the_best() -> Picture:
    """The worked example, searched with a beam of two."""
    nodes: dict[tuple[int, ...], str] = {
        (): "<start>",
        (0,): "A\n0.5",
        (1,): "B\n0.4",
        (2,): "<end>\n0.1",
        (0, 0): "A <end>\n0.5 × 0.4 = 0.20",
        (0, 1): "A A\n0.5 × 0.35 = 0.175",
        (0, 2): "A B\n0.5 × 0.25 = 0.125",
        (1, 0): "B <end>\n0.4 × 0.9 = 0.36",
        (1, 1): "B A\n0.4 × 0.06 = 0.024",
        (1, 2): "B B\n0.4 × 0.04 = 0.016",
    }
    dropped = [(2,), (0, 1), (0, 2), (1, 1), (1, 2)]
    return tree(nodes, lit=[(), (1,), (1, 0)], dropped=dropped, title="a beam of width 2")
