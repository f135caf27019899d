"""Figures for lesson 05: masks."""

import math
from typing import Any

import torch
from torch import Tensor

from figures import Picture, alignment, column, grid, row
from figures.grids import query_by_key, weights_grid
from reference import causal_mask, padding_mask, softmax

INPUTS = ["<start>", "hum", "dost", "hain"]
LABELS = ["hum", "dost", "hain", "<end>"]
SCORES = [[2.0, 3.0, 1.0, 0.0], [1.0, 2.0, 3.0, 0.0], [0.0, 1.0, 2.0, 3.0], [1.0, 0.0, 2.0, 2.0]]
AXES = {"row_axis": "query", "column_axis": "key"}
FUTURE = [(query, key) for query in range(4) for key in range(query + 1, 4)]


def _weights(scores: Tensor, title: str, leaks: bool, **axes: Any) -> Picture:
    marked = FUTURE if leaks else ()
    return weights_grid(softmax(scores, dim=-1), INPUTS, INPUTS, title=title, marked=marked, **axes)


def the_answer_is_in_sight() -> Picture:
    """Without a mask, each position can attend to its own label."""
    weights = _weights(torch.tensor(SCORES), "weights with no mask", leaks=True, **AXES)
    return row(weights, grid([[label] for label in LABELS], title="must predict"))


def why_zeros_fail() -> Picture:
    """A score of zero still earns weight."""
    zeroed = torch.tensor(SCORES).tril()
    scores = grid(zeroed, INPUTS, INPUTS, title="future scores set to 0", outlined=FUTURE)
    return row(scores, "-> softmax", _weights(zeroed, "the future still gets weight", leaks=True))


def a_plus_m() -> Picture:
    """The mask is added to the scores, and then softmax is taken."""
    scores, mask = torch.tensor(SCORES), causal_mask(4)
    return column(
        row(
            grid(scores, INPUTS, INPUTS, title="A: scores"),
            "+",
            grid(mask, INPUTS, INPUTS, title="M: mask"),
        ),
        row(
            "=",
            grid(scores + mask, INPUTS, INPUTS, title="A + M"),
            "-> softmax",
            _weights(scores + mask, "weights", leaks=False),
        ),
    )


def a_leak_in_two_hops() -> Picture:
    """With only the next word blocked, it arrives by way of the word after it."""
    only_next = torch.zeros(4, 4).diagonal_scatter(torch.full((3,), -math.inf), offset=1)
    mask = grid(
        only_next, INPUTS, INPUTS, title="only the next word blocked", outlined=[(3, 2), (1, 3)]
    )
    return row(
        mask,
        column(
            alignment(INPUTS, INPUTS, [(2, 3)], title="layer 1: hain reads dost"),
            alignment(INPUTS, INPUTS, [(3, 1)], title="layer 2: hum reads hain"),
        ),
    )


def with_a_past() -> Picture:
    """Two new queries against five keys."""
    keys = ["0", "1", "2", "3 (new)", "4 (new)"]
    return query_by_key(causal_mask(2, past=3), keys[3:], keys, title="causal_mask(2, past=3)")


def padding_is_a_column() -> Picture:
    """One row of mask for each sentence, repeated for every query."""
    words = ["We", "are", "friends", "<pad>", "<pad>"]
    mask = padding_mask(torch.tensor([[4, 5, 6, 0, 0]]), pad_id=0)[0, 0]  # (1, key)
    return row(
        grid(mask, columns=words, title="one sentence's mask: (1, key)"),
        "-> broadcast",
        grid(mask.expand(5, 5), words, words, title="as each head uses it", row_axis="query"),
    )
