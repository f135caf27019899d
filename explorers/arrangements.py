"""Texts as a language model gets them: under a window, packed in one row, or padded on the left."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

import reference

Call = Callable[..., Any]  # runs the piece of that name, as `Student.call` does


@dataclass
class Arrangement:
    """What the model is called with, and where each text should be in it."""

    ids: Tensor  # (batch, time)
    positions: Tensor  # (batch, time)
    mask: Tensor  # (batch, 1, query, key)
    starts: list[tuple[int, int]]  # the row and the column of each text's first token
    row: int = 0  # the one to draw
    pads: int = 0  # of that row


def call_reference(name: str, *arguments: Any) -> Any:
    return getattr(reference, name)(*arguments)


def windowed(call: Call, text: list[int], window: int, past: int) -> Arrangement:
    """The mask of the first `past` tokens, above that of the rest, as two calls with a cache."""
    new = len(text) - past
    mask = call("sliding_window_mask", new, window, past)  # (new, key)
    if past:
        earlier = call("sliding_window_mask", past, window, 0)  # (past, past)
        mask = torch.cat([F.pad(earlier, (0, new), value=-math.inf), mask])  # (query, key)
    positions = torch.arange(len(text))
    return Arrangement(torch.tensor([text]), positions[None], mask[None, None], [(0, 0)])


def packed(call: Call, texts: list[list[int]]) -> Arrangement:
    ids, positions, mask = call("pack_documents", [list(text) for text in texts])
    return Arrangement(ids, positions, mask, [(0, 0), (0, len(texts[0]))])


def left_padded(call: Call, texts: list[list[int]], pad_id: int) -> Arrangement:
    """The row to draw is the one with padding."""
    ids, positions, mask = call("left_pad", [list(text) for text in texts], pad_id)
    pads = [ids.size(1) - len(text) for text in texts]
    row = pads.index(max(pads))
    return Arrangement(ids, positions, mask, list(enumerate(pads)), row, pads[row])
