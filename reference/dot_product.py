"""Scaled dot-product attention (lesson 04)."""

import math

from torch import Tensor


def softmax(x: Tensor, dim: int) -> Tensor:
    """Turn scores into weights that sum to one along `dim`."""
    # Subtracting the largest score changes no weight, and keeps exp from overflowing.
    exps = (x - x.amax(dim, keepdim=True)).exp()
    return exps / exps.sum(dim, keepdim=True)


def attention_scores(query: Tensor, key: Tensor) -> Tensor:
    """How well each query matches each key."""
    d_k = key.size(-1)
    return query @ key.transpose(-2, -1) / math.sqrt(d_k)  # (..., query, key)


def attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """For each query, a weighted mean of the values, and the weights."""
    scores = attention_scores(query, key)  # (..., query, key)
    if mask is not None:
        scores = scores + mask
    weights = softmax(scores, dim=-1)
    return weights @ value, weights  # (..., query, d_v), (..., query, key)
