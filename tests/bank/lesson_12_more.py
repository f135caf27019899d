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


def extend_in_time(old, new):
    return new if old is None else torch.concat((old, new), dim=-2)


@right("KeyValueCache")
class IndexSelectCache:
    def __init__(self):
        self.keys = None
        self.values = None

    def append(self, keys, values):
        self.keys = extend_in_time(self.keys, keys)
        self.values = extend_in_time(self.values, values)

    def select(self, rows):
        if self.keys is None:
            return
        beam_idx = rows.to(self.keys.device)
        self.keys, self.values = (t.index_select(0, beam_idx) for t in (self.keys, self.values))


@right("KeyValueCache")
class ChunkListCache:
    def __init__(self):
        self._chunks = []

    @property
    def keys(self):
        return torch.cat([k for k, _ in self._chunks], dim=2) if self._chunks else None

    @property
    def values(self):
        return torch.cat([v for _, v in self._chunks], dim=2) if self._chunks else None

    def append(self, keys, values):
        self._chunks.append((keys, values))

    def select(self, rows):
        self._chunks = [(k[rows], v[rows]) for k, v in self._chunks]


@wrong("KeyValueCache", unlisted="joins along the heads' axis, not along time")
class HeadAxisCache:
    def __init__(self):
        self.keys = None
        self.values = None

    def append(self, keys, values):
        if self.keys is not None:
            keys = torch.cat([self.keys, keys], dim=1)  # wrong
            values = torch.cat([self.values, values], dim=1)  # wrong
        self.keys = keys
        self.values = values

    def select(self, rows):
        if self.keys is not None:
            self.keys = self.keys[rows]
            self.values = self.values[rows]


@wrong("KeyValueCache", unlisted="tests a tensor for truth, which raises once the cache is filled")
class TruthyCache:
    def __init__(self):
        self.keys = None
        self.values = None

    def append(self, keys, values):
        if self.keys is None:
            self.keys, self.values = keys, values
        else:
            self.keys = torch.cat((self.keys, keys), 2)
            self.values = torch.cat((self.values, values), 2)

    def select(self, rows):
        if not self.keys:  # wrong
            return
        self.keys, self.values = self.keys[rows], self.values[rows]


@wrong("KeyValueCache", unlisted="detaches the past at each append, so it gets no gradient")
class DetachingCache:
    def __init__(self):
        self.keys = None
        self.values = None

    def append(self, keys, values):
        if self.keys is None:
            self.keys = keys.clone()
            self.values = values.clone()
            return
        past_k, past_v = self.keys.detach(), self.values.detach()  # wrong
        self.keys = torch.cat([past_k, keys], dim=-2)
        self.values = torch.cat([past_v, values], dim=-2)

    def select(self, rows):
        if self.keys is None:
            return
        self.keys = self.keys[rows, ...]
        self.values = self.values[rows, ...]


@wrong("KeyValueCache", unlisted="select takes the values from the keys that it has just selected")
class CopiedLineCache:
    def __init__(self):
        self.keys = None
        self.values = None

    def append(self, keys, values):
        empty = self.keys is None
        self.keys = keys if empty else torch.cat([self.keys, keys], dim=2)
        self.values = values if empty else torch.cat([self.values, values], dim=2)

    def select(self, rows):
        if self.keys is not None and self.values is not None:
            self.keys = torch.index_select(self.keys, 0, rows)
            self.values = torch.index_select(self.keys, 0, rows)  # wrong


@right("cached_attention")
def cached_with_einsum(attend, x, new_context, mask, cache, heads):
    def to_heads(t):
        return t.reshape(t.size(0), t.size(1), heads, -1).permute(0, 2, 1, 3)

    q = to_heads(attend.q_proj(x))
    if new_context is not None:
        cache.append(to_heads(attend.k_proj(new_context)), to_heads(attend.v_proj(new_context)))
    energy = torch.einsum("bhqd,bhkd->bhqk", q, cache.keys) / math.sqrt(q.size(-1))
    if mask is not None:
        energy = energy + mask
    out = torch.einsum("bhqk,bhkd->bqhd", energy.softmax(dim=-1), cache.values)
    return attend.out_proj(out.flatten(2))


@right("cached_attention")
def cached_with_sdpa(attend, x, new_context, mask, cache, heads):
    if new_context is not None:
        k, v = (split_heads(proj(new_context), heads) for proj in (attend.k_proj, attend.v_proj))
        cache.append(keys=k, values=v)
    q = split_heads(attend.q_proj(x), heads)
    y = F.scaled_dot_product_attention(q, cache.keys, cache.values, attn_mask=mask)
    return attend.out_proj(merge_heads(y))


@wrong("cached_attention", unlisted="attends only to the new keys when there are any")
def cached_ignoring_the_past(attend, x, new_context, mask, cache, heads):
    query = split_heads(attend.q_proj(x), heads)
    if new_context is None:
        key, value = cache.keys, cache.values
    else:
        key = split_heads(attend.k_proj(new_context), heads)
        value = split_heads(attend.v_proj(new_context), heads)
        cache.append(key, value)  # wrong
    context, _ = attention(query, key, value, mask)  # wrong
    return attend.out_proj(merge_heads(context))


@wrong("cached_attention", unlisted="falls back on x when nothing is new, and caches that")
def cached_defaulting_to_x(attend, x, new_context, mask, cache, heads):
    kv_input = x if new_context is None else new_context  # wrong
    q = split_heads(attend.q_proj(x), heads)
    k = split_heads(attend.k_proj(kv_input), heads)
    v = split_heads(attend.v_proj(kv_input), heads)
    cache.append(k, v)
    out = attention(q, cache.keys, cache.values, mask)[0]
    out = merge_heads(out)
    return attend.out_proj(out)


@wrong(
    "cached_attention", unlisted="uses SDPA's causal flag, whose triangle starts as if past were 0"
)
def cached_with_causal_flag(attend, x, new_context, mask, cache, heads):
    bsz, q_len, dim = x.shape
    head_dim = dim // heads
    if new_context is not None:
        xk = attend.k_proj(new_context).view(bsz, -1, heads, head_dim).transpose(1, 2)
        xv = attend.v_proj(new_context).view(bsz, -1, heads, head_dim).transpose(1, 2)
        cache.append(xk, xv)
    xq = attend.q_proj(x).view(bsz, q_len, heads, head_dim).transpose(1, 2)
    causal = mask is not None
    y = F.scaled_dot_product_attention(xq, cache.keys, cache.values, is_causal=causal)  # wrong
    return attend.out_proj(y.transpose(1, 2).reshape(bsz, q_len, dim))


@wrong("cached_attention", unlisted="merges the heads with no transpose, right only for one query")
def cached_merging_by_reshape(attend, x, new_context, mask, cache, heads):
    if new_context is not None:
        new_keys = attend.k_proj(new_context)
        new_values = attend.v_proj(new_context)
        cache.append(split_heads(new_keys, heads), split_heads(new_values, heads))
    queries = split_heads(attend.q_proj(x), heads)
    mixed, weights = attention(queries, cache.keys, cache.values, mask=mask)
    merged = mixed.reshape(x.shape)  # wrong
    return attend.out_proj(merged)


def run_cached_layer(layer, h, memory, masks, caches, n_heads):
    own, cross = caches
    h = layer.self_norm(h, cached_attention(layer.self_attention, h, h, masks[0], own, n_heads))
    unseen = memory if cross.keys is None else None
    update = cached_attention(layer.cross_attention, h, unseen, masks[1], cross, n_heads)
    h = layer.cross_norm(h, update)
    return layer.feed_forward_norm(h, layer.feed_forward(h))


@right("cached_decode")
def decode_with_layer_helper(model, new_tokens, memory, source, cache):
    offset, n = cache.length, new_tokens.shape[1]
    h = model.positions(model.target_embedding(new_tokens), offset)
    future = h.new_full((n, offset + n), float("-inf")).triu(offset + 1)
    masks = future, padding_mask(source, cache.config.pad_id, h.dtype)
    for layer, *caches in zip(model.decoder.layers, cache.self_attention, cache.cross_attention):
        h = run_cached_layer(layer, h, memory, masks, caches, cache.config.heads)
    return model.head(h)


@right("cached_decode")
def decode_token_by_token(model, new_tokens, memory, source, cache):
    heads = cache.config.heads
    src_mask = padding_mask(source, cache.config.pad_id, dtype=memory.dtype)
    outputs = []
    for token in new_tokens.split(1, dim=1):
        position = cache.length
        x = model.positions(model.target_embedding(token), start=position)
        context = memory if position == 0 else None
        for i, layer in enumerate(model.decoder.layers):
            a = cached_attention(layer.self_attention, x, x, None, cache.self_attention[i], heads)
            x = layer.self_norm(x, a)
            c = cached_attention(
                layer.cross_attention, x, context, src_mask, cache.cross_attention[i], heads
            )
            x = layer.cross_norm(x, c)
            x = layer.feed_forward_norm(x, layer.feed_forward(x))
        outputs.append(x)
    return model.head(torch.cat(outputs, dim=1))


@wrong("cached_decode", unlisted="the positions begin at 0 in every call")
def decode_from_position_zero(model, new_tokens, memory, source, cache):
    cfg = cache.config
    past = cache.length
    x = model.target_embedding(new_tokens)
    x = model.positions(x)  # wrong
    tgt_mask = causal_mask(x.size(1), past, x.device, x.dtype)
    src_mask = padding_mask(source, cfg.pad_id, x.dtype)
    fresh = None if past else memory
    for n, block in enumerate(model.decoder.layers):
        own, other = cache.self_attention[n], cache.cross_attention[n]
        y = cached_attention(block.self_attention, x, x, tgt_mask, own, cfg.heads)
        x = block.self_norm(x, y)
        y = cached_attention(block.cross_attention, x, fresh, src_mask, other, cfg.heads)
        x = block.cross_norm(x, y)
        x = block.feed_forward_norm(x, block.feed_forward(x))
    return model.head(x)


@wrong(
    "cached_decode", unlisted="reads cache.length after it has grown, so the memory is never cached"
)
def decode_reading_length_late(model, new_tokens, memory, source, cache):
    H = cache.config.heads
    x = model.positions(model.target_embedding(new_tokens), start=cache.length)
    self_mask = causal_mask(new_tokens.size(1), past=cache.length, device=x.device, dtype=x.dtype)
    memory_mask = padding_mask(source, cache.config.pad_id, dtype=x.dtype)
    for layer, sc, cc in zip(model.decoder.layers, cache.self_attention, cache.cross_attention):
        x = layer.self_norm(x, cached_attention(layer.self_attention, x, x, self_mask, sc, H))
        new_memory = memory if cache.length == 0 else None  # wrong
        update = cached_attention(layer.cross_attention, x, new_memory, memory_mask, cc, H)
        x = layer.cross_norm(x, update)
        x = layer.feed_forward_norm(x, layer.feed_forward(x))
    logits = model.head(x)
    return logits


@wrong("cached_decode", unlisted="projects the whole memory again in every call")
def decode_projecting_memory_again(model, new_tokens, memory, source, cache):
    seen, heads = cache.length, cache.config.heads
    hidden = model.positions(model.target_embedding(new_tokens), seen)
    look_ahead = causal_mask(hidden.shape[1], seen).to(hidden)
    pad = padding_mask(source, cache.config.pad_id).to(hidden)
    for idx in range(len(model.decoder.layers)):
        layer = model.decoder.layers[idx]
        attended = cached_attention(
            layer.self_attention, hidden, hidden, look_ahead, cache.self_attention[idx], heads
        )
        hidden = layer.self_norm(hidden, attended)
        attended, _ = layer.cross_attention(hidden, memory, pad)  # wrong
        hidden = layer.cross_norm(hidden, attended)
        hidden = layer.feed_forward_norm(hidden, layer.feed_forward(hidden))
    return model.head(hidden)


@wrong(
    "cached_decode", unlisted="no causal mask among new tokens; source mask only in the first call"
)
def decode_with_masks_missing(model, new_tokens, memory, source, cache):
    config, start = cache.config, cache.length
    x = model.positions(model.target_embedding(new_tokens), start)
    if start == 0:
        context, mask = memory, padding_mask(source, config.pad_id, x.dtype)
    else:
        context, mask = None, None  # wrong
    for i, layer in enumerate(model.decoder.layers):
        kv = cache.self_attention[i]
        out = cached_attention(layer.self_attention, x, x, None, kv, config.heads)  # wrong
        x = layer.self_norm(x, out)
        kv = cache.cross_attention[i]
        out = cached_attention(layer.cross_attention, x, context, mask, kv, config.heads)
        x = layer.cross_norm(x, out)
        out = layer.feed_forward(x)
        x = layer.feed_forward_norm(x, out)
    return model.head(x)


@right("RecencyAttention")
class BufferedRecency(nn.Module):
    def __init__(self, d_model, max_length):
        super().__init__()
        self.proj = nn.Linear(d_model, d_model)
        steps = torch.arange(max_length, dtype=torch.float32)
        bias = steps[None, :] - steps[:, None]
        self.register_buffer("bias", bias.masked_fill(bias > 0, -math.inf), persistent=False)

    def forward(self, x):
        B, T, C = x.shape
        att = torch.bmm(x, x.mT) / math.sqrt(C) + self.bias[:T, :T]
        att = F.softmax(att, dim=-1)
        return self.proj(torch.bmm(att, x))


@right("RecencyAttention")
class TableFreeRecency(nn.Module):
    def __init__(self, d_model, max_length):
        super().__init__()
        self.proj = nn.Linear(d_model, d_model)

    def forward(self, x):
        _, time, d_model = x.shape
        index = torch.arange(time, device=x.device)
        back = index[:, None] - index
        scores = torch.einsum("bqd,bkd->bqk", x, x) / math.sqrt(d_model) - back.to(x.dtype)
        scores = scores.masked_fill(back < 0, torch.finfo(scores.dtype).min)
        return self.proj(torch.softmax(scores, dim=-1) @ x)


@wrong("RecencyAttention", unlisted="makes the distances a frozen parameter, and not a buffer")
class FrozenParameterRecency(nn.Module):
    def __init__(self, d_model, max_length):
        super().__init__()
        self.proj = nn.Linear(d_model, d_model)
        positions = torch.arange(max_length, dtype=torch.float32)
        self.distance = nn.Parameter(positions[:, None] - positions, requires_grad=False)  # wrong

    def forward(self, x):
        _, time, d_model = x.shape
        scores = x @ x.transpose(1, 2) / math.sqrt(d_model) - self.distance[:time, :time]
        scores = scores + causal_mask(time, device=x.device, dtype=x.dtype)
        weights = scores.softmax(dim=-1)
        return self.proj(weights @ x)


@wrong("RecencyAttention", unlisted="moves the distances to the device, but leaves them in float32")
class DeviceOnlyRecency(nn.Module):
    def __init__(self, d_model, max_length):
        super().__init__()
        self.proj = nn.Linear(d_model, d_model)
        positions = torch.arange(max_length, dtype=torch.float32)
        self.distance = positions[:, None] - positions  # wrong

    def forward(self, x):
        _, time, d_model = x.shape
        distance = self.distance[:time, :time].to(x.device)  # wrong
        scores = x @ x.transpose(1, 2) / math.sqrt(d_model) - distance
        future = torch.ones(time, time, dtype=torch.bool, device=x.device).triu(1)
        scores = scores.masked_fill(future, float("-inf"))
        weights = scores.softmax(dim=-1)
        return self.proj(weights @ x)


@wrong("RecencyAttention", unlisted="throws away the result of moving the mask to the device")
class UnmovedMaskRecency(nn.Module):
    def __init__(self, d_model, max_length):
        super().__init__()
        self.proj = nn.Linear(d_model, d_model)
        pos = torch.arange(max_length).float()
        self.register_buffer("distance", pos.unsqueeze(1) - pos.unsqueeze(0))

    def forward(self, x):
        n, d = x.size(1), x.size(2)
        scores = torch.matmul(x, x.transpose(-2, -1)) / d**0.5
        scores = scores - self.distance[:n, :n]
        future = torch.triu(torch.ones(n, n, dtype=torch.bool), diagonal=1)  # wrong
        future.to(x.device)  # wrong
        scores = scores.masked_fill(future, -torch.inf)
        return self.proj(torch.matmul(scores.softmax(-1), x))


@wrong("RecencyAttention", unlisted="keeps -1e9, which float16 cannot hold")
class HugeConstantRecency(nn.Module):
    def __init__(self, d_model, max_length):
        super().__init__()
        self.proj = nn.Linear(d_model, d_model)
        positions = torch.arange(max_length, dtype=torch.float32)
        self.register_buffer("distance", positions[:, None] - positions)
        self.register_buffer("future", torch.ones(max_length, max_length).triu(1).bool())

    def forward(self, x):
        _, time, d_model = x.shape
        scores = x @ x.transpose(1, 2) / math.sqrt(d_model) - self.distance[:time, :time]
        scores = scores.masked_fill(self.future[:time, :time], -1e9)  # wrong
        weights = scores.softmax(dim=-1).type_as(x)
        return self.proj(weights @ x)
