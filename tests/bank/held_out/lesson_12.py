"""Answers to lesson 12: model-written and model-labelled."""

import math

import torch
import torch.nn.functional as F
from torch import nn

from reference import (
    attention,
    cached_attention,
    causal_mask,
    merge_heads,
    padding_mask,
    split_heads,
)
from tests.bank.labels import right, wrong


def extended(old, new):
    return new.clone() if old is None else torch.cat((old, new), dim=-2)


@right("KeyValueCache")
class CacheWithHelper:
    def __init__(self):
        self.keys = None
        self.values = None

    def append(self, keys, values):
        self.keys, self.values = extended(self.keys, keys), extended(self.values, values)

    def select(self, rows):
        if self.keys is None:
            return
        rows = rows.to(self.keys.device)
        self.keys = self.keys.index_select(0, rows)
        self.values = self.values.index_select(0, rows)


@right("KeyValueCache")
class CacheByAttributeName:
    def __init__(self):
        self.keys = None
        self.values = None

    def append(self, keys, values):
        for name, new in {"keys": keys, "values": values}.items():
            past = getattr(self, name)
            parts = [new] if past is None else [past, new]
            setattr(self, name, torch.concat(parts, 2))

    def select(self, rows):
        for name in ("keys", "values"):
            held = getattr(self, name)
            if held is not None:
                setattr(self, name, held[rows, ...])


@wrong("KeyValueCache", unlisted="the first append is stored, and then joined to itself")
class CacheDoublesFirst:
    def __init__(self):
        self.keys = None
        self.values = None

    def append(self, keys, values):
        if self.keys is None:
            self.keys, self.values = keys, values  # wrong
        self.keys = torch.cat([self.keys, keys], dim=2)  # wrong
        self.values = torch.cat([self.values, values], dim=2)  # wrong

    def select(self, rows):
        if self.keys is not None:
            self.keys, self.values = self.keys[rows], self.values[rows]


@wrong("KeyValueCache", unlisted="asks for the truth of a tensor, where it means 'is not None'")
class CacheTensorTruth:
    def __init__(self):
        self.keys = None
        self.values = None

    def append(self, keys, values):
        if self.keys is not None:
            keys = torch.cat([self.keys, keys], dim=2)
            values = torch.cat([self.values, values], dim=2)
        self.keys = keys
        self.values = values

    def select(self, rows):
        if self.keys:  # wrong
            self.keys = self.keys[rows]
            self.values = self.values[rows]


@wrong("KeyValueCache", unlisted="joins along the heads, and select fails on an empty cache")
class CacheJoinsHeads:
    def __init__(self):
        self.keys = None
        self.values = None

    def append(self, keys, values):
        if self.keys is None:
            self.keys = keys
            self.values = values
        else:
            self.keys = torch.cat((self.keys, keys), dim=1)  # wrong
            self.values = torch.cat((self.values, values), dim=1)  # wrong

    def select(self, rows):
        self.keys = torch.index_select(self.keys, 0, rows)  # wrong
        self.values = torch.index_select(self.values, 0, rows)


@wrong("KeyValueCache", unlisted="select takes the values from the keys that it has just selected")
class CacheValuesFromKeys:
    def __init__(self):
        self.keys = None
        self.values = None

    def append(self, keys, values):
        empty = self.keys is None
        self.keys = keys if empty else torch.cat([self.keys, keys], -2)
        self.values = values if empty else torch.cat([self.values, values], -2)

    def select(self, rows):
        if self.keys is not None:
            self.keys = self.keys[rows]
            self.values = self.keys[rows]  # wrong


@right("cached_attention")
def cached_with_einsum(attend, x, new_context, mask, cache, heads):
    def shape(states):
        return states.unflatten(-1, (heads, -1)).permute(0, 2, 1, 3)

    q = shape(attend.q_proj(x))
    if new_context is not None:
        cache.append(shape(attend.k_proj(new_context)), shape(attend.v_proj(new_context)))
    energy = torch.einsum("bhqd,bhkd->bhqk", q, cache.keys) / math.sqrt(q.size(-1))
    if mask is not None:
        energy = energy + mask
    mixed = torch.einsum("bhqk,bhkd->bqhd", energy.softmax(dim=-1), cache.values)
    return attend.out_proj(mixed.flatten(2))


@right("cached_attention")
def cached_with_sdpa(attend, x, new_context, mask, cache, heads):
    if new_context is not None:
        k, v = (split_heads(proj(new_context), heads) for proj in (attend.k_proj, attend.v_proj))
        cache.append(k, v)
    q = split_heads(attend.q_proj(x), heads)
    y = F.scaled_dot_product_attention(q, cache.keys, cache.values, attn_mask=mask)
    return attend.out_proj(merge_heads(y))


@wrong("cached_attention", unlisted="attends to the new keys alone whenever there are new ones")
def cached_reads_only_new(attend, x, new_context, mask, cache, heads):
    query = split_heads(attend.q_proj(x), heads)
    if new_context is None:
        key, value = cache.keys, cache.values
    else:
        key = split_heads(attend.k_proj(new_context), heads)
        value = split_heads(attend.v_proj(new_context), heads)
        cache.append(key, value)  # wrong
    output, _ = attention(query, key, value, mask)  # wrong
    return attend.out_proj(merge_heads(output))


@wrong("cached_attention", unlisted="projects the keys and values from x, not from the new context")
def cached_projects_x(attend, x, new_context, mask, cache, heads):
    q = attend.q_proj(x)
    if new_context is not None:
        k, v = attend.k_proj(x), attend.v_proj(x)  # wrong
        cache.append(split_heads(k, heads), split_heads(v, heads))
    context = attention(split_heads(q, heads), cache.keys, cache.values, mask)[0]
    context = merge_heads(context)
    return attend.out_proj(context)


@wrong("cached_attention", unlisted="merges the heads with no transpose: right for one query only")
def cached_merges_by_reshape(attend, x, new_context, mask, cache, heads):
    bsz, q_len, d_model = x.shape
    head_dim = d_model // heads
    xq = attend.q_proj(x).view(bsz, q_len, heads, head_dim).transpose(1, 2)
    if new_context is not None:
        xk = attend.k_proj(new_context).view(bsz, -1, heads, head_dim).transpose(1, 2)
        xv = attend.v_proj(new_context).view(bsz, -1, heads, head_dim).transpose(1, 2)
        cache.append(xk, xv)
    output, _ = attention(xq, cache.keys, cache.values, mask)
    output = output.reshape(bsz, q_len, d_model)  # wrong
    return attend.out_proj(output)


@wrong("cached_attention", unlisted="scales by d_model, and leaves out the output projection")
def cached_bad_scale_no_projection(attend, x, new_context, mask, cache, heads):
    if new_context is not None:
        cache.append(
            split_heads(attend.k_proj(new_context), heads),
            split_heads(attend.v_proj(new_context), heads),
        )
    queries = split_heads(attend.q_proj(x), heads)
    scores = queries @ cache.keys.transpose(-2, -1) / math.sqrt(x.size(-1))  # wrong
    if mask is not None:
        scores = scores + mask
    weights = torch.softmax(scores, dim=-1)
    return merge_heads(weights @ cache.values)  # wrong


def layer_step(layer, h, memory, masks, caches, heads):
    own, cross = caches
    h = layer.self_norm(h, cached_attention(layer.self_attention, h, h, masks[0], own, heads))
    unseen = memory if cross.keys is None else None
    read = cached_attention(layer.cross_attention, h, unseen, masks[1], cross, heads)
    h = layer.cross_norm(h, read)
    return layer.feed_forward_norm(h, layer.feed_forward(h))


@right("cached_decode")
def decode_with_layer_helper(model, new_tokens, memory, source, cache):
    offset, n = cache.length, new_tokens.shape[1]
    h = model.positions(model.target_embedding(new_tokens), start=offset)
    future = h.new_full((n, offset + n), -math.inf).triu(offset + 1)
    masks = future, padding_mask(source, cache.config.pad_id, h.dtype)
    pairs = zip(cache.self_attention, cache.cross_attention, strict=True)
    for layer, caches in zip(model.decoder.layers, pairs, strict=True):
        h = layer_step(layer, h, memory, masks, caches, cache.config.heads)
    return model.head(h)


@right("cached_decode")
def decode_skips_needless_mask(model, new_tokens, memory, source, cache):
    heads, past_len, seq_len = cache.config.heads, cache.length, new_tokens.size(-1)
    x = model.target_embedding(new_tokens)
    x = model.positions(x, past_len)
    tgt_mask = None
    if seq_len > 1:
        tgt_mask = causal_mask(seq_len, past_len).to(x)
    src_mask = padding_mask(source, cache.config.pad_id).to(x)
    new_memory = memory if past_len == 0 else None
    for i in range(len(model.decoder.layers)):
        block = model.decoder.layers[i]
        sa = cached_attention(block.self_attention, x, x, tgt_mask, cache.self_attention[i], heads)
        x = block.self_norm(x, sa)
        ca = cached_attention(
            block.cross_attention, x, new_memory, src_mask, cache.cross_attention[i], heads
        )
        x = block.cross_norm(x, ca)
        ff = block.feed_forward(x)
        x = block.feed_forward_norm(x, ff)
    return model.head(x)


@wrong("cached_decode", unlisted="the new tokens' positions start at 0 in every call")
def decode_positions_restart(model, new_tokens, memory, source, cache):
    cfg, past = cache.config, cache.length
    x = model.positions(model.target_embedding(new_tokens))  # wrong
    self_mask = causal_mask(new_tokens.size(1), past, x.device, x.dtype)
    memory_mask = padding_mask(source, cfg.pad_id, x.dtype)
    context = None if past else memory
    for i, layer in enumerate(model.decoder.layers):
        own, cross = cache.self_attention[i], cache.cross_attention[i]
        update = cached_attention(layer.self_attention, x, x, self_mask, own, cfg.heads)
        x = layer.self_norm(x, update)
        update = cached_attention(layer.cross_attention, x, context, memory_mask, cross, cfg.heads)
        x = layer.cross_norm(x, update)
        x = layer.feed_forward_norm(x, layer.feed_forward(x))
    return model.head(x)


@wrong("cached_decode", unlisted="reads cache.length after it has grown, so no memory is cached")
def decode_reads_length_late(model, new_tokens, memory, source, cache):
    n_heads = cache.config.heads
    y = model.positions(model.target_embedding(new_tokens), start=cache.length)
    causal = causal_mask(y.size(1), past=cache.length, device=y.device, dtype=y.dtype)
    padding = padding_mask(source, cache.config.pad_id, dtype=y.dtype)
    for layer, self_kv, cross_kv in zip(
        model.decoder.layers, cache.self_attention, cache.cross_attention, strict=True
    ):
        a = cached_attention(layer.self_attention, y, y, causal, self_kv, n_heads)
        y = layer.self_norm(y, a)
        fresh = memory if cache.length == 0 else None  # wrong
        b = cached_attention(layer.cross_attention, y, fresh, padding, cross_kv, n_heads)
        y = layer.cross_norm(y, b)
        y = layer.feed_forward_norm(y, layer.feed_forward(y))
    return model.head(y)


@wrong("cached_decode", unlisted="cross-attention has no cache, so the memory is projected again")
def decode_reprojects_memory(model, new_tokens, memory, source, cache):
    start = cache.length
    hidden = model.positions(model.target_embedding(new_tokens), start)
    mask = causal_mask(hidden.shape[1], start, hidden.device, hidden.dtype)
    enc_mask = padding_mask(source, cache.config.pad_id, hidden.dtype)
    for idx, layer in enumerate(model.decoder.layers):
        kv = cache.self_attention[idx]
        out = cached_attention(layer.self_attention, hidden, hidden, mask, kv, cache.config.heads)
        hidden = layer.self_norm(hidden, out)
        out, _ = layer.cross_attention(hidden, memory, enc_mask)  # wrong
        hidden = layer.cross_norm(hidden, out)
        hidden = layer.feed_forward_norm(hidden, layer.feed_forward(hidden))
    return model.head(hidden)


@wrong("cached_decode", unlisted="has no causal mask, so several new tokens see each other")
def decode_without_causal_mask(model, new_tokens, memory, source, cache):
    h, first = cache.config.heads, cache.length == 0
    x = model.target_embedding(new_tokens)
    x = model.positions(x, start=cache.length)
    source_mask = padding_mask(source, cache.config.pad_id, x.dtype)
    for n, layer in enumerate(model.decoder.layers):
        u = cached_attention(layer.self_attention, x, x, None, cache.self_attention[n], h)  # wrong
        x = layer.self_norm(x, u)
        new = memory if first else None
        u = cached_attention(
            layer.cross_attention, x, new, source_mask, cache.cross_attention[n], h
        )
        x = layer.cross_norm(x, u)
        x = layer.feed_forward_norm(x, layer.feed_forward(x))
    logits = model.head(x)
    return logits


@right("RecencyAttention")
class RecencyOneBuffer(nn.Module):
    def __init__(self, d_model, max_length):
        super().__init__()
        self.proj = nn.Linear(d_model, d_model)
        steps = torch.arange(max_length)
        behind = (steps.unsqueeze(1) - steps.unsqueeze(0)).float()
        self.register_buffer("penalty", behind.masked_fill(behind < 0, math.inf), persistent=False)

    def forward(self, x):
        t, d = x.shape[1:]
        scores = torch.bmm(x, x.mT) / d**0.5 - self.penalty[:t, :t]
        return self.proj(torch.bmm(F.softmax(scores, dim=-1), x))


@right("RecencyAttention")
class RecencyNoBuffer(nn.Module):
    def __init__(self, d_model, max_length):
        super().__init__()
        self.proj = nn.Linear(d_model, d_model)

    def forward(self, x):
        _, time, d_model = x.shape
        index = torch.arange(time, device=x.device)
        distance = index[:, None] - index[None, :]
        scores = torch.einsum("bqd,bkd->bqk", x, x) / math.sqrt(d_model) - distance.to(x.dtype)
        scores = scores.masked_fill(distance < 0, torch.finfo(scores.dtype).min)
        weights = scores.softmax(dim=-1)
        return self.proj(weights @ x)


@wrong("RecencyAttention", unlisted="still fills with -1e9, which float16 cannot hold")
class RecencyHugeConstant(nn.Module):
    def __init__(self, d_model, max_length):
        super().__init__()
        self.proj = nn.Linear(d_model, d_model)
        positions = torch.arange(max_length, dtype=torch.float32)
        self.register_buffer("distance", positions[:, None] - positions)

    def forward(self, x):
        _, time, d_model = x.shape
        scores = x @ x.transpose(1, 2) / math.sqrt(d_model) - self.distance[:time, :time]
        future = torch.ones(time, time, dtype=torch.bool, device=x.device).triu(1)
        scores = scores.masked_fill(future, -1e9)  # wrong
        weights = scores.softmax(dim=-1)
        return self.proj(weights @ x)


@wrong("RecencyAttention", unlisted="the distances are a parameter, and the mask stays on the CPU")
class RecencyDistanceParameter(nn.Module):
    def __init__(self, d_model, max_length):
        super().__init__()
        self.proj = nn.Linear(d_model, d_model)
        pos = torch.arange(max_length).float()
        self.distance = nn.Parameter(pos.view(-1, 1) - pos.view(1, -1))  # wrong

    def forward(self, x):
        n = x.size(1)
        att = (x @ x.transpose(-2, -1)) * x.size(-1) ** -0.5
        mask = causal_mask(n, dtype=x.dtype)  # wrong
        att = att - self.distance[:n, :n] + mask
        att = F.softmax(att, dim=-1)
        return self.proj(att @ x)


@wrong("RecencyAttention", unlisted="the result of .to(device) on the mask is thrown away")
class RecencyMaskNotMoved(nn.Module):
    def __init__(self, d_model, max_length):
        super().__init__()
        self.proj = nn.Linear(d_model, d_model)
        positions = torch.arange(max_length, dtype=torch.float32)
        self.register_buffer("distance", positions[:, None] - positions)

    def forward(self, x):
        _, time, d_model = x.shape
        scores = x @ x.transpose(1, 2) / math.sqrt(d_model) - self.distance[:time, :time]
        future = torch.ones(time, time, dtype=torch.bool).triu(1)  # wrong
        future.to(x.device)  # wrong
        scores = scores.masked_fill(future, float("-inf"))
        weights = torch.softmax(scores, dim=-1)
        return self.proj(weights @ x)


@wrong("RecencyAttention", unlisted="the attention weights stay float32, whatever the dtype of x")
class RecencyFloatWeights(nn.Module):
    def __init__(self, d_model, max_length):
        super().__init__()
        self.proj = nn.Linear(d_model, d_model)
        positions = torch.arange(max_length, dtype=torch.float32)
        self.register_buffer("distance", positions[:, None] - positions)
        self.register_buffer("future", torch.ones(max_length, max_length).triu(1).bool())

    def forward(self, x):
        _, time, d_model = x.shape
        scores = x @ x.transpose(1, 2) / math.sqrt(d_model) - self.distance[:time, :time]
        scores = scores.masked_fill(self.future[:time, :time], -math.inf)
        weights = scores.float().softmax(dim=-1)  # wrong
        mixed = weights @ x
        return self.proj(mixed).to(x.dtype)
