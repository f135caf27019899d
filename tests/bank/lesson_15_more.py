"""Answers to lesson 15: model-written and model-labelled."""

import torch
import torch.nn.functional as F
from torch import nn

from reference import (
    Block,
    FeedForward,
    LayerNorm,
    MultiHeadAttention,
    attend_with_cache,
    causal_mask,
    gelu,
)
from tests.bank.labels import right, wrong


@right("Block")
class BlockInTwoBranches(nn.Module):
    def __init__(self, d_model, heads, d_ff, eps=1e-5):
        super().__init__()
        self.heads = heads
        self.attention = MultiHeadAttention(d_model=d_model, heads=heads)
        self.feed_forward = FeedForward(d_model=d_model, d_ff=d_ff, activation=gelu)
        self.attention_norm = LayerNorm(d_model, eps=eps)
        self.feed_forward_norm = LayerNorm(d_model, eps=eps)

    def forward(self, x, mask, cache=None):
        residual = x
        hidden = self.attention_norm(x)
        if cache is None:
            hidden, _ = self.attention(hidden, hidden, mask)
        else:
            hidden = attend_with_cache(self.attention, hidden, hidden, mask, cache, self.heads)
        hidden = residual + hidden
        residual = hidden
        hidden = self.feed_forward_norm(hidden)
        hidden = self.feed_forward(hidden)
        return residual + hidden


@right("Block")
class BlockAsLoop(nn.Module):
    def __init__(self, d_model, heads, d_ff, eps=1e-5):
        super().__init__()
        self.heads = heads
        self.attention_norm, self.feed_forward_norm = (LayerNorm(d_model, eps) for _ in range(2))
        self.attention = MultiHeadAttention(d_model, heads)
        self.feed_forward = FeedForward(d_model, d_ff, gelu)

    def forward(self, x, mask, cache=None):
        def look_back(h):
            return attend_with_cache(self.attention, h, h, mask, cache, self.heads)

        for norm, sublayer in [
            (self.attention_norm, look_back),
            (self.feed_forward_norm, self.feed_forward),
        ]:
            x = torch.add(x, sublayer(norm(x)))
        return x


@wrong("Block", unlisted="only the queries are normed: keys and values come from the raw x")
class BlockRawContext(nn.Module):
    def __init__(self, d_model, heads, d_ff, eps=1e-5):
        super().__init__()
        self.heads = heads
        self.attention_norm = LayerNorm(d_model, eps)
        self.attention = MultiHeadAttention(d_model, heads)
        self.feed_forward_norm = LayerNorm(d_model, eps)
        self.feed_forward = FeedForward(d_model, d_ff, gelu)

    def forward(self, x, mask, cache=None):
        q = self.attention_norm(x)
        a = attend_with_cache(self.attention, q, x, mask, cache, self.heads)  # wrong
        h = x + a
        return h + self.feed_forward(self.feed_forward_norm(h))


@wrong(
    "Block", unlisted="the second residual adds the block's input, so attention's update is lost"
)
class BlockStaleShortcut(nn.Module):
    def __init__(self, d_model, heads, d_ff, eps=1e-5):
        super().__init__()
        self.heads = heads
        self.attention_norm = LayerNorm(d_model, eps=eps)
        self.feed_forward_norm = LayerNorm(d_model, eps=eps)
        self.attention = MultiHeadAttention(d_model, heads)
        self.feed_forward = FeedForward(d_model, d_ff, activation=gelu)

    def forward(self, x, mask, cache=None):
        n1 = self.attention_norm(x)
        x1 = x + attend_with_cache(self.attention, n1, n1, mask, cache, self.heads)
        n2 = self.feed_forward_norm(x1)
        x2 = x + self.feed_forward(n2)  # wrong
        return x2


@wrong("Block", unlisted="leaves FeedForward with its default ReLU")
class BlockDefaultActivation(nn.Module):
    def __init__(self, d_model, heads, d_ff, eps=1e-5):
        super().__init__()
        self.heads = heads
        self.attention_norm = LayerNorm(d_model, eps)
        self.attention = MultiHeadAttention(d_model, heads)
        self.feed_forward_norm = LayerNorm(d_model, eps)
        self.feed_forward = FeedForward(d_model, d_ff)  # wrong

    def forward(self, x, mask, cache=None):
        y = self.attention_norm(x)
        x = x + attend_with_cache(self.attention, y, y, mask, cache, self.heads)
        y = self.feed_forward_norm(x)
        return x + self.feed_forward(y)


@wrong("Block", unlisted="unpacks attend_with_cache as a pair, which splits the batch or raises")
class BlockUnpacksOutput(nn.Module):
    def __init__(self, d_model, heads, d_ff, eps=1e-5):
        super().__init__()
        self.heads = heads
        self.attention = MultiHeadAttention(d_model, heads)
        self.attention_norm = LayerNorm(d_model, eps)
        self.feed_forward = FeedForward(d_model, d_ff, gelu)
        self.feed_forward_norm = LayerNorm(d_model, eps)

    def forward(self, x, mask, cache=None):
        h = self.attention_norm(x)
        if cache is not None:
            out, _ = attend_with_cache(self.attention, h, h, mask, cache, self.heads)  # wrong
        else:
            out, _ = self.attention(h, h, mask)
        x = x + out
        return x + self.feed_forward(self.feed_forward_norm(x))


@right("GPT")
class GPTWithHandmadeMask(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.token_embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.position_embedding = nn.Embedding(config.context, config.d_model)
        for embedding in (self.token_embedding, self.position_embedding):
            nn.init.normal_(embedding.weight, std=0.02)
        self.blocks = nn.ModuleList()
        for _ in range(config.layers):
            self.blocks.append(Block(config.d_model, config.heads, config.d_ff, eps=config.eps))
        self.final_norm = LayerNorm(config.d_model, eps=config.eps)
        self.head = nn.Linear(config.d_model, config.vocab_size, bias=False)
        self.head.weight = self.token_embedding.weight

    def forward(self, ids, positions=None, mask=None, cache=None):
        B, T = ids.size()
        past = 0
        if cache is not None:
            past = cache.length
        if positions is None:
            positions = (torch.arange(T, device=ids.device) + past).unsqueeze(0).expand(B, T)
        tok_emb = self.token_embedding(ids)
        pos_emb = self.position_embedding(positions)
        x = tok_emb + pos_emb
        if mask is None:
            mask = x.new_full((T, past + T), float("-inf")).triu(past + 1)
        for i in range(len(self.blocks)):
            if cache is None:
                x = self.blocks[i](x, mask)
            else:
                x = self.blocks[i](x, mask, cache.layers[i])
        x = self.final_norm(x)
        return self.head(x)


@right("GPT")
class GPTWithSlicedTable(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.token_embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.position_embedding = nn.Embedding(config.context, config.d_model)
        for embedding in (self.token_embedding, self.position_embedding):
            nn.init.normal_(embedding.weight, std=0.02)
        sizes = dict(d_model=config.d_model, heads=config.heads, d_ff=config.d_ff, eps=config.eps)
        self.head = nn.Linear(config.d_model, config.vocab_size, False)
        self.head.weight = self.token_embedding.weight
        self.blocks = nn.ModuleList(Block(**sizes) for _ in range(config.layers))
        self.final_norm = LayerNorm(config.d_model, config.eps)

    def forward(self, ids, positions=None, mask=None, cache=None):
        past, parts = (
            (0, [None] * self.config.layers) if cache is None else (cache.length, cache.layers)
        )
        time, table = ids.shape[-1], self.position_embedding.weight
        where = table.narrow(0, past, time) if positions is None else F.embedding(positions, table)
        h = self.token_embedding(ids) + where
        mask = causal_mask(time, past, h.device, h.dtype) if mask is None else mask
        for block, part in zip(self.blocks, parts):
            h = block(h, mask, cache=part)
        return self.head(self.final_norm(h))


@wrong("GPT", unlisted="ties through .data, so there are two parameters with separate gradients")
class GPTTiedByData(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.token_embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.position_embedding = nn.Embedding(config.context, config.d_model)
        for embedding in (self.token_embedding, self.position_embedding):
            nn.init.normal_(embedding.weight, std=0.02)
        self.blocks = nn.ModuleList(
            [
                Block(config.d_model, config.heads, config.d_ff, config.eps)
                for _ in range(config.layers)
            ]
        )
        self.final_norm = LayerNorm(config.d_model, config.eps)
        self.head = nn.Linear(config.d_model, config.vocab_size, bias=False)
        self.head.weight.data = self.token_embedding.weight.data  # wrong

    def forward(self, ids, positions=None, mask=None, cache=None):
        time = ids.shape[1]
        past = cache.length if cache is not None else 0
        if positions is None:
            positions = torch.arange(past, past + time, device=ids.device)[None]
        x = self.token_embedding(ids) + self.position_embedding(positions)
        if mask is None:
            mask = causal_mask(time, past, x.device, x.dtype)
        for i, block in enumerate(self.blocks):
            x = block(x, mask, cache.layers[i] if cache is not None else None)
        return self.head(self.final_norm(x))


@wrong("GPT", unlisted="adds past to the positions that the caller gave, too")
class GPTShiftsGivenPositions(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.token_embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.position_embedding = nn.Embedding(config.context, config.d_model)
        for embedding in (self.token_embedding, self.position_embedding):
            nn.init.normal_(embedding.weight, std=0.02)
        self.blocks = nn.ModuleList(
            [
                Block(config.d_model, config.heads, config.d_ff, config.eps)
                for _ in range(config.layers)
            ]
        )
        self.final_norm = LayerNorm(config.d_model, config.eps)
        self.head = nn.Linear(config.d_model, config.vocab_size, bias=False)
        self.head.weight = self.token_embedding.weight

    def forward(self, ids, positions=None, mask=None, cache=None):
        n = ids.size(1)
        past = 0 if cache is None else cache.length
        if positions is None:
            positions = torch.arange(n, device=ids.device).view(1, n)
        h = self.token_embedding(ids) + self.position_embedding(positions + past)  # wrong
        if mask is None:
            mask = causal_mask(n, past=past, device=h.device, dtype=h.dtype)
        for index, block in enumerate(self.blocks):
            h = block(h, mask, None if cache is None else cache.layers[index])
        h = self.final_norm(h)
        return self.head(h)


@wrong("GPT", unlisted="reads cache.length inside the loop, after block 0 has already grown it")
class GPTMaskPerBlock(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.token_embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.position_embedding = nn.Embedding(config.context, config.d_model)
        for embedding in (self.token_embedding, self.position_embedding):
            nn.init.normal_(embedding.weight, std=0.02)
        self.blocks = nn.ModuleList(
            [
                Block(config.d_model, config.heads, config.d_ff, config.eps)
                for _ in range(config.layers)
            ]
        )
        self.final_norm = LayerNorm(config.d_model, config.eps)
        self.head = nn.Linear(config.d_model, config.vocab_size, bias=False)
        self.head.weight = self.token_embedding.weight

    def forward(self, ids, positions=None, mask=None, cache=None):
        batch, time = ids.shape
        if positions is None:
            start = 0 if cache is None else cache.length
            positions = torch.arange(start, start + time, device=ids.device).unsqueeze(0)
        x = self.token_embedding(ids) + self.position_embedding(positions)
        for i, block in enumerate(self.blocks):
            if cache is None:
                past, layer_cache = 0, None
            else:
                past, layer_cache = cache.length, cache.layers[i]  # wrong
            m = mask if mask is not None else causal_mask(time, past, x.device, x.dtype)
            x = block(x, m, layer_cache)
        return self.head(self.final_norm(x))


@wrong("GPT", unlisted="the final norm keeps the default eps, not the one of the config")
class GPTFinalEpsForgotten(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.token_embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.position_embedding = nn.Embedding(config.context, config.d_model)
        for embedding in (self.token_embedding, self.position_embedding):
            nn.init.normal_(embedding.weight, std=0.02)
        self.blocks = nn.ModuleList(
            [
                Block(config.d_model, config.heads, config.d_ff, config.eps)
                for _ in range(config.layers)
            ]
        )
        self.final_norm = LayerNorm(config.d_model)  # wrong
        self.head = nn.Linear(config.d_model, config.vocab_size, bias=False)
        self.head.weight = self.token_embedding.weight

    def forward(self, ids, positions=None, mask=None, cache=None):
        T = ids.shape[1]
        if cache is None:
            past, caches = 0, [None for _ in self.blocks]
        else:
            past, caches = cache.length, cache.layers
        if positions is None:
            positions = past + torch.arange(T, device=ids.device)
        x = self.token_embedding(ids) + self.position_embedding(positions)
        if mask is None:
            mask = causal_mask(T, past, ids.device, x.dtype)
        for block, c in zip(self.blocks, caches):
            x = block(x, mask, c)
        logits = self.head(self.final_norm(x))
        return logits


@right("model_cost")
def cost_in_closed_form(config, tokens, bytes_per_number=4):
    V, C, L, d, f = config.vocab_size, config.context, config.layers, config.d_model, config.d_ff
    return (
        d * (V + C + 2) + L * (4 * d**2 + 2 * d * f + 9 * d + f),
        2 * d * (V + L * (4 * d + 2 * f + 2 * tokens)),
        2 * L * tokens * d * bytes_per_number,
    )


@right("model_cost")
def cost_layer_by_layer(config, tokens, bytes_per_number=4):
    width = config.d_model
    head_size = width // config.heads
    linears = [(width, width)] * 4 + [(width, config.d_ff), (config.d_ff, width)]
    parameters = config.vocab_size * width + config.context * width
    flops = numbers = 0
    for _ in range(config.layers):
        for n_in, n_out in linears:
            parameters += (n_in + 1) * n_out
            flops += 2 * n_in * n_out
        parameters += 2 * (width + width)
        for _ in range(config.heads):
            flops += tokens * 2 * head_size
            flops += 2 * tokens * head_size
            numbers += 2 * tokens * head_size
    parameters += width + width
    flops += 2 * width * config.vocab_size
    return parameters, flops, numbers * bytes_per_number


@wrong("model_cost", unlisted="uses the 12 d squared rule, which assumes that d_ff is 4 d_model")
def cost_twelve_d_squared(config, tokens, bytes_per_number=4):
    d, n = config.d_model, config.layers
    block = 12 * d * d + 13 * d  # wrong
    params = (config.vocab_size + config.context) * d + n * block + 2 * d
    block_flops = 24 * d * d + 4 * tokens * d  # wrong
    flops = n * block_flops + 2 * d * config.vocab_size
    return params, flops, 2 * n * tokens * d * bytes_per_number


@wrong("model_cost", unlisted="counts attention's FLOPs once, not in every block")
def cost_attention_once(config, tokens, bytes_per_number=4):
    d, d_ff = config.d_model, config.d_ff
    matrices = 4 * d * d + 2 * d * d_ff
    vectors = 4 * d + d_ff + d + 4 * d
    parameters = config.layers * (matrices + vectors) + (config.vocab_size + config.context + 2) * d
    linear_flops = 2 * (config.layers * matrices + d * config.vocab_size)
    attention_flops = 2 * tokens * d + 2 * tokens * d  # wrong
    cache = config.layers * tokens * 2 * d * bytes_per_number
    return parameters, linear_flops + attention_flops, cache


@wrong("model_cost", unlisted="the cache's size is for one block only")
def cost_cache_of_one_block(config, tokens, bytes_per_number=4):
    c = config
    attention = 4 * (c.d_model**2 + c.d_model)
    mlp = 2 * c.d_model * c.d_ff + c.d_ff + c.d_model
    norm = 2 * c.d_model
    total = (c.vocab_size + c.context) * c.d_model + c.layers * (attention + mlp + 2 * norm) + norm
    per_block = 8 * c.d_model**2 + 4 * c.d_model * c.d_ff + 4 * tokens * c.d_model
    flops = c.layers * per_block + 2 * c.d_model * c.vocab_size
    kv_bytes = 2 * tokens * c.d_model * bytes_per_number  # wrong
    return total, flops, kv_bytes


@wrong("model_cost", unlisted="gives every head the full d_model in the scores and weighted mean")
def cost_full_width_heads(config, tokens, bytes_per_number=4):
    d, ff, layers = config.d_model, config.d_ff, config.layers
    embeddings = config.vocab_size * d + config.context * d
    block = 4 * (d * d + d) + (d * ff + ff) + (ff * d + d) + 4 * d
    scores = config.heads * tokens * 2 * d  # wrong
    flops = layers * (4 * 2 * d * d + 2 * 2 * d * ff + 2 * scores) + 2 * d * config.vocab_size
    return embeddings + layers * block + 2 * d, flops, layers * 2 * tokens * d * bytes_per_number
