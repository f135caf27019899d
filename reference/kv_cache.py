"""The KV cache: compute each position's keys and values once (lesson 12)."""

import torch
from torch import Tensor

from reference.dot_product import attention
from reference.masks import causal_mask, padding_mask
from reference.model import Config, Transformer
from reference.multi_head import MultiHeadAttention, merge_heads, split_heads


class KeyValueCache:
    """One attention's keys and values so far: each (batch, heads, time, d_head), or None."""

    def __init__(self) -> None:  # given
        self.keys: Tensor | None = None
        self.values: Tensor | None = None

    def append(self, keys: Tensor, values: Tensor) -> None:
        """Put new positions after the ones that are held."""
        if self.keys is not None and self.values is not None:
            keys = torch.cat([self.keys, keys], dim=2)
            values = torch.cat([self.values, values], dim=2)
        self.keys, self.values = keys, values

    def select(self, rows: Tensor) -> None:
        """Keep these rows of the batch, in this order, as beam search must after each step."""
        if self.keys is not None and self.values is not None:
            self.keys, self.values = self.keys[rows], self.values[rows]


class DecoderCache:
    """All that a decoder keeps while it translates one batch: two caches for each layer."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.self_attention = [KeyValueCache() for _ in range(config.layers)]
        self.cross_attention = [KeyValueCache() for _ in range(config.layers)]

    @property
    def length(self) -> int:
        """How many target positions the first layer holds."""
        keys = self.self_attention[0].keys
        return 0 if keys is None else keys.size(2)


def cached_attention(
    attend: MultiHeadAttention,
    x: Tensor,
    new_context: Tensor | None,
    mask: Tensor | None,
    cache: KeyValueCache,
    heads: int,
) -> Tensor:
    """Add the new context, if there is any, to the cache. Then let `x` attend to all of it."""
    if new_context is not None:
        keys = split_heads(attend.k_proj(new_context), heads)  # (batch, heads, new, d_head)
        values = split_heads(attend.v_proj(new_context), heads)  # (batch, heads, new, d_head)
        cache.append(keys, values)
    if cache.keys is None or cache.values is None:
        raise ValueError("there is nothing to attend to: the cache is empty")
    query = split_heads(attend.q_proj(x), heads)  # (batch, heads, query, d_head)
    mixed, _ = attention(query, cache.keys, cache.values, mask)
    return attend.out_proj(merge_heads(mixed))  # (batch, query, d_model)


def cached_decode(
    model: Transformer, new_tokens: Tensor, memory: Tensor, source: Tensor, cache: DecoderCache
) -> Tensor:
    """The logits that `model.decode` gives for the newest tokens, without the older ones' work."""
    # `new_tokens` is (batch, new), without padding, and follows what the cache has already seen.
    past, heads = cache.length, cache.config.heads
    x = model.positions(model.target_embedding(new_tokens), start=past)  # (batch, new, d_model)
    self_mask = causal_mask(x.size(1), past, x.device, x.dtype)  # (new, past + new)
    memory_mask = padding_mask(source, cache.config.pad_id, x.dtype)  # (batch, 1, 1, source)
    new_memory = memory if past == 0 else None  # the memory never changes: project it once
    layers: list = list(model.decoder.layers)  # DecoderLayers, the reference's or a student's
    for index, layer in enumerate(layers):
        own, cross = cache.self_attention[index], cache.cross_attention[index]
        update = cached_attention(layer.self_attention, x, x, self_mask, own, heads)
        x = layer.self_norm(x, update)
        update = cached_attention(layer.cross_attention, x, new_memory, memory_mask, cross, heads)
        x = layer.cross_norm(x, update)
        x = layer.feed_forward_norm(x, layer.feed_forward(x))
    return model.head(x)  # (batch, new, vocab)
