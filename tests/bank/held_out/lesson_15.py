"""Answers to lesson 15: model-written and model-labelled."""

import torch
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
class BlockWithTwoPaths(nn.Module):
    def __init__(self, d_model, heads, d_ff, eps=1e-5):
        super().__init__()
        self.heads = heads
        self.attention = MultiHeadAttention(d_model=d_model, heads=heads)
        self.feed_forward = FeedForward(d_model=d_model, d_ff=d_ff, activation=gelu)
        self.attention_norm = LayerNorm(d_model, eps=eps)
        self.feed_forward_norm = LayerNorm(d_model, eps=eps)

    def forward(self, x, mask, cache=None):
        shortcut = x
        x = self.attention_norm(x)
        if cache is None:
            x, _weights = self.attention(x, x, mask)
        else:
            x = attend_with_cache(self.attention, x, x, mask, cache, self.heads)
        x = x + shortcut
        shortcut = x
        x = self.feed_forward_norm(x)
        x = self.feed_forward(x)
        return x + shortcut


@right("Block")
class BlockAsLoopOfSublayers(nn.Module):
    def __init__(self, d_model, heads, d_ff, eps=1e-5):
        super().__init__()
        self.heads = heads
        self.attention_norm, self.feed_forward_norm = (LayerNorm(d_model, eps) for _ in range(2))
        self.attention = MultiHeadAttention(d_model, heads)
        self.feed_forward = FeedForward(d_model, d_ff, gelu)

    def forward(self, x, mask, cache=None):
        def self_attend(h):
            return attend_with_cache(self.attention, h, h, mask, cache, self.heads)

        steps = [(self.attention_norm, self_attend), (self.feed_forward_norm, self.feed_forward)]
        for norm, sublayer in steps:
            x = torch.add(x, sublayer(norm(x)))
        return x


@wrong("Block", unlisted="only the queries are normed; keys and values come from the raw x")
class BlockRawContext(nn.Module):
    def __init__(self, d_model, heads, d_ff, eps=1e-5):
        super().__init__()
        self.heads = heads
        self.attention_norm = LayerNorm(d_model, eps)
        self.attention = MultiHeadAttention(d_model, heads)
        self.feed_forward_norm = LayerNorm(d_model, eps)
        self.feed_forward = FeedForward(d_model, d_ff, gelu)

    def forward(self, x, mask, cache=None):
        query = self.attention_norm(x)
        x = x + attend_with_cache(self.attention, query, x, mask, cache, self.heads)  # wrong
        return x + self.feed_forward(self.feed_forward_norm(x))


@wrong("Block", unlisted="the second residual adds the block's input, not the first sum")
class BlockStaleResidual(nn.Module):
    def __init__(self, d_model, heads, d_ff, eps=1e-5):
        super().__init__()
        self.heads = heads
        self.attention_norm = LayerNorm(d_model, eps=eps)
        self.feed_forward_norm = LayerNorm(d_model, eps=eps)
        self.attention = MultiHeadAttention(d_model, heads)
        self.feed_forward = FeedForward(d_model, d_ff, activation=gelu)

    def forward(self, x, mask, cache=None):
        n1 = self.attention_norm(x)
        h = x + attend_with_cache(self.attention, n1, n1, mask, cache, self.heads)
        n2 = self.feed_forward_norm(h)
        out = x + self.feed_forward(n2)  # wrong
        return out


@wrong(
    "Block", unlisted="takes [0] of attend_with_cache, so every text gets the first text's update"
)
class BlockIndexesOutput(nn.Module):
    def __init__(self, d_model, heads, d_ff, eps=1e-5):
        super().__init__()
        self.heads = heads
        self.attention_norm = LayerNorm(d_model, eps)
        self.attention = MultiHeadAttention(d_model, heads)
        self.feed_forward_norm = LayerNorm(d_model, eps)
        self.feed_forward = FeedForward(d_model, d_ff, activation=gelu)

    def forward(self, x, mask, cache=None):
        y = self.attention_norm(x)
        attended = attend_with_cache(self.attention, y, y, mask, cache, self.heads)[0]  # wrong
        x = x + attended
        y = self.feed_forward_norm(x)
        return x + self.feed_forward(y)


@wrong("Block", unlisted="applies gelu after a feed-forward network that still uses ReLU inside")
class BlockGeluOutside(nn.Module):
    def __init__(self, d_model, heads, d_ff, eps=1e-5):
        super().__init__()
        self.heads = heads
        self.attention_norm = LayerNorm(d_model, eps)
        self.attention = MultiHeadAttention(d_model, heads)
        self.feed_forward_norm = LayerNorm(d_model, eps)
        self.feed_forward = FeedForward(d_model, d_ff)  # wrong

    def forward(self, x, mask, cache=None):
        normed = self.attention_norm(x)
        x = x + attend_with_cache(self.attention, normed, normed, mask, cache, self.heads)
        hidden = gelu(self.feed_forward(self.feed_forward_norm(x)))  # wrong
        return x + hidden


@right("GPT")
class GPTWithZippedCaches(nn.Module):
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
        B, T = ids.shape
        if cache is not None:
            past, layer_caches = cache.length, cache.layers
        else:
            past, layer_caches = 0, [None] * len(self.blocks)
        if positions is None:
            positions = (torch.arange(T, device=ids.device) + past).expand(B, T)
        h = self.token_embedding(ids) + self.position_embedding(positions)
        if mask is None:
            mask = causal_mask(T, past=past, device=h.device, dtype=h.dtype)
        for block, layer_cache in zip(self.blocks, layer_caches):
            h = block(h, mask, cache=layer_cache)
        h = self.final_norm(h)
        return self.head(h)


@right("GPT")
class GPTWithOwnMask(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = c = config
        self.token_embedding = nn.Embedding(c.vocab_size, c.d_model)
        self.position_embedding = nn.Embedding(c.context, c.d_model)
        for embedding in (self.token_embedding, self.position_embedding):
            nn.init.normal_(embedding.weight, std=0.02)
        self.head = nn.Linear(c.d_model, c.vocab_size, False)
        self.head.weight = self.token_embedding.weight
        self.final_norm = LayerNorm(c.d_model, c.eps)
        self.blocks = nn.ModuleList(
            [Block(c.d_model, c.heads, c.d_ff, c.eps) for _ in range(c.layers)]
        )

    def _embed(self, ids, positions, past):
        if positions is not None:
            return self.token_embedding(ids) + self.position_embedding(positions)
        return self.token_embedding(ids) + self.position_embedding.weight[past : past + ids.size(1)]

    def forward(self, ids, positions=None, mask=None, cache=None):
        past = getattr(cache, "length", 0)
        x = self._embed(ids, positions, past)
        if mask is None:
            n = ids.size(1)
            mask = x.new_full((n, past + n), -torch.inf).triu(past + 1)
        for i in range(self.config.layers):
            x = self.blocks[i](x, mask, cache.layers[i] if cache is not None else None)
        return self.head(self.final_norm(x))


@wrong("GPT", unlisted="reads cache.length inside the loop, after the first block has grown it")
class GPTMaskInsideLoop(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.token_embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.position_embedding = nn.Embedding(config.context, config.d_model)
        for embedding in (self.token_embedding, self.position_embedding):
            nn.init.normal_(embedding.weight, std=0.02)
        sizes = config.d_model, config.heads, config.d_ff, config.eps
        self.blocks = nn.ModuleList(Block(*sizes) for _ in range(config.layers))
        self.final_norm = LayerNorm(config.d_model, config.eps)
        self.head = nn.Linear(config.d_model, config.vocab_size, bias=False)
        self.head.weight = self.token_embedding.weight

    def forward(self, ids, positions=None, mask=None, cache=None):
        time = ids.shape[1]
        if positions is None:
            start = 0 if cache is None else cache.length
            positions = torch.arange(start, start + time, device=ids.device).unsqueeze(0)
        x = self.token_embedding(ids) + self.position_embedding(positions)
        for i, block in enumerate(self.blocks):
            past = 0 if cache is None else cache.length  # wrong
            block_mask = causal_mask(time, past, x.device, x.dtype) if mask is None else mask
            x = block(x, block_mask, None if cache is None else cache.layers[i])
        return self.head(self.final_norm(x))


@wrong("GPT", unlisted="shares .data, so the head and the table remain two parameters")
class GPTTiedByData(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.token_embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.position_embedding = nn.Embedding(config.context, config.d_model)
        for embedding in (self.token_embedding, self.position_embedding):
            nn.init.normal_(embedding.weight, std=0.02)
        layers = [
            Block(config.d_model, config.heads, config.d_ff, config.eps)
            for _ in range(config.layers)
        ]
        self.blocks = nn.ModuleList(layers)
        self.final_norm = LayerNorm(config.d_model, config.eps)
        self.head = nn.Linear(config.d_model, config.vocab_size, bias=False)
        self.head.weight.data = self.token_embedding.weight.data  # wrong

    def forward(self, ids, positions=None, mask=None, cache=None):
        past = cache.length if cache is not None else 0
        n = ids.size(-1)
        tok = self.token_embedding(ids)
        if positions is None:
            positions = past + torch.arange(n, device=ids.device)[None, :]
        if mask is None:
            mask = causal_mask(n, past, tok.device, tok.dtype)
        x = tok + self.position_embedding(positions)
        for i, layer in enumerate(self.blocks):
            x = layer(x, mask, cache.layers[i] if cache is not None else None)
        return self.head(self.final_norm(x))


@wrong("GPT", unlisted="adds past to positions that the caller gave")
class GPTShiftsGivenPositions(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.token_embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.position_embedding = nn.Embedding(config.context, config.d_model)
        for embedding in (self.token_embedding, self.position_embedding):
            nn.init.normal_(embedding.weight, std=0.02)
        d = config.d_model
        self.blocks = nn.ModuleList(
            [Block(d, config.heads, config.d_ff, config.eps) for _ in range(config.layers)]
        )
        self.final_norm = LayerNorm(d, config.eps)
        self.head = nn.Linear(d, config.vocab_size, bias=False)
        self.head.weight = self.token_embedding.weight

    def forward(self, ids, positions=None, mask=None, cache=None):
        seq_len, past = ids.size(1), 0
        if positions is None:
            positions = torch.arange(seq_len, device=ids.device).view(1, -1)
        if cache is not None:
            past = cache.length
            positions = positions + past  # wrong
        x = self.token_embedding(ids) + self.position_embedding(positions)
        if mask is None:
            mask = causal_mask(seq_len, past, device=x.device, dtype=x.dtype)
        for idx, block in enumerate(self.blocks):
            x = block(x, mask, None if cache is None else cache.layers[idx])
        x = self.final_norm(x)
        return self.head(x)


@wrong("GPT", unlisted="the final norm keeps its default eps")
class GPTFinalNormDefaultEps(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.token_embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.position_embedding = nn.Embedding(config.context, config.d_model)
        for embedding in (self.token_embedding, self.position_embedding):
            nn.init.normal_(embedding.weight, std=0.02)
        self.blocks = nn.ModuleList(
            Block(config.d_model, config.heads, config.d_ff, config.eps)
            for _ in range(config.layers)
        )
        self.final_norm = LayerNorm(config.d_model)  # wrong
        self.head = nn.Linear(config.d_model, config.vocab_size, bias=False)
        self.head.weight = self.token_embedding.weight

    def forward(self, ids, positions=None, mask=None, cache=None):
        _, t = ids.size()
        past = 0 if cache is None else cache.length
        pos = torch.arange(past, past + t, device=ids.device) if positions is None else positions
        x = self.token_embedding(ids) + self.position_embedding(pos)
        mask = causal_mask(t, past, x.device, x.dtype) if mask is None else mask
        caches = [None] * self.config.layers if cache is None else cache.layers
        for block, kv in zip(self.blocks, caches):
            x = block(x, mask, kv)
        return self.head(self.final_norm(x))


@right("model_cost")
def cost_from_list_of_matrices(config, tokens, bytes_per_number=4):
    width = config.d_model
    linears = [(width, width)] * 4 + [(width, config.d_ff), (config.d_ff, width)]
    parameters = config.vocab_size * width + config.context * width
    flops = 0
    numbers = 0
    for _ in range(config.layers):
        for n_in, n_out in linears:
            parameters += n_in * n_out + n_out
            flops += 2 * n_in * n_out
        parameters += 2 * (width + width)
        d_head = width // config.heads
        flops += config.heads * tokens * 2 * d_head * 2
        numbers += 2 * config.heads * tokens * d_head
    parameters += 2 * width
    flops += 2 * width * config.vocab_size
    return parameters, flops, numbers * bytes_per_number


@right("model_cost")
def cost_in_closed_form(config, tokens, bytes_per_number=4):
    V, C, L, d, f = config.vocab_size, config.context, config.layers, config.d_model, config.d_ff
    return (
        d * (V + C + 2) + L * (4 * d**2 + 2 * d * f + 9 * d + f),
        2 * d * (V + L * (4 * d + 2 * f + 2 * tokens)),
        2 * L * d * tokens * bytes_per_number,
    )


@wrong("model_cost", unlisted="assumes that d_ff is four times d_model")
def cost_twelve_d_squared(config, tokens, bytes_per_number=4):
    d, n = config.d_model, config.layers
    matrices = 12 * d * d  # wrong
    vectors = 13 * d  # wrong
    params = (config.vocab_size + config.context) * d + n * (matrices + vectors) + 2 * d
    flops = n * (2 * matrices + 4 * tokens * d) + 2 * d * config.vocab_size
    return params, flops, 2 * n * tokens * d * bytes_per_number


@wrong("model_cost", unlisted="counts attention's scores and mean once, not in each block")
def cost_attention_once(config, tokens, bytes_per_number=4):
    d, ff = config.d_model, config.d_ff
    block = 4 * (d * d + d) + (d * ff + ff) + (ff * d + d) + 4 * d
    parameters = config.vocab_size * d + config.context * d + config.layers * block + 2 * d
    linear = 8 * d * d + 4 * d * ff
    attending = 2 * d * tokens + 2 * d * tokens
    flops = config.layers * linear + attending + 2 * d * config.vocab_size  # wrong
    cache = config.layers * 2 * tokens * d * bytes_per_number
    return parameters, flops, cache


@wrong(
    "model_cost", unlisted="the position table gets a row for each token read, not for the context"
)
def cost_table_of_tokens(config, tokens, bytes_per_number=4):
    d = config.d_model
    weights = 4 * d * d + 2 * d * config.d_ff
    biases = 5 * d + config.d_ff
    tables = config.vocab_size * d + tokens * d  # wrong
    norms = (2 * config.layers + 1) * 2 * d
    total = tables + config.layers * (weights + biases) + norms
    flops = 2 * (config.layers * (weights + 2 * tokens * d) + d * config.vocab_size)
    return total, flops, tokens * config.layers * 2 * d * bytes_per_number


@wrong("model_cost", unlisted="the cache holds one head's width only")
def cost_cache_of_one_head(config, tokens, bytes_per_number=4):
    d, d_ff, layers = config.d_model, config.d_ff, config.layers
    d_head = d // config.heads
    per_block = 4 * d * (d + 1) + d_ff * (d + 1) + d * (d_ff + 1) + 4 * d
    n_params = d * (config.vocab_size + config.context) + layers * per_block + 2 * d
    n_flops = layers * (8 * d * d + 4 * d * d_ff + 4 * d * tokens) + 2 * d * config.vocab_size
    n_bytes = 2 * layers * tokens * d_head * bytes_per_number  # wrong
    return n_params, n_flops, n_bytes
