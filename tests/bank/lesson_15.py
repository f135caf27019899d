"""Answers to lesson 15, GPT: model-written and model-labelled."""

import math

import torch
from torch import nn
from torch.nn import functional as F

from reference import (
    Block,
    FeedForward,
    LayerNorm,
    MultiHeadAttention,
    attend_with_cache,
    causal_mask,
    gelu,
    merge_heads,
    split_heads,
)
from tests.bank.labels import right, wrong


class Boxes(nn.Module):
    def __init__(self, width, n_heads, hidden, eps=1e-5):
        super().__init__()
        self.n_heads = n_heads
        self.attention = MultiHeadAttention(width, n_heads)
        self.feed_forward = FeedForward(width, hidden, activation=gelu)
        self.attention_norm = nn.LayerNorm(width, eps=eps)
        self.feed_forward_norm = nn.LayerNorm(width, eps=eps)

    def attend(self, queries, context, mask, cache):
        return attend_with_cache(self.attention, queries, context, mask, cache, self.n_heads)


@right("Block")
class BlockAsALoop(Boxes):
    def forward(self, h, mask, cache=None):
        for norm, sublayer in [
            (self.attention_norm, lambda n: self.attend(n, n, mask, cache)),
            (self.feed_forward_norm, self.feed_forward),
        ]:
            h = sublayer(norm(h)) + h
        return h


@right("Block")
class BlockWithItsOwnCaching(Boxes):
    def __init__(self, d_model, heads, d_ff, eps=1e-5):
        super().__init__(d_model, heads, d_ff, eps)
        self.feed_forward = FeedForward(d_model, d_ff, self.by_formula)

    @staticmethod
    def by_formula(x):
        return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))

    def forward(self, x, mask, cache=None):
        box, n = self.attention, self.attention_norm(x)
        q, k, v = (split_heads(p(n), self.n_heads) for p in (box.q_proj, box.k_proj, box.v_proj))
        if cache is not None:
            k, v = cache.extend(k, v)
        scores = torch.einsum("bhqd,bhkd->bhqk", q, k) / math.sqrt(q.size(-1)) + mask
        middle = x + box.out_proj(merge_heads(scores.softmax(-1) @ v))
        return middle + self.feed_forward(self.feed_forward_norm(middle))


@wrong("Block", "prenorm-residual-from-normed")
class OverwritesX(Boxes):
    def forward(self, x, mask, cache=None):
        x = self.attention_norm(x)  # wrong
        x = x + self.attend(x, x, mask, cache)  # wrong
        x = self.feed_forward_norm(x)  # wrong
        return x + self.feed_forward(x)  # wrong


@wrong("Block", "prenorm-query-only")
class RawContext(Boxes):
    def forward(self, x, mask, cache=None):
        x = x + self.attend(self.attention_norm(x), x, mask, cache)  # wrong
        return x + self.feed_forward(self.feed_forward_norm(x))


@wrong("Block", "block-wrong-activation")
class ExactGelu(BlockAsALoop):
    def __init__(self, d_model, heads, d_ff, eps=1e-5):
        super().__init__(d_model, heads, d_ff, eps)
        self.feed_forward = FeedForward(d_model, d_ff, nn.GELU())  # wrong


@wrong("Block", "cache-not-passed")
class NoCache(Boxes):
    def forward(self, x, mask, cache=None):
        n = self.attention_norm(x)
        x = x + self.attention(n, n, mask)[0]  # wrong
        return x + self.feed_forward(self.feed_forward_norm(x))


class Untied(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = c = config
        self.token_embedding = nn.Embedding(c.vocab_size, c.d_model)
        self.position_embedding = nn.Embedding(c.context, c.d_model)
        for table in (self.token_embedding, self.position_embedding):
            nn.init.normal_(table.weight, std=0.02)
        self.blocks = nn.ModuleList()
        for _ in range(c.layers):
            self.blocks.append(Block(c.d_model, c.heads, c.d_ff, eps=c.eps))
        self.final_norm = LayerNorm(c.d_model, c.eps)
        self.head = nn.Linear(c.d_model, c.vocab_size, bias=False)

    def forward(self, ids, positions=None, mask=None, cache=None):
        past = cache.length if cache else 0
        h = self.token_embedding(ids)
        h = h + (
            self.places(ids, past) if positions is None else self.position_embedding(positions)
        )
        if mask is None:
            mask = causal_mask(ids.shape[1], past=past).to(h)
        caches = cache.layers if cache else [None] * len(self.blocks)
        for block, own in zip(self.blocks, caches, strict=True):
            h = block(h, mask, cache=own)
        return self.logits(h)

    def places(self, ids, past):
        return self.position_embedding.weight[past : past + ids.shape[1]]

    def logits(self, h):
        return self.head(self.final_norm(h))


@right("GPT")
class SlicesThePositionTable(Untied):
    def __init__(self, config):
        super().__init__(config)
        self.head.weight = self.token_embedding.weight


@right("GPT")
class TiesAndThenInitialises(Untied):
    def __init__(self, config):
        super().__init__(config)
        self.token_embedding.weight = self.head.weight
        nn.init.normal_(self.head.weight, std=0.02)

    def logits(self, h):
        return F.linear(self.final_norm(h), self.token_embedding.weight)


@wrong("GPT", "head-tied-wrong-way")
class TableTakesTheHead(Untied):
    def __init__(self, config):
        super().__init__(config)
        self.token_embedding.weight = self.head.weight  # wrong


@wrong("GPT", "head-untied")
class WrapsTheTableAgain(Untied):
    def __init__(self, config):
        super().__init__(config)
        self.head.weight = nn.Parameter(self.token_embedding.weight)  # wrong


@wrong("GPT", "final-norm-missing")
class NoFinalNorm(SlicesThePositionTable):
    def logits(self, h):
        return self.head(h)  # wrong


@wrong("GPT", "cache-positions-restart")
class AlwaysFromZero(SlicesThePositionTable):
    def places(self, ids, past):
        return self.position_embedding.weight[: ids.shape[1]]  # wrong


def linear_layers(config):
    d, hidden = config.d_model, config.d_ff
    return [(d, d)] * 4 + [(d, hidden), (hidden, d)]


def count(config):
    block = sum((n + 1) * m for n, m in linear_layers(config)) + 4 * config.d_model
    return config.layers * block + (config.vocab_size + config.context + 2) * config.d_model


def work(config, tokens):
    block = sum(2 * n * m for n, m in linear_layers(config)) + 4 * tokens * config.d_model
    return config.layers * block + 2 * config.d_model * config.vocab_size


@right("model_cost")
def cost_from_a_list_of_layers(config, tokens, bytes_per_number=4):
    shape = (config.layers, 2, config.heads, tokens, config.d_model // config.heads)
    return [count(config), work(config, tokens), math.prod(shape) * bytes_per_number]


@right("model_cost")
def cost_in_closed_form(c, t, size=4):
    n, d, f, v = c.layers, c.d_model, c.d_ff, c.vocab_size
    return (
        n * (4 * d**2 + 2 * d * f + 9 * d + f) + d * (v + c.context + 2),
        4 * n * d * (2 * d + f + t) + 2 * d * v,
        2 * n * t * d * size,
    )


@wrong("model_cost", "tied-table-counted-twice")
def counts_the_head(config, tokens, bytes_per_number=4):
    parameters = count(config) + config.d_model * config.vocab_size  # wrong
    numbers = 2 * config.layers * tokens * config.d_model
    return parameters, work(config, tokens), numbers * bytes_per_number


@wrong("model_cost", "cache-keys-without-values")
def only_keys(config, tokens, bytes_per_number=4):
    numbers = config.layers * tokens * config.d_model  # wrong
    return count(config), work(config, tokens), numbers * bytes_per_number


@wrong("model_cost", "flops-attention-miscounted")
def only_the_matrices(config, tokens, bytes_per_number=4):
    flops = work(config, 0)  # wrong
    return count(config), flops, 2 * config.layers * tokens * config.d_model * bytes_per_number


@wrong("model_cost", unlisted="takes the rule of thumb for the exact count")
def twice_the_parameters(config, tokens, bytes_per_number=4):
    flops = 2 * count(config)  # wrong
    return count(config), flops, 2 * config.layers * tokens * config.d_model * bytes_per_number
