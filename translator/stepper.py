"""The decoder, one token at a time, with a preallocated key-value cache.

At the course's size a step costs more in calls than in arithmetic, so whatever can be worked out
once, for the model or for the sentence, is.
"""

import math

import torch
from torch import Tensor

from decoder_models.linear import Affine, Linear
from decoder_models.trainer import Noise
from reference import Transformer
from translator import layers
from translator.weights import DecoderWeights, Sublayer, arrange


class Block:
    """A sublayer's two linear maps and its norm."""

    def __init__(self, sublayer: Sublayer) -> None:
        self.enter = Linear(sublayer.enter)
        self.update = Linear(sublayer.leave)
        self.norm = (sublayer.norm.weight.shape, *sublayer.norm)

    def add_norm(self, x: Tensor, update: Tensor) -> Tensor:
        return torch.layer_norm(update.add_(x), *self.norm)

    def feed_forward(self, x: Tensor) -> Tensor:
        return self.add_norm(x, self.update(self.enter(x).relu_()))


def by_head(sublayer: Sublayer, parts: int, heads: int) -> Sublayer:
    """Put each head's query, key and value side by side, and scale the query once and for all."""

    def regroup(rows: Tensor) -> Tensor:
        query, *others = rows.unflatten(0, (parts, heads, -1))
        return torch.cat([query / math.sqrt(query.size(1)), *others], dim=1).flatten(0, 1)

    return sublayer._replace(enter=Affine(*map(regroup, sublayer.enter)))


class DecoderBlocks:
    def __init__(self, layer: DecoderWeights, heads: int) -> None:
        self.own = Block(by_head(layer.self_attention, 3, heads))
        self.memory = Linear(layer.memory)
        self.cross = Block(by_head(layer.cross_attention, 1, heads))
        self.last = Block(layer.feed_forward)


class Prepared:
    """A model's weights, ready for decoding. Make a new one after the model has changed."""

    def __init__(self, model: Transformer) -> None:
        weights = arrange(model, lambda group: torch.cat([x.detach() for x in group]))
        self.config = model.config
        self.source_table, self.positions = weights.source_table, weights.positions
        self.target_table = weights.target_table * math.sqrt(model.config.d_model)
        self.encoder = [(Block(own), Block(last)) for own, last in weights.encoder]
        self.decoder = [DecoderBlocks(layer, weights.heads) for layer in weights.decoder]
        self.head = Linear(weights.head)

    def encode(self, source: Tensor, mask: Tensor) -> Tensor:
        """The memory: (sentences * source, d_model)."""
        positions = self.positions[: source.size(1)]
        x = layers.embed(self.source_table, source, positions, Noise()).flatten(0, 1)
        for own, last in self.encoder:
            projected = own.enter(x).unflatten(0, source.shape)
            query, key, value = layers.split(projected, 3, self.config.heads)
            mixed = layers.attend(query, key, value, mask).flatten(0, 1)
            x = last.feed_forward(own.add_norm(x, own.update(mixed)))
        return x


class SelfAttention:
    """One layer's cache: (steps, rows, 3 * d_model), each head's q, k and v side by side."""

    def __init__(self, block: Block, cache: Tensor, heads: int) -> None:
        self.block, self.cache, self.heads = block, cache, heads
        steps, rows, _ = cache.shape
        query, key, value = cache.view(steps, rows * heads, 3, -1).unbind(2)
        self.queries = query.unsqueeze(2)  # (steps, rows * heads, 1, d_head)
        self.keys = key.permute(1, 2, 0)  # (rows * heads, d_head, steps)
        self.values = value.transpose(0, 1)  # (rows * heads, steps, d_head)

    def __call__(self, x: Tensor, time: int) -> Tensor:
        self.cache[time] = self.block.enter(x)
        scores = torch.bmm(self.queries[time], self.keys.narrow(2, 0, time + 1))
        mixed = torch.bmm(scores.softmax(-1), self.values.narrow(1, 0, time + 1))
        return self.block.add_norm(x, self.block.update(mixed.view_as(x)))

    def keep(self, rows: Tensor, time: int) -> "SelfAttention":
        cache = self.cache.new_empty(len(self.cache), len(rows), self.cache.size(2))
        torch.index_select(self.cache[:time], 1, rows, out=cache[:time])
        return SelfAttention(self.block, cache, self.heads)


class CrossAttention:
    """One layer's view of the memory. A sentence's beams are its queries, and share its keys."""

    def __init__(self, block: Block, key: Tensor, value: Tensor, mask: Tensor) -> None:
        self.block = block
        self.parts = key, value, mask.expand(-1, key.size(1), -1, -1)
        self.sentences, self.heads, _, self.d_head = key.shape
        key, self.values, self.mask = (x.flatten(0, 1) for x in self.parts)
        self.keys = key.mT  # (sentences * heads, d_head, source)

    def __call__(self, x: Tensor) -> Tensor:
        query = self.block.enter(x).view(self.sentences, -1, self.heads, self.d_head)
        scores = torch.baddbmm(self.mask, query.transpose(1, 2).flatten(0, 1), self.keys)
        mixed = torch.bmm(scores.softmax(-1), self.values)  # (sentences * heads, beams, d_head)
        mixed = mixed.view(self.sentences, self.heads, -1, self.d_head).transpose(1, 2)
        return self.block.add_norm(x, self.block.update(mixed.reshape(x.shape)))

    def keep(self, sentences: Tensor) -> "CrossAttention":
        key, value, mask = (x[sentences] for x in self.parts)
        return type(self)(self.block, key, value, mask)


class FoldedCrossAttention(CrossAttention):
    """For a single sentence: its keys go into the query's matrix, its values into the output's."""

    def __init__(self, block: Block, key: Tensor, value: Tensor, mask: Tensor) -> None:
        super().__init__(block, key, value, mask)
        by_heads = (self.heads, self.d_head, -1)
        scoring = key[0] @ block.enter.weight.view(by_heads)  # (heads, source, d_model)
        self.scoring = scoring.flatten(0, 1).t()
        self.offsets = (key[0] @ block.enter.bias.view(by_heads) + self.mask.mT).flatten()
        self.updates = (value[0] @ block.update.weight.t().view(by_heads)).flatten(0, 1)
        self.source = key.size(2)

    def __call__(self, x: Tensor) -> Tensor:
        scores = torch.addmm(self.offsets, x, self.scoring)  # (beams, heads * source)
        weights = scores.view(-1, self.source).softmax(-1).view_as(scores)
        return self.block.add_norm(x, torch.addmm(self.block.update.bias, weights, self.updates))


class TunedStepper:
    """Decodes `beams` rows for each source sentence. A sentence's rows lie together."""

    def __init__(self, prepared: Prepared, source: Tensor, steps: int, beams: int = 1) -> None:
        config, table = prepared.config, prepared.target_table
        self.prepared, self.time = prepared, 0
        self.beams, self.rows = beams, len(source) * beams
        mask = layers.attention_mask((source != config.pad_id)[:, None], config.heads, table.dtype)
        memory = prepared.encode(source, mask)
        cross = FoldedCrossAttention if len(source) == 1 else CrossAttention
        self.layers: list[tuple[SelfAttention, CrossAttention, Block]] = []
        for layer in prepared.decoder:
            cache = table.new_empty(steps, self.rows, 3 * config.d_model)
            projected = layer.memory(memory).unflatten(0, source.shape)
            key, value = layers.split(projected, 2, config.heads)
            own = SelfAttention(layer.own, cache, config.heads)
            self.layers.append((own, cross(layer.cross, key, value, mask), layer.last))

    def step(self, tokens: Tensor) -> Tensor:
        prepared, time = self.prepared, self.time
        x = prepared.target_table.index_select(0, tokens).add_(prepared.positions[time])
        for own, cross, last in self.layers:
            x = last.feed_forward(cross(own(x, time)))
        self.time += 1
        return prepared.head(x)

    def keep(self, rows: Tensor) -> None:
        sentences = rows[:: self.beams] // self.beams if len(rows) < self.rows else None
        self.rows = len(rows)
        self.layers = [
            (own.keep(rows, self.time), cross if sentences is None else cross.keep(sentences), last)
            for own, cross, last in self.layers
        ]
