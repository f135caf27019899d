"""Figures for lesson 12: speed and the GPU."""

from typing import Any

import torch

from figures import Picture, column, grid, row
from figures.grids import weights_grid
from figures.style import hue
from figures.svg import box, text

TOKENS = ["<start>", "hum", "dost", "hain"]
STEPS = [f"step {step}" for step in range(1, 5)]
BIT = 21  # the width of one, in pixels


def the_same_work_again() -> Picture:
    """Which positions each step computes, without a cache and with one."""

    def work(title: str, caption: str, old: str, **look: Any) -> Picture:
        cells = [[*[old] * step, "new", *[""] * (3 - step)] for step in range(4)]
        return grid(cells, STEPS, TOKENS, title=title, caption=caption, **look)

    earlier = torch.ones(4, 4, dtype=torch.bool).tril(-1)
    return row(
        work("without a cache", "10 positions computed", "again", marked=earlier, colour="orange"),
        work("with a cache", "4 positions computed", "stored", outlined=torch.eye(4) > 0),
        gap=40,
    )


def one_new_row() -> Picture:
    """The worked example: one new query, against two cached keys and one new one."""
    words, new = TOKENS[:3], [(2, 0), (2, 1)]
    query = torch.tensor([[1.0, 1]])
    keys = torch.tensor([[1.0, 0], [0, 1], [1, 1]])
    values = torch.tensor([[8.0, 0], [0, 4], [2, 6]])
    weights = (query @ keys.T / 2**0.5).softmax(dim=-1)
    return column(
        row(
            grid(query, ["dost"], title="query", outlined=[(0, 0), (0, 1)], colour="orange"),
            grid(keys, words, title="keys", outlined=new),
            grid(values, words, title="values", outlined=new, colour="purple"),
            caption="framed: computed at this step; the rest comes from the cache",
            gap=40,
        ),
        row(
            weights_grid(weights, columns=words, title="weights"),
            "-> mix the values",
            grid(weights @ values, title="output", digits=1, colour="purple"),
        ),
        gap=20,
    )


def two_caches_a_layer() -> Picture:
    """What one layer's two caches hold after each step."""
    source = ["We", "are", "friends"]
    growing = [[*TOKENS[: step + 1], *[""] * (3 - step)] for step in range(4)]
    return row(
        grid(
            growing,
            STEPS,
            title="self-attention's cache",
            caption="grows by one position at each step",
            outlined=torch.eye(4) > 0,
        ),
        grid(
            [source] * 4,
            STEPS,
            title="cross-attention's cache",
            caption="is filled once, from the memory",
            outlined=[(0, 0), (0, 1), (0, 2)],
            colour="green",
        ),
        gap=40,
    )


def where_the_bits_go() -> Picture:
    """Each float dtype's bits: the exponent's give range, and the fraction's give digits."""

    def bits(name: str, exponent: int, fraction: int) -> Picture:
        body = text(0, 17, name, anchor="start", bold=True)
        left = 90.0
        for words, count, colour in (
            ("±", 1, "grey"),
            (f"range: {exponent}", exponent, "orange"),
            (f"digits: {fraction}", fraction, "blue"),
        ):
            width = BIT * count
            body += box(left, 0, width - 3, 34, hue(colour)) + text(left + width / 2, 17, words)
            left += width
        alt = f"{name} has a sign, {exponent} bits of exponent and {fraction} of fraction."
        return Picture(body, 90 + 32 * BIT, 34, alt)

    return column(
        bits("float32", 8, 23),
        bits("float16", 5, 10),
        bits("bfloat16", 8, 7),
        title="How many bits go to what",
    )
