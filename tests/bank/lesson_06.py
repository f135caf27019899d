"""Answers to lesson 06, multi-head attention: model-written and model-labelled."""

import math

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from reference import attention, attention_scores, merge_heads, split_heads
from tests.bank.labels import right, wrong


@right("split_heads")
def split_by_chunks(vectors, n_heads):
    return torch.stack(vectors.chunk(n_heads, dim=-1), dim=1)


@right("split_heads")
def split_by_unflatten(x, heads):
    assert x.size(2) % heads == 0
    return torch.einsum("bthd->bhtd", x.unflatten(2, (heads, -1))).contiguous()


@wrong("split_heads", "split-heads-no-transpose")
def split_straight(x, heads):
    return x.contiguous().view(len(x), heads, x.shape[1], -1)  # wrong


@wrong("split_heads", unlisted="deals the columns round the heads")
def split_by_dealing(x, heads):
    return torch.stack([x[..., head::heads] for head in range(heads)], 1)  # wrong


@wrong("split_heads", unlisted="puts the heads before the batch")
def split_heads_first(x, heads):
    return torch.stack(x.chunk(heads, -1))  # wrong


@right("merge_heads")
def merge_by_cat(per_head):
    return torch.cat(per_head.unbind(1), dim=-1)


@right("merge_heads")
def merge_by_slices(x):
    batch, heads, time, width = x.shape
    merged = x.new_empty(batch, time, heads * width)
    for head in range(heads):
        merged[:, :, head * width : (head + 1) * width] = x[:, head]
    return merged


@wrong("merge_heads", "merge-heads-no-transpose")
def merge_straight(x):
    return x.flatten(1).unflatten(1, (x.size(2), -1))  # wrong


@wrong("merge_heads", unlisted="interleaves the heads' columns")
def merge_interleaved(x):
    return x.permute(0, 2, 3, 1).flatten(2)  # wrong


@wrong("merge_heads", unlisted="view raises unless the input came straight from split_heads")
def merge_by_view(x):
    return x.permute(0, 2, 1, 3).view(x.size(0), x.size(2), -1)  # wrong


class Projections(nn.Module):
    def __init__(self, width, n_heads):
        super().__init__()
        for name in ("out_proj", "v_proj", "k_proj", "q_proj"):
            self.add_module(name, nn.Linear(width, width))
        self.h, self.d = n_heads, width // n_heads

    def project(self, x, context):
        return self.q_proj(x), self.k_proj(context), self.v_proj(context)

    def per_head(self, x, context):
        return [split_heads(part, self.h) for part in self.project(x, context)]

    def finish(self, weights, v):
        return self.out_proj(merge_heads(weights @ v)), weights


@right("MultiHeadAttention")
class HeadsByEinsum(Projections):
    def forward(self, queries, context, mask=None):
        q, k, v = (t.unflatten(-1, (self.h, self.d)) for t in self.project(queries, context))
        scores = torch.einsum("bqhd,bkhd->bhqk", q, k) / np.sqrt(self.d)
        if mask is not None:
            scores += mask
        weights = scores.softmax(3)
        return self.out_proj(torch.einsum("bhqk,bkhd->bqhd", weights, v).flatten(2)), weights


@right("MultiHeadAttention")
class HeadsOneAtATime(Projections):
    def forward(self, x, context, mask=None):
        shape = (len(x), self.h, x.size(1), context.size(1))
        masks = x.new_zeros(shape) if mask is None else mask.expand(shape)
        output, weights = self.out_proj.bias, []
        for head in range(self.h):
            own = slice(head * self.d, (head + 1) * self.d)
            q = F.linear(x, self.q_proj.weight[own], self.q_proj.bias[own])
            k = F.linear(context, self.k_proj.weight[own], self.k_proj.bias[own])
            v = F.linear(context, self.v_proj.weight[own], self.v_proj.bias[own])
            mixed, shares = attention(q, k, v, mask=masks[:, head])
            output = output + F.linear(mixed, self.out_proj.weight[:, own])
            weights.append(shares)
        return output, torch.stack(weights, 1)


@right("MultiHeadAttention")
class HeadsFoldedIntoTheBatch(Projections):
    def forward(self, x, context, mask=None):
        q, k, v = self.per_head(x, context)
        scores = torch.bmm(q.flatten(0, 1), k.flatten(0, 1).mT).unflatten(0, (-1, self.h))
        scores = scores * self.d**-0.5 + (0 if mask is None else mask)
        output, weights = self.finish(F.softmax(scores, dim=-1), v)
        self.last_weights = weights.detach()  # to look at afterwards
        return output, weights


@wrong("MultiHeadAttention", "scale-by-d-model")
class HeadsScaledByModelWidth(Projections):
    def forward(self, x, context, mask=None):
        q, k, v = self.per_head(x, context)
        scores = q @ k.mT / x.shape[-1] ** 0.5 + (0 if mask is None else mask)  # wrong
        return self.finish(scores.softmax(-1), v)


@wrong("MultiHeadAttention", "softmax-axis-hardcoded")
class HeadsOnAxisTwo(Projections):
    def forward(self, x, context, mask=None):
        q, k, v = self.per_head(x, context)
        scores = q @ k.mT / self.d**0.5 + (0 if mask is None else mask)
        return self.finish(F.softmax(scores, dim=2), v)  # wrong


@wrong("MultiHeadAttention", "split-heads-no-transpose")
class HeadsSplitStraight(Projections):
    def forward(self, x, context, mask=None):
        q, k, v = (t.view(len(x), self.h, -1, self.d) for t in self.project(x, context))  # wrong
        return self.finish(attention(q, k, v, mask)[1], v)


@wrong("MultiHeadAttention", "merge-heads-no-transpose")
class HeadsMergedStraight(Projections):
    def forward(self, x, context, mask=None):
        mixed, weights = attention(*self.per_head(x, context), mask)
        return self.out_proj(mixed.reshape_as(x)), weights  # wrong


@wrong("MultiHeadAttention", "split-heads-no-transpose", "merge-heads-no-transpose")
class HeadsNeverTransposed(Projections):
    def forward(self, x, context, mask=None):
        parts = (t.view(len(x), self.h, -1, self.d) for t in self.project(x, context))  # wrong
        mixed, weights = attention(*parts, mask)
        return self.out_proj(mixed.reshape(x.shape)), weights  # wrong


@wrong("MultiHeadAttention", "split-before-projection")
class HeadsSplitFirst(Projections):
    def __init__(self, d_model, heads):
        super().__init__(d_model, heads)
        self.q_proj, self.k_proj, self.v_proj = (nn.Linear(self.d, self.d) for _ in "qkv")  # wrong

    def forward(self, x, context, mask=None):
        q, k, v = self.project(split_heads(x, self.h), split_heads(context, self.h))  # wrong
        return self.finish(attention(q, k, v, mask)[1], v)


@wrong("MultiHeadAttention", "activation-on-projections")
class HeadsRectified(Projections):
    def forward(self, x, context, mask=None):
        q, k, v = map(F.relu, self.per_head(x, context))  # wrong
        return self.finish(attention(q, k, v, mask)[1], v)


@wrong("MultiHeadAttention", "mask-tiled-in-wrong-order")
class HeadsWithAnothersMask(Projections):
    def forward(self, x, context, mask=None):
        q, k, v = (torch.cat(t.chunk(self.h, 2)) for t in self.project(x, context))
        if mask is not None:
            mask = mask.expand(len(x), self.h, x.size(1), context.size(1)).flatten(0, 1)  # wrong
        mixed, weights = attention(q, k, v, mask)
        return self.out_proj(torch.cat(mixed.chunk(self.h), 2)), torch.stack(
            weights.chunk(self.h), 1
        )


@wrong("MultiHeadAttention", "layer-built-in-forward")
class HeadsWithAFreshOutput(nn.Module):
    def __init__(self, d_model, heads):
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj = (nn.Linear(d_model, d_model) for _ in "qkv")
        self.heads = heads

    def forward(self, x, context, mask=None):
        parts = self.q_proj(x), self.k_proj(context), self.v_proj(context)
        mixed, weights = attention(*(split_heads(t, self.heads) for t in parts), mask)
        out_proj = nn.Linear(x.size(-1), x.size(-1)).to(x)  # wrong
        return out_proj(merge_heads(mixed)), weights


@wrong("MultiHeadAttention", "cross-ignores-memory")
class HeadsIgnoreTheContext(Projections):
    def forward(self, x, context, mask=None):
        q, k, v = (
            split_heads(p(x), self.h) for p in (self.q_proj, self.k_proj, self.v_proj)
        )  # wrong
        return self.finish(attention(q, k, v, mask)[1], v)


@wrong("MultiHeadAttention", unlisted="drops out attention weights in train mode")
class HeadsWithDropout(Projections):
    def forward(self, x, context, mask=None):
        q, k, v = self.per_head(x, context)
        return self.finish(F.dropout(attention(q, k, v, mask)[1], 0.1, self.training), v)  # wrong


@wrong("MultiHeadAttention", unlisted="remembers the last mask, and uses it when given none")
class HeadsKeepTheirMask(Projections):
    mask = None

    def forward(self, x, context, mask=None):
        if mask is not None:
            self.mask = mask  # wrong
        q, k, v = self.per_head(x, context)
        return self.finish(attention(q, k, v, self.mask)[1], v)  # wrong


@right("split_heads")
def split_by_chunks_2(x, heads):
    return torch.stack(torch.chunk(x, heads, dim=-1), dim=1)


@right("split_heads")
def split_by_unflatten_2(vectors, n_heads):
    assert vectors.shape[-1] % n_heads == 0
    return torch.einsum("bthd->bhtd", vectors.unflatten(2, (n_heads, -1))).contiguous()


@wrong("split_heads", "split-heads-no-transpose")
def split_straight_to_shape(x, heads):
    return x.contiguous().view(x.size(0), heads, x.size(1), -1)  # wrong


@wrong("split_heads", unlisted="deals the columns round the heads instead of giving each a run")
def split_like_cards(x, heads):
    return torch.stack([x[..., h::heads] for h in range(heads)], 1)  # wrong


@right("merge_heads")
def merge_by_concatenating(x):
    return torch.cat(x.unbind(dim=1), dim=-1)


@right("merge_heads")
def merge_into_an_empty_tensor(per_head):
    b, h, t, d = per_head.shape
    out = per_head.new_zeros(b, t, h * d)
    for i in range(h):
        out[:, :, i * d : (i + 1) * d] = per_head[:, i]
    return out


@wrong("merge_heads", "merge-heads-no-transpose")
def merge_straight_to_shape(x):
    return x.contiguous().view(x.shape[0], x.shape[2], -1)  # wrong


@wrong("merge_heads", unlisted="view after transpose fails on a contiguous input")
def merge_by_view_2(x):
    return x.permute(0, 2, 1, 3).view(x.shape[0], x.shape[2], -1)  # wrong


@right("MultiHeadAttention")
class HeadsByEinsum2(nn.Module):
    def __init__(self, d_model, heads):
        super().__init__()
        self.h, self.d = heads, d_model // heads
        for name in ("out_proj", "v_proj", "k_proj", "q_proj"):
            setattr(self, name, nn.Linear(d_model, d_model))

    def forward(self, x, context, mask=None):
        q = self.q_proj(x).unflatten(-1, (self.h, self.d))
        k = self.k_proj(context).unflatten(-1, (self.h, self.d))
        v = self.v_proj(context).unflatten(-1, (self.h, self.d))
        scores = torch.einsum("bqhd,bkhd->bhqk", q, k) * self.d**-0.5
        weights = (scores if mask is None else scores + mask).softmax(3)
        return self.out_proj(torch.einsum("bhqk,bkhd->bqhd", weights, v).flatten(2)), weights

    def project(self, x, context):
        parts = self.q_proj(x), self.k_proj(context), self.v_proj(context)
        return [split_heads(part, self.h) for part in parts]


@right("MultiHeadAttention")
class HeadsOneAtATime2(HeadsByEinsum2):
    def forward(self, x, context, mask=None):
        if mask is not None:
            mask = mask.expand(len(x), self.h, x.shape[1], context.shape[1])
        results = []
        for h in range(self.h):
            own = slice(h * self.d, (h + 1) * self.d)
            q = F.linear(x, self.q_proj.weight[own], self.q_proj.bias[own])
            k = F.linear(context, self.k_proj.weight[own], self.k_proj.bias[own])
            v = F.linear(context, self.v_proj.weight[own], self.v_proj.bias[own])
            results.append(attention(q, k, v, None if mask is None else mask[:, h]))
        outputs, weights = zip(*results, strict=True)
        return self.out_proj(torch.cat(outputs, -1)), torch.stack(weights, 1)


@wrong("MultiHeadAttention", "scale-by-d-model")
class HeadsScaledByWholeWidth(HeadsByEinsum2):
    def forward(self, x, context, mask=None):
        q, k, v = self.project(x, context)
        energy = q @ k.mT / math.sqrt(x.shape[-1])  # wrong
        weights = (energy if mask is None else energy + mask).softmax(-1)
        return self.out_proj(merge_heads(weights @ v)), weights


@wrong("MultiHeadAttention", "softmax-axis-hardcoded")
class HeadsSoftmaxOnAxisTwo(HeadsByEinsum2):
    def forward(self, x, context, mask=None):
        q, k, v = self.project(x, context)
        energy = attention_scores(q, k) + (0 if mask is None else mask)
        weights = F.softmax(energy, dim=2)  # wrong
        return self.out_proj(merge_heads(weights @ v)), weights


@wrong("MultiHeadAttention", "split-heads-no-transpose")
class HeadsViewedStraight(HeadsByEinsum2):
    def forward(self, x, context, mask=None):
        shape = (len(x), self.h, -1, self.d)  # wrong
        q, k, v = self.q_proj(x), self.k_proj(context), self.v_proj(context)
        out, weights = attention(q.view(shape), k.view(shape), v.view(shape), mask)  # wrong
        return self.out_proj(out.transpose(1, 2).flatten(2)), weights


@wrong("MultiHeadAttention", "merge-heads-no-transpose")
class HeadsReshapedBack(HeadsByEinsum2):
    def forward(self, x, context, mask=None):
        out, weights = attention(*self.project(x, context), mask)
        return self.out_proj(out.reshape(x.shape)), weights  # wrong


@wrong("MultiHeadAttention", "split-heads-no-transpose", "merge-heads-no-transpose")
class HeadsNeverTransposed2(HeadsByEinsum2):
    def forward(self, x, context, mask=None):
        parts = self.q_proj(x), self.k_proj(context), self.v_proj(context)
        out, weights = attention(
            *(p.view(len(x), self.h, -1, self.d) for p in parts), mask
        )  # wrong
        return self.out_proj(out.reshape_as(x)), weights  # wrong


@wrong("MultiHeadAttention", "split-before-projection")
class HeadsShareSmallMaps(nn.Module):
    def __init__(self, d_model, heads):
        super().__init__()
        self.heads, d = heads, d_model // heads
        self.q_proj, self.k_proj, self.v_proj = (
            nn.Linear(d, d),
            nn.Linear(d, d),
            nn.Linear(d, d),
        )  # wrong
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(self, x, context, mask=None):
        x, context = split_heads(x, self.heads), split_heads(context, self.heads)  # wrong
        out, weights = attention(self.q_proj(x), self.k_proj(context), self.v_proj(context), mask)
        return self.out_proj(merge_heads(out)), weights


@wrong("MultiHeadAttention", "activation-on-projections")
class HeadsWithRelu(HeadsByEinsum2):
    def forward(self, x, context, mask=None):
        q, k, v = map(F.relu, self.project(x, context))  # wrong
        out, weights = attention(q, k, v, mask=mask)
        return self.out_proj(merge_heads(out)), weights


@wrong("MultiHeadAttention", "mask-tiled-in-wrong-order")
class HeadsFoldedIntoTheBatch2(HeadsByEinsum2):
    def forward(self, x, context, mask=None):
        parts = self.q_proj(x), self.k_proj(context), self.v_proj(context)
        q, k, v = (torch.cat(part.chunk(self.h, -1), 0) for part in parts)
        if mask is not None:
            mask = mask.expand(len(x), self.h, x.shape[1], context.shape[1]).flatten(0, 1)  # wrong
        out, weights = attention(q, k, v, mask)
        return self.out_proj(torch.cat(out.chunk(self.h), -1)), torch.stack(
            weights.chunk(self.h), 1
        )


@wrong("MultiHeadAttention", "layer-built-in-forward")
class HeadsWithFreshOutputMap(HeadsByEinsum2):
    def __init__(self, d_model, heads):
        super().__init__(d_model, heads)
        del self.out_proj  # wrong

    def forward(self, x, context, mask=None):
        out, weights = attention(*self.project(x, context), mask)
        out_proj = nn.Linear(x.shape[-1], x.shape[-1]).to(x)  # wrong
        return out_proj(merge_heads(out)), weights


@wrong("MultiHeadAttention", "cross-ignores-memory")
class HeadsOnlyReadThemselves(HeadsByEinsum2):
    def forward(self, x, context, mask=None):
        q, k, v = (
            split_heads(f(x), self.h) for f in (self.q_proj, self.k_proj, self.v_proj)
        )  # wrong
        out, weights = attention(q, k, v, mask)
        return self.out_proj(merge_heads(out)), weights


@wrong("MultiHeadAttention", unlisted="keeps the last mask, and reuses it when given None")
class HeadsRememberTheMask(HeadsByEinsum2):
    mask = None

    def forward(self, x, context, mask=None):
        if mask is not None:
            self.mask = mask  # wrong
        out, weights = attention(*self.project(x, context), self.mask)  # wrong
        return self.out_proj(merge_heads(out)), weights


@wrong("MultiHeadAttention", unlisted="drops attention weights in train mode")
class HeadsWithWeightDropout(HeadsByEinsum2):
    def forward(self, x, context, mask=None):
        q, k, v = self.project(x, context)
        _, weights = attention(q, k, v, mask)
        out = F.dropout(weights, 0.1, self.training) @ v  # wrong
        return self.out_proj(merge_heads(out)), weights
