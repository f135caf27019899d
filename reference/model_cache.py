"""A language model's KV cache. Lesson 15 gives it, and lesson 21 puts it to work."""

import torch
from torch import Tensor

from reference.dot_product import attention
from reference.multi_head import MultiHeadAttention, merge_heads, split_heads


class LayerCache:
    """One attention's keys and values so far: each (batch, heads, time, d_head), or None."""

    def __init__(self) -> None:
        self.keys: Tensor | None = None
        self.values: Tensor | None = None

    @property
    def length(self) -> int:
        return 0 if self.keys is None else self.keys.size(2)

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Put new positions after the ones that are held, and return them all."""
        if self.keys is not None and self.values is not None:
            keys = torch.cat([self.keys, keys], dim=2)
            values = torch.cat([self.values, values], dim=2)
        self.keys, self.values = keys, values
        return keys, values

    def truncate(self, length: int) -> None:
        """Forget all but the first `length` positions."""
        if self.keys is not None and self.values is not None:
            self.keys, self.values = self.keys[:, :, :length], self.values[:, :, :length]


class ModelCache:
    """A `LayerCache` for each block."""

    def __init__(self, layers: int) -> None:
        self.layers = [LayerCache() for _ in range(layers)]

    @property
    def length(self) -> int:
        """How many positions the first block has seen."""
        return self.layers[0].length

    def truncate(self, length: int) -> None:
        """Forget all but the first `length` positions."""
        for layer in self.layers:
            layer.truncate(length)


def attend_with_cache(
    attend: MultiHeadAttention,
    x: Tensor,
    context: Tensor,
    mask: Tensor | None,
    cache: LayerCache | None,
    heads: int,
) -> Tensor:
    """The output of `attend(x, context, mask)`, where the context goes on from the cache's."""
    if cache is not None:
        has_a_past = cache.length > 0
        keys = split_heads(attend.k_proj(context), heads)  # (batch, heads, new, d_head)
        values = split_heads(attend.v_proj(context), heads)  # (batch, heads, new, d_head)
        keys, values = cache.extend(keys, values)  # (batch, heads, past + new, d_head)
        if has_a_past:
            mixed, _ = attention(split_heads(attend.q_proj(x), heads), keys, values, mask)
            return attend.out_proj(merge_heads(mixed))  # (batch, new, d_model)
    # With no past, the module's own `forward` does the work, whatever it is.
    output, _ = attend(x, context, mask)
    return output
