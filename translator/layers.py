"""The reference's layers again, as functions of arranged weights, with fused operations."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from decoder_models.trainer import Noise
from translator.weights import Sublayer, Weights

BLOCKED = -1e4  # finite, so that a row of nothing but padding gives no NaN


def attention_mask(allowed: Tensor, heads: int, dtype: torch.dtype) -> Tensor:
    """From true where a query may look, (rows, query, key), to what is added to the scores."""
    mask = torch.full_like(allowed, BLOCKED, dtype=dtype).masked_fill_(allowed, 0)[:, None]
    if mask.device.type == "cpu":
        return mask.expand(-1, heads, -1, -1).contiguous()  # (rows, heads, query, key)
    return mask  # (rows, 1, query, key)


def split(x: Tensor, parts: int, heads: int) -> tuple[Tensor, ...]:
    """Cut (rows, time, parts * d_model) into parts, each (rows, heads, time, d_head)."""
    x = x.unflatten(-1, (parts, heads, -1))
    if x.device.type == "cpu":
        return x.permute(2, 0, 3, 1, 4).contiguous().unbind()
    return tuple(part.transpose(1, 2) for part in x.unbind(2))


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    """Attention, with the heads merged again: (rows, query, d_model)."""
    if query.device.type == "cpu":  # on rows this short, two plain products beat the fused call
        scale = query.size(-1) ** -0.5
        scores = torch.baddbmm(
            mask.flatten(0, 1), query.flatten(0, 1), key.flatten(0, 1).mT, alpha=scale
        )
        mixed = torch.bmm(scores.softmax(-1), value.flatten(0, 1)).view_as(query)
    else:
        mixed = F.scaled_dot_product_attention(query, key, value, mask)
    return mixed.transpose(1, 2).flatten(2)


def embed(table: Tensor, ids: Tensor, positions: Tensor, noise: Noise) -> Tensor:
    """Scaled rows of the table, plus their positions' rows: (rows, time, d_model)."""
    rows = table.index_select(0, ids.flatten()) if ids.is_cpu else F.embedding(ids, table)
    x = positions.add(rows.view(*ids.shape, -1), alpha=math.sqrt(table.size(1)))
    return noise.drop(x)


def leave(sublayer: Sublayer, x: Tensor, mixed: Tensor, noise: Noise) -> Tensor:
    """A sublayer's second linear map, dropout, and Add & Norm."""
    x = noise.add(x, F.linear(mixed, *sublayer.leave))
    return F.layer_norm(x, x.shape[-1:], *sublayer.norm)


def self_attention(sublayer: Sublayer, x: Tensor, mask: Tensor, heads: int, noise: Noise) -> Tensor:
    query, key, value = split(F.linear(x, *sublayer.enter), 3, heads)
    return leave(sublayer, x, attend(query, key, value, mask), noise)


def feed_forward(sublayer: Sublayer, x: Tensor, noise: Noise) -> Tensor:
    hidden = F.linear(x.flatten(0, 1), *sublayer.enter).relu_()  # (rows * time, d_ff)
    return leave(sublayer, x, hidden.unflatten(0, x.shape[:2]), noise)


def encoder(weights: Weights, x: Tensor, mask: Tensor, noise: Noise) -> Tensor:
    for layer in weights.encoder:
        x = self_attention(layer.self_attention, x, mask, weights.heads, noise)
        x = feed_forward(layer.feed_forward, x, noise)
    return x


def decoder(
    weights: Weights, x: Tensor, memory: Tensor, mask: Tensor, memory_mask: Tensor, noise: Noise
) -> Tensor:
    for layer in weights.decoder:
        x = self_attention(layer.self_attention, x, mask, weights.heads, noise)
        (query,) = split(F.linear(x, *layer.cross_attention.enter), 1, weights.heads)
        key, value = split(F.linear(memory, *layer.memory), 2, weights.heads)
        x = leave(layer.cross_attention, x, attend(query, key, value, memory_mask), noise)
        x = feed_forward(layer.feed_forward, x, noise)
    return x
