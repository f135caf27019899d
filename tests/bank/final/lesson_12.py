"""Answers to lesson 12's exercises, all model-written and model-labelled."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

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
            self.keys = self.keys.index_select(0, rows)


@wrong("KeyValueCache", unlisted="detaches what it already holds, so older gradients are lost")
class CacheDetachesThePast(CacheByAttributeName):
    def append(self, keys, values):
        if self.keys is None:
            self.keys, self.values = keys, values
        else:
            self.keys = torch.cat([self.keys.detach(), keys], 2)
            self.values = torch.cat([self.values.detach(), values], 2)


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
        cache.append(k, v)
    mask = None if mask is None else mask[..., -k.shape[2] :]
    return attend.out_proj(
        merge_heads(attention(split_heads(attend.q_proj(x), heads), k, v, mask)[0])
    )


@wrong("cached_attention", unlisted="skips the mask for one query, so source padding is read")
def cached_attention_unmasked_for_one_query(attend, x, new_context, mask, cache, heads):
    if new_context is not None:
        cache.append(*(split_heads(f(new_context), heads) for f in (attend.k_proj, attend.v_proj)))
    q = split_heads(attend.q_proj(x), heads)
    found, _ = attention(q, cache.keys, cache.values, mask if x.shape[1] > 1 else None)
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
    h = model.positions(model.target_embedding(new_tokens))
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
        h = cached_layer(block, h, memory, masks, (own, KeyValueCache()), cache.config.heads)
    return model.head(h)


@wrong("cached_decode", unlisted="no causal mask, so several new tokens see each other's future")
def cached_decode_without_a_causal_mask(model, new_tokens, memory, source, cache):
    fresh = memory if cache.length == 0 else None
    h = model.positions(model.target_embedding(new_tokens), cache.length)
    masks = None, padding_mask(source, cache.config.pad_id, h.dtype)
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
        return self.proj(scores.masked_fill(back < 0, -1e9).softmax(-1) @ x)


@wrong("RecencyAttention", unlisted="the distances are a frozen parameter, beside those of proj")
class RecencyWithAFrozenParameter(RecencyMadeOnEachCall):
    def __init__(self, d_model, max_length):
        super().__init__(d_model, max_length)
        place = torch.arange(max_length).float()
        self.distance = nn.Parameter(place[:, None] - place, requires_grad=False)

    def forward(self, x):
        back = self.distance[: x.shape[1], : x.shape[1]]
        scores = x @ x.mT / math.sqrt(x.shape[2]) - back
        return self.proj(scores.masked_fill(back < 0, -torch.inf).softmax(-1) @ x)
