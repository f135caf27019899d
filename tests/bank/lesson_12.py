"""Answers to lesson 12, speed and the GPU: model-written and model-labelled."""

import math

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from reference import (
    KeyValueCache,
    attention,
    cached_attention,
    causal_mask,
    merge_heads,
    padding_mask,
    split_heads,
)
from tests.bank.labels import right, wrong


@right("KeyValueCache")
class CacheOfChunks:
    def __init__(self):
        self.chunks = []

    @property
    def keys(self):
        return torch.cat([k for k, _ in self.chunks], -2) if self.chunks else None

    @property
    def values(self):
        return torch.cat([v for _, v in self.chunks], -2) if self.chunks else None

    def append(self, k, v):
        self.chunks.append((k, v))

    def select(self, rows):
        self.chunks = [(k[rows], v[rows]) for k, v in self.chunks]


@right("KeyValueCache")
class CacheByName:
    keys = values = None

    def append(self, keys, values):
        for name, new in {"keys": keys, "values": values}.items():
            old = getattr(self, name)
            setattr(self, name, new.clone() if old is None else torch.concat((old, new), axis=2))

    def select(self, rows):
        if self.values is None:
            return
        self.keys = torch.stack([self.keys[row] for row in rows.tolist()])
        self.values = torch.stack([self.values[row] for row in rows.tolist()])


@wrong("KeyValueCache", "beam-cache-not-reordered")
class CacheDiscardsTheSelection(CacheByName):
    def select(self, rows):
        if self.keys is not None:
            self.keys.index_select(0, rows)  # wrong
            self.values.index_select(0, rows)  # wrong


@wrong("KeyValueCache", "cache-shared-by-layers")
class CacheWithSharedChunks(CacheOfChunks):
    def __init__(self, chunks=[]):  # noqa: B006  # wrong
        self.chunks = chunks  # wrong


@wrong("KeyValueCache", unlisted="select keeps each row once, in its old order")
class CacheSelectsASet(CacheByName):
    def select(self, rows):
        super().select(rows.unique())  # wrong


@wrong("KeyValueCache", unlisted="cuts the gradients")
class CacheDetached(CacheOfChunks):
    def append(self, keys, values):
        self.chunks.append((keys.detach(), values.detach()))  # wrong


def remember(attend, context, cache, heads):
    if context is not None:
        cache.append(*(split_heads(p(context), heads) for p in (attend.k_proj, attend.v_proj)))


def consult(attend, x, keys, values, mask, heads):
    mixed = attention(split_heads(attend.q_proj(x), heads), keys, values, mask=mask)[0]
    return attend.out_proj(merge_heads(mixed))


@right("cached_attention")
def cached_by_einsum(mha, x, new, mask, cache, n_heads):
    q = mha.q_proj(x).unflatten(2, (n_heads, -1))
    if new is not None:
        k, v = (p(new).unflatten(2, (n_heads, -1)).movedim(2, 1) for p in (mha.k_proj, mha.v_proj))
        cache.append(k, v)
    scores = torch.einsum("bqhd,bhkd->bhqk", q, cache.keys) * q.size(-1) ** -0.5
    weights = (scores if mask is None else scores + mask).softmax(-1)
    return mha.out_proj(torch.einsum("bhqk,bhkd->bqhd", weights, cache.values).flatten(2))


@right("cached_attention")
def cached_in_two_helpers(attend, x, new_context, mask, cache, heads):
    remember(attend, new_context, cache, heads)
    assert cache.keys is not None, "nothing to attend to"
    return consult(attend, x, cache.keys, cache.values, mask, heads)


@wrong("cached_attention", "cache-causal-top-left")
def cached_with_the_causal_flag(attend, x, new_context, mask, cache, heads):
    remember(attend, new_context, cache, heads)
    q = split_heads(attend.q_proj(x), heads)
    mixed = F.scaled_dot_product_attention(
        q, cache.keys, cache.values, is_causal=mask is not None
    )  # wrong
    return attend.out_proj(merge_heads(mixed))


@wrong("cached_attention", "cache-transformed-again")
def cached_projected_again(attend, x, new_context, mask, cache, heads):
    old = 0 if cache.keys is None else cache.keys.size(2)
    remember(attend, new_context, cache, heads)
    keys = merge_heads(cache.keys)
    keys = torch.cat([attend.k_proj(keys[:, :old]), keys[:, old:]], 1)  # wrong
    return consult(attend, x, split_heads(keys, heads), cache.values, mask, heads)


@wrong("cached_attention", unlisted="drops the mask when there is one query")
def cached_skips_the_mask(attend, x, new_context, mask, cache, heads):
    remember(attend, new_context, cache, heads)
    return consult(
        attend, x, cache.keys, cache.values, mask if x.size(1) > 1 else None, heads
    )  # wrong


@wrong("cached_attention", unlisted="takes x for the context when there is no new one")
def cached_falls_back_on_x(attend, x, new_context, mask, cache, heads):
    remember(attend, x if new_context is None else new_context, cache, heads)  # wrong
    return consult(attend, x, cache.keys, cache.values, mask, heads)


def embed(model, tokens, start):
    return model.positions(model.target_embedding(tokens), start=start)


def future_mask(x, cache):
    return causal_mask(x.shape[1], past=cache.length).to(x)


def through_layers(model, x, memory, source, cache, mask, own_caches=None):
    heads, hidden = cache.config.heads, padding_mask(source, cache.config.pad_id).to(x)
    caches = own_caches or cache.self_attention, cache.cross_attention
    for layer, own, cross in zip(model.decoder.layers, *caches, strict=True):
        x = layer.self_norm(x, cached_attention(layer.self_attention, x, x, mask, own, heads))
        fresh = memory if cross.keys is None else None
        x = layer.cross_norm(
            x, cached_attention(layer.cross_attention, x, fresh, hidden, cross, heads)
        )
        x = layer.feed_forward_norm(x, layer.feed_forward(x))
    return model.head(x)


@right("cached_decode")
def decode_in_one_go(net, tokens, encoded, src, cache):
    x = embed(net, tokens, cache.length)
    return through_layers(net, x, encoded, src, cache, future_mask(x, cache))


@right("cached_decode")
def decode_token_by_token(model, new_tokens, memory, source, cache):
    logits = [
        through_layers(model, embed(model, token, cache.length), memory, source, cache, None)
        for token in new_tokens.split(1, dim=1)
    ]
    return torch.cat(logits, dim=1)


@wrong("cached_decode", "cache-position-not-offset")
def decode_at_position_zero(model, new_tokens, memory, source, cache):
    x = model.positions(model.target_embedding(new_tokens))  # wrong
    return through_layers(model, x, memory, source, cache, future_mask(x, cache))


@wrong("cached_decode", "cache-mask-sized-by-new-tokens")
def decode_with_a_square_mask(model, new_tokens, memory, source, cache):
    x = embed(model, new_tokens, cache.length)
    return through_layers(model, x, memory, source, cache, causal_mask(x.size(1)).to(x))  # wrong


@wrong("cached_decode", "cache-offset-miscounted")
def decode_counts_the_prompt_twice(model, new_tokens, memory, source, cache):
    start = cache.length + getattr(cache, "prompt_length", 1) - 1  # wrong
    if cache.length == 0:
        cache.prompt_length = new_tokens.size(1)
    x = embed(model, new_tokens, start)
    return through_layers(model, x, memory, source, cache, future_mask(x, cache))


@wrong("cached_decode", "cache-shared-by-layers")
def decode_with_one_cache(model, new_tokens, memory, source, cache):
    shared = [cache.self_attention[0]] * len(model.decoder.layers)  # wrong
    logits = []
    for token in new_tokens.split(1, dim=1):
        x = embed(model, token, cache.length // len(shared))
        logits.append(through_layers(model, x, memory, source, cache, None, shared))
    return torch.cat(logits, dim=1)


@wrong("cached_decode", "cache-never-used")
def decode_the_whole_prefix(model, new_tokens, memory, source, cache):
    cache.tokens = torch.cat([getattr(cache, "tokens", new_tokens[:, :0]), new_tokens], 1)
    return model.decode(cache.tokens, memory, source)[:, -new_tokens.size(1) :]  # wrong


@wrong("cached_decode", unlisted="projects the memory again at every step")
def decode_projects_memory_again(model, new_tokens, memory, source, cache):
    for cross in cache.cross_attention:
        cross.keys = cross.values = None  # wrong
    x = embed(model, new_tokens, cache.length)
    return through_layers(model, x, memory, source, cache, future_mask(x, cache))


class Recency(nn.Module):
    def __init__(self, d_model, max_length):
        super().__init__()
        self.proj = nn.Linear(d_model, d_model)

    def distance(self, x):
        places = torch.arange(x.size(1), device=x.device)
        return places.unsqueeze(1) - places

    def scores(self, x):
        return torch.einsum("bqd,bkd->bqk", x, x) / x.size(2) ** 0.5 - self.distance(x).to(x.dtype)


@right("RecencyAttention")
class RecencyWithoutBuffers(Recency):
    def forward(self, x):
        scores = self.scores(x).masked_fill(self.distance(x) < 0, torch.finfo(x.dtype).min)
        wide = torch.promote_types(x.dtype, torch.float32)
        return self.proj(scores.softmax(-1, dtype=wide).to(x.dtype).bmm(x))


@right("RecencyAttention")
class RecencyWithOneBias(nn.Module):
    def __init__(self, d_model, max_length):
        super().__init__()
        steps = torch.arange(max_length)
        self.register_buffer("penalty", steps - steps[:, None] + causal_mask(max_length))
        self.proj = nn.Linear(d_model, d_model)

    def forward(self, h):
        time = h.shape[1]
        return self.proj(attention(h, h, h, self.penalty[:time, :time])[0])


@wrong("RecencyAttention", "table-not-a-buffer")
class RecencyInAnAttribute(Recency):
    def __init__(self, d_model, max_length):
        super().__init__(d_model, max_length)
        steps = torch.arange(max_length).float()
        self.back = steps[:, None] - steps  # wrong

    def forward(self, x):
        time = x.size(1)
        bias = causal_mask(time, 0, x.device, x.dtype) - self.back[:time, :time]
        return self.proj(attention(x, x, x, bias)[0])


@wrong("RecencyAttention", "cpu-tensor-in-forward")
class RecencyWithCpuTriangle(Recency):
    def forward(self, x):
        future = causal_mask(x.size(1), dtype=x.dtype)  # wrong
        return self.proj((self.scores(x) + future).softmax(-1) @ x)


@wrong("RecencyAttention", "fp16-mask-constant-overflow")
class RecencyWithABillion(Recency):
    def forward(self, x):
        return self.proj(
            self.scores(x).masked_fill(self.distance(x) < 0, -1e9).softmax(-1) @ x
        )  # wrong


@wrong("RecencyAttention", unlisted="the weights stay float32, whatever the input")
class RecencyWithFloat32Weights(Recency):
    def forward(self, x):
        scores = self.scores(x).masked_fill(self.distance(x) < 0, -torch.inf)
        return self.proj(scores.float().softmax(-1) @ x)  # wrong


@right("KeyValueCache")
class CacheOfPieces:
    def __init__(self):
        self.pieces = []

    @property
    def keys(self):
        return torch.cat([k for k, _ in self.pieces], -2) if self.pieces else None

    @property
    def values(self):
        return torch.cat([v for _, v in self.pieces], -2) if self.pieces else None

    def append(self, keys, values):
        self.pieces.append((keys.clone(), values.clone()))

    def select(self, rows):
        self.pieces = [(k[rows], v[rows]) for k, v in self.pieces]


@right("KeyValueCache")
class CacheByAttributeName:
    def __init__(self):
        self.keys = self.values = None

    def append(self, k, v):
        for name, new in (("keys", k), ("values", v)):
            old = getattr(self, name)
            setattr(self, name, new if old is None else torch.concat((old, new), dim=-2))

    def select(self, rows):
        if self.keys is None:
            return
        self.keys = torch.index_select(self.keys, 0, rows)
        self.values = torch.stack([self.values[row] for row in rows.tolist()])


@wrong("KeyValueCache", unlisted="select reorders the keys but not the values")
class CacheSelectsOnlyKeys(CacheByAttributeName):
    def select(self, rows):
        if self.keys is not None:
            self.keys = self.keys.index_select(0, rows)  # wrong


@wrong("KeyValueCache", unlisted="detaches what it already holds, so older gradients are lost")
class CacheDetachesThePast(CacheByAttributeName):
    def append(self, keys, values):
        if self.keys is None:
            self.keys, self.values = keys, values
        else:
            self.keys = torch.cat([self.keys.detach(), keys], 2)  # wrong
            self.values = torch.cat([self.values.detach(), values], 2)  # wrong


@right("cached_attention")
def cached_attention_by_einsum(attend, x, new_context, mask, cache, heads):
    def cut(t):
        return torch.stack(t.chunk(heads, -1), 1)

    if new_context is not None:
        cache.append(cut(attend.k_proj(new_context)), cut(attend.v_proj(new_context)))
    q = cut(attend.q_proj(x))
    scores = torch.einsum("bhqd,bhkd->bhqk", q, cache.keys) / q.shape[-1] ** 0.5
    weights = torch.softmax(scores if mask is None else scores + mask, -1)
    return attend.out_proj(torch.einsum("bhqk,bhkd->bqhd", weights, cache.values).flatten(2))


@right("cached_attention")
def cached_attention_query_first(mha, x, fresh, mask, store, n_heads):
    q = split_heads(mha.q_proj(x), heads=n_heads)
    if torch.is_tensor(fresh):
        store.append(*(split_heads(f(fresh), n_heads) for f in (mha.k_proj, mha.v_proj)))
    assert store.keys.shape == store.values.shape
    found = attention(query=q, key=store.keys, value=store.values, mask=mask)[0]
    return F.linear(torch.cat(found.unbind(1), -1), mha.out_proj.weight, mha.out_proj.bias)


@wrong("cached_attention", unlisted="fills the cache but attends only to the new context")
def cached_attention_reads_only_the_new(attend, x, new_context, mask, cache, heads):
    k, v = cache.keys, cache.values
    if new_context is not None:
        k, v = (split_heads(f(new_context), heads) for f in (attend.k_proj, attend.v_proj))
        cache.append(k, v)  # wrong
    mask = None if mask is None else mask[..., -k.shape[2] :]
    return attend.out_proj(
        merge_heads(attention(split_heads(attend.q_proj(x), heads), k, v, mask)[0])  # wrong
    )


@wrong("cached_attention", unlisted="skips the mask for one query, so source padding is read")
def cached_attention_unmasked_for_one_query(attend, x, new_context, mask, cache, heads):
    if new_context is not None:
        cache.append(*(split_heads(f(new_context), heads) for f in (attend.k_proj, attend.v_proj)))
    q = split_heads(attend.q_proj(x), heads)
    found, _ = attention(q, cache.keys, cache.values, mask if x.shape[1] > 1 else None)  # wrong
    return attend.out_proj(merge_heads(found))


@right("cached_decode")
def cached_decode_token_by_token(model, new_tokens, memory, source, cache):
    heads, logits = cache.config.heads, []
    pads = padding_mask(source, cache.config.pad_id, dtype=memory.dtype)
    for token in new_tokens.split(1, dim=1):
        h = model.positions(model.target_embedding(token), cache.length)
        for block, own, cross in zip(
            model.decoder.layers, cache.self_attention, cache.cross_attention, strict=True
        ):
            h = block.self_norm(h, cached_attention(block.self_attention, h, h, None, own, heads))
            fresh = memory if cross.keys is None else None
            h = block.cross_norm(
                h, cached_attention(block.cross_attention, h, fresh, pads, cross, heads)
            )
            h = block.feed_forward_norm(h, block.feed_forward(h))
        logits.append(model.head(h))
    return torch.cat(logits, dim=1)


def cached_layer(block, h, fresh, masks, caches, heads):
    h = block.self_norm(h, cached_attention(block.self_attention, h, h, masks[0], caches[0], heads))
    found = cached_attention(block.cross_attention, h, fresh, masks[1], caches[1], heads)
    h = block.cross_norm(h, found)
    return block.feed_forward_norm(h, block.feed_forward(h))


@right("cached_decode")
def cached_decode_slices_a_square_mask(net, ids, memory, src, cache):
    seen = cache.length
    h = net.positions(net.target_embedding(ids), start=seen)
    masks = (
        causal_mask(seen + ids.shape[1])[seen:].to(h),
        padding_mask(src, cache.config.pad_id).to(h),
    )
    for i in range(len(net.decoder.layers)):
        caches = cache.self_attention[i], cache.cross_attention[i]
        h = cached_layer(
            net.decoder.layers[i], h, None if seen else memory, masks, caches, cache.config.heads
        )
    return net.head(h)


@wrong("cached_decode", "cache-position-not-offset")
def cached_decode_restarts_positions(model, new_tokens, memory, source, cache):
    seen = cache.length
    h = model.positions(model.target_embedding(new_tokens))  # wrong
    masks = causal_mask(h.shape[1], seen).to(h), padding_mask(source, cache.config.pad_id).to(h)
    for block, *caches in zip(
        model.decoder.layers, cache.self_attention, cache.cross_attention, strict=True
    ):
        h = cached_layer(block, h, None if seen else memory, masks, caches, cache.config.heads)
    return model.head(h)


@wrong("cached_decode", unlisted="projects the memory again at every step")
def cached_decode_redoes_the_memory(model, new_tokens, memory, source, cache):
    h = model.positions(model.target_embedding(new_tokens), cache.length)
    masks = (
        causal_mask(h.shape[1], cache.length).to(h),
        padding_mask(source, cache.config.pad_id).to(h),
    )
    for block, own in zip(model.decoder.layers, cache.self_attention, strict=True):
        h = cached_layer(
            block, h, memory, masks, (own, KeyValueCache()), cache.config.heads
        )  # wrong
    return model.head(h)


@wrong("cached_decode", unlisted="no causal mask, so several new tokens see each other's future")
def cached_decode_without_a_causal_mask(model, new_tokens, memory, source, cache):
    fresh = memory if cache.length == 0 else None
    h = model.positions(model.target_embedding(new_tokens), cache.length)
    masks = None, padding_mask(source, cache.config.pad_id, h.dtype)  # wrong
    for block, *caches in zip(
        model.decoder.layers, cache.self_attention, cache.cross_attention, strict=True
    ):
        h = cached_layer(block, h, fresh, masks, caches, cache.config.heads)
    return model.head(h)


@right("RecencyAttention")
class RecencyInOneBuffer(nn.Module):
    def __init__(self, d_model, max_length):
        super().__init__()
        self.proj = nn.Linear(d_model, d_model)
        back = np.subtract.outer(np.arange(max_length), np.arange(max_length))
        self.register_buffer("penalty", torch.tensor(np.where(back < 0, np.inf, back)).float())

    def forward(self, x):
        t = x.shape[1]
        scores = torch.bmm(x, x.mT) * x.shape[2] ** -0.5 - self.penalty[:t, :t]
        return self.proj(torch.bmm(F.softmax(scores, dim=2), x))


@right("RecencyAttention")
class RecencyMadeOnEachCall(nn.Module):
    def __init__(self, d_model, max_length):
        super().__init__()
        self.proj = nn.Linear(d_model, d_model)

    def forward(self, x):
        place = torch.arange(x.shape[1], device=x.device)
        back = place[:, None] - place
        scores = torch.einsum("bid,bjd->bij", x, x) / math.sqrt(x.shape[2]) - back.to(x.dtype)
        scores = scores.masked_fill(back < 0, torch.finfo(x.dtype).min)
        return self.proj(scores.softmax(-1) @ x)


@wrong("RecencyAttention", "fp16-mask-constant-overflow")
class RecencyKeepsTheBillion(RecencyMadeOnEachCall):
    def forward(self, x):
        place = torch.arange(x.shape[1], device=x.device)
        back = place[:, None] - place
        scores = x @ x.mT / math.sqrt(x.shape[2]) - back
        return self.proj(scores.masked_fill(back < 0, -1e9).softmax(-1) @ x)  # wrong


@wrong("RecencyAttention", unlisted="the distances are a frozen parameter, beside those of proj")
class RecencyWithAFrozenParameter(RecencyMadeOnEachCall):
    def __init__(self, d_model, max_length):
        super().__init__(d_model, max_length)
        place = torch.arange(max_length).float()
        self.distance = nn.Parameter(place[:, None] - place, requires_grad=False)  # wrong

    def forward(self, x):
        back = self.distance[: x.shape[1], : x.shape[1]]
        scores = x @ x.mT / math.sqrt(x.shape[2]) - back
        return self.proj(scores.masked_fill(back < 0, -torch.inf).softmax(-1) @ x)
