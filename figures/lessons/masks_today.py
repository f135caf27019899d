"""Figures for lesson 20: sliding windows, packed documents and left padding."""

import torch
from torch import Tensor

from figures import Picture, column, decoder_only, grid, row
from figures.grids import query_by_key, weights_grid
from reference import (
    decoder_mask,
    left_pad,
    masked_softmax,
    pack_documents,
    sliding_window_mask,
    softmax,
)

STORY = ["Once", "there", "was", "a", "shy", "fox"]
PAD = "<pad>"
PADDED = [PAD, PAD, "A", "fox"]


def _tokens(rows: list[list[str]], title: str, outlined: list[tuple[int, int]]) -> Picture:
    pads = [[word == PAD for word in each] for each in rows]
    return grid(rows, title=title, hatched=pads, outlined=outlined)


def _blocked_pads() -> Tensor:
    """Lesson 05's two masks, on two pads and two real tokens."""
    return decoder_mask(torch.tensor([[0, 0, 1, 1]]), pad_id=0)[0, 0]  # (query, key)


def where_we_are() -> Picture:
    """The mask goes to every attention, and GPT's positions go to the embedding."""
    return decoder_only.diagram(lit=["embedding", "attention"], llama=False)


def three_masks() -> Picture:
    """All that the lesson builds."""
    return row(
        grid(sliding_window_mask(6, 3), title="a sliding window"),
        grid(pack_documents([[1] * 4, [1] * 2])[2][0, 0], title="two packed documents"),
        grid(left_pad([[1] * 6, [1] * 4], 0)[2][1, 0], title="two pads on the left"),
        gap=30,
    )


def a_window() -> Picture:
    """A cell depends only on how far its key is behind its query."""
    distance = torch.arange(6)[:, None] - torch.arange(6)  # (query, key)
    return row(
        query_by_key(distance, STORY, STORY, title="query position − key position"),
        "-> keep 0, 1, 2",
        query_by_key(sliding_window_mask(6, 3), None, STORY, title="a window of 3", row_axis=""),
    )


def a_window_with_a_past() -> Picture:
    """Two new queries against six keys."""
    keys, title = ["0", "1", "2", "3", "4 (new)", "5 (new)"], "sliding_window_mask(2, 3, past=4)"
    return query_by_key(sliding_window_mask(2, 3, past=4), keys[4:], keys, title=title)


def reach() -> Picture:
    """The positions that depend on token 0, after each layer with a window of 3."""
    sees = (sliding_window_mask(10, 3) == 0).float()  # (query, key)
    depends = [sees.matrix_power(layers)[:, 0] > 0 for layers in range(4)]
    rows = ["input", *(f"after layer {layer}" for layer in (1, 2, 3))]
    title = "1 marks a position that depends on token 0"
    return grid(torch.stack(depends), rows, range(10), column_axis="position", title=title)


def padded_or_packed() -> Picture:
    """The same three documents, in 18 cells and in 11."""
    documents = [STORY, ["A", "kind", "owl"], ["Long", "ago"]]
    padded = [document + [PAD] * (len(STORY) - len(document)) for document in documents]
    packed = [word for document in documents for word in document]
    return column(
        _tokens(padded, "padded: 18 cells", []),
        _tokens([packed], "packed: 11 cells", [(0, 0), (0, 6), (0, 9)]),
        gap=20,
    )


def a_packed_row() -> Picture:
    """Each document has its own triangle, and its own positions."""
    words = ["Long", "ago", "A", "kind", "owl"]
    _, positions, mask = pack_documents([[1] * 2, [1] * 3])
    return row(
        query_by_key(mask[0, 0], words, words, title="mask"),
        grid(positions.T, words, title="positions", colour="orange"),
        gap=40,
    )


def right_or_left() -> Picture:
    """Generation reads the last column."""
    last = [(0, 3), (1, 3)]
    return row(
        _tokens([STORY[:4], PADDED[2:] + PADDED[:2]], "padding on the right", last),
        _tokens([STORY[:4], PADDED], "padding on the left", last),
        gap=40,
    )


def rows_of_nan() -> Picture:
    """A pad on the left has only pads in its past."""
    mask = _blocked_pads()
    return row(
        query_by_key(mask, PADDED, PADDED, title="future and padding blocked"),
        "-> softmax",
        weights_grid(softmax(mask, dim=-1), PADDED, PADDED, title="weights, if all scores are 0"),
    )


def two_cures() -> Picture:
    """They differ only in the rows of the pads."""
    opened = left_pad([[1] * 4, [1] * 2], 0)[2][1, 0]  # (query, key)
    zeroed = masked_softmax(torch.zeros(4, 4), _blocked_pads())
    return row(
        weights_grid(softmax(opened, dim=-1), PADDED, PADDED, title="an open diagonal"),
        weights_grid(zeroed, PADDED, PADDED, title="masked_softmax"),
        gap=40,
    )
