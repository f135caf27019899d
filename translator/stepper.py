"""The decoder, one token at a time, with a preallocated key-value cache.

At the course's size a step costs more in calls than in arithmetic, so this makes few calls.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from reference import Transformer
from translator import layers
from translator.layers import Noise
from translator.weights import Affine, Sublayer, arrange


class Linear:
    """A linear map on (rows, inputs), with its matrix laid out for few rows."""

    def __init__(self, affine: Affine) -> None:
        self.matrix = affine.weight.t().contiguous()  # (inputs, outputs)
        self.bias = affine.bias

    def __call__(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x, self.matrix)


class Block:
    """A sublayer's two linear maps and its norm."""

    def __init__(self, sublayer: Sublayer) -> None:
        self.enter = Linear(sublayer.enter)
        self.update = Linear(sublayer.leave)
        self.norm = (sublayer.norm.weight.shape, *sublayer.norm)

    def leave(self, x: Tensor, mixed: Tensor) -> Tensor:
        return torch.layer_norm(self.update(mixed).add_(x), *self.norm)


class Prepared:
    """A copy of a model's weights, as they are now, ready for decoding."""

    def __init__(self, model: Transformer, dtype: torch.dtype | None = None) -> None:
        def fuse(group: list[Tensor]) -> Tensor:
            return torch.cat([parameter.detach() for parameter in group]).to(dtype)

        self.config = model.config
        self.weights = weights = arrange(model, fuse)
        self.table = weights.target_table * math.sqrt(model.config.d_model)
        self.layers = [
            (Block(layer.self_attention), Block(layer.cross_attention), Block(layer.feed_forward))
            for layer in weights.decoder
        ]
        self.head = Linear(weights.head)


class Memory(NamedTuple):
    key: Tensor
    value: Tensor


class Stepper:
    """Decodes `beams` rows for each source sentence. A sentence's rows lie together."""

    def __init__(self, prepared: Prepared, source: Tensor, steps: int, beams: int = 1) -> None:
        weights, config = prepared.weights, prepared.config
        self.prepared, self.beams, self.time = prepared, beams, 0
        self.heads = config.heads
        x = layers.embed(weights.source_table, source, weights.positions[: source.size(1)], Noise())
        self.mask = layers.attention_mask((source != config.pad_id)[:, None], self.heads, x.dtype)
        memory = layers.encoder(weights, x, self.mask, Noise())
        self.memories = [
            layers.split(F.linear(memory, *layer.memory), 2, self.heads)
            for layer in weights.decoder
        ]
        d_head = config.d_model // self.heads
        self.cache = x.new_empty(config.layers, 2, len(source) * beams, self.heads, steps, d_head)

    def step(self, tokens: Tensor) -> Tensor:
        """Read each row's latest token, (rows,), and give the next one's logits, (rows, vocab)."""
        prepared, time, rows = self.prepared, self.time, len(tokens)
        x = prepared.table.index_select(0, tokens).add_(prepared.weights.positions[time])
        for (own, cross, forward), cache, memory in zip(prepared.layers, self.cache, self.memories):
            qkv = own.enter(x).view(rows, 3, self.heads, 1, -1).transpose(0, 1)
            cache.narrow(3, time, 1).copy_(qkv[1:])
            key, value = cache.narrow(3, 0, time + 1)
            x = own.leave(x, F.scaled_dot_product_attention(qkv[0], key, value).reshape(rows, -1))
            query = (
                cross.enter(x).view(rows // self.beams, self.beams, self.heads, -1).transpose(1, 2)
            )
            mixed = F.scaled_dot_product_attention(query, *memory, self.mask)
            x = cross.leave(x, mixed.transpose(1, 2).reshape(rows, -1))
            x = forward.leave(x, forward.enter(x).relu_())
        self.time += 1
        return prepared.head(x)

    def keep(self, rows: Tensor, sentences: Tensor | None = None) -> None:
        """Go on from these rows' pasts and, where given, with these sentences alone."""
        past = self.cache.narrow(4, 0, self.time).index_select(2, rows)
        self.cache = self.cache[:, :, : len(rows)]
        self.cache.narrow(4, 0, self.time).copy_(past)
        if sentences is not None:
            self.mask = self.mask[sentences]
            self.memories = [tuple(x[sentences] for x in memory) for memory in self.memories]
