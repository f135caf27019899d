"""Masks are added to the scores: 0 may look, -inf is blocked (lesson 05)."""

import math

import torch
from torch import Tensor

from reference.dot_product import softmax


def causal_mask(
    length: int,
    past: int = 0,
    device: torch.device | str | None = None,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    """Block the future, for `length` new tokens that follow `past` earlier ones."""
    blocked = torch.full((length, past + length), -math.inf, device=device, dtype=dtype)
    return blocked.triu(past + 1)  # (query, key)


def padding_mask(ids: Tensor, pad_id: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Block the keys that are padding, for every head and every query."""
    mask = torch.zeros_like(ids, dtype=dtype).masked_fill(ids == pad_id, -math.inf)
    return mask[:, None, None, :]  # (batch, key) -> (batch, 1, 1, key)


def decoder_mask(ids: Tensor, pad_id: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Block both the future and the padding."""
    future = causal_mask(ids.size(1), device=ids.device, dtype=dtype)  # (query, key)
    return future + padding_mask(ids, pad_id, dtype)  # (batch, 1, query, key)


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Softmax over the keys that the mask allows. A wholly blocked row gives zeros."""
    empty = mask.isneginf().all(dim=-1, keepdim=True)  # (..., query, 1)
    # Open the empty rows first: a NaN that is hidden afterwards still reaches the gradients.
    weights = softmax(scores + mask.masked_fill(empty, 0), dim=-1)
    return weights.masked_fill(empty, 0)
