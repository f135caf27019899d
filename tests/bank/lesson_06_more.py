"""Answers to lesson 06: model-written and model-labelled."""

import math

import torch
from torch import nn

from reference import attention, merge_heads, split_heads
from tests.bank.labels import right, wrong


@right("split_heads")
def split_by_chunks(x, heads):
    return torch.stack(x.chunk(heads, dim=-1), dim=1)


@right("split_heads")
def transpose_for_scores(x, heads):
    head_size = x.size(-1) // heads
    new_shape = x.size()[:-1] + (heads, head_size)
    x = x.reshape(*new_shape)
    return x.permute(0, 2, 1, 3)


@wrong("split_heads", unlisted="reshapes straight to the final shape, with no transpose")
def split_straight_to_shape(x, heads):
    bs, seq_len, dim = x.size()
    d_k = dim // heads
    out = x.reshape(bs, heads, seq_len, d_k)  # wrong
    return out


@wrong("split_heads", unlisted="gives a head every heads-th column, not a block of neighbours")
def split_with_a_stride(x, heads):
    parts = []
    for h in range(heads):
        columns = x[:, :, h::heads]  # wrong
        parts.append(columns)
    return torch.stack(parts, dim=1)


@wrong("split_heads", unlisted="throws away the result of the transpose")
def split_transpose_dropped(x, heads):
    B, T, C = x.shape
    y = x.reshape(B, T, heads, C // heads)
    y.transpose(1, 2)  # wrong
    return y


@wrong("split_heads", unlisted="fills a float32 CPU buffer, losing the input's device and dtype")
def split_into_buffer(x, heads):
    batch, time, d_model = x.shape
    d_head = d_model // heads
    result = torch.zeros(batch, heads, time, d_head)  # wrong
    for h in range(heads):
        start = h * d_head
        result[:, h] = x[:, :, start : start + d_head]
    return result


@right("merge_heads")
def merge_by_unbinding(x):
    return torch.cat(x.unbind(dim=1), dim=-1)


@right("merge_heads")
def combine_heads(x):
    n, h, t, d = x.shape
    tokens_first = torch.einsum("nhtd->nthd", x).contiguous()
    return tokens_first.view(n, t, h * d)


@wrong("merge_heads", unlisted="calls view on a transposed tensor, which is not contiguous")
def merge_view_after_transpose(x):
    batch_size, num_heads, length, d_k = x.size()
    x = x.transpose(1, 2)  # wrong
    return x.view(batch_size, length, num_heads * d_k)  # wrong


@wrong("merge_heads", unlisted="puts the head axis last, so the heads' columns interleave")
def merge_heads_last(x):
    moved = x.permute(0, 2, 3, 1)  # wrong
    return moved.flatten(start_dim=2)


@wrong("merge_heads", unlisted="a bare squeeze also removes a batch or time axis of size one")
def merge_and_squeeze(x):
    single_heads = torch.split(x, 1, dim=1)
    side_by_side = torch.cat(single_heads, dim=3)
    return side_by_side.squeeze()  # wrong


@wrong("merge_heads", unlisted="unpacks time and heads in the wrong order")
def merge_sizes_swapped(x):
    b, t, h, d = x.shape  # wrong
    swapped = x.transpose(1, 2)
    return swapped.reshape(b, t, h * d)


@right("MultiHeadAttention")
class HeadByHeadAttention(nn.Module):
    def __init__(self, d_model, heads):
        super().__init__()
        if d_model % heads:
            raise ValueError(f"{heads} heads cannot share a d_model of {d_model} evenly")
        self.n_heads = heads
        self.size = d_model // heads
        self.q_proj = nn.Linear(d_model, d_model)
        self.k_proj = nn.Linear(d_model, d_model)
        self.v_proj = nn.Linear(d_model, d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(self, x, context, mask=None):
        q, k, v = self.q_proj(x), self.k_proj(context), self.v_proj(context)
        if mask is not None:
            mask = mask.expand(x.size(0), self.n_heads, x.size(1), context.size(1))
        outputs, tables = [], []
        for h in range(self.n_heads):
            own = slice(h * self.size, (h + 1) * self.size)
            head_mask = None if mask is None else mask[:, h]
            out, table = attention(q[..., own], k[..., own], v[..., own], head_mask)
            outputs.append(out)
            tables.append(table)
        return self.out_proj(torch.cat(outputs, dim=-1)), torch.stack(tables, dim=1)


@right("MultiHeadAttention")
class AnnotatedAttention(nn.Module):
    def __init__(self, d_model, heads):
        super().__init__()
        if d_model % heads:
            raise ValueError(f"{heads} heads cannot share a d_model of {d_model} evenly")
        self.h, self.d_k = heads, d_model // heads
        for name in ("out_proj", "q_proj", "k_proj", "v_proj"):
            layer = nn.Linear(d_model, d_model)
            nn.init.xavier_uniform_(layer.weight)
            setattr(self, name, layer)

    def forward(self, x, context, mask=None):
        nbatches = x.size(0)
        query, key, value = [
            lin(t).view(nbatches, -1, self.h, self.d_k).transpose(1, 2)
            for lin, t in zip((self.q_proj, self.k_proj, self.v_proj), (x, context, context))
        ]
        x, p_attn = attention(query, key, value, mask=mask)
        x = x.transpose(1, 2).contiguous().view(nbatches, -1, self.h * self.d_k)
        return self.out_proj(x), p_attn


@wrong("MultiHeadAttention", unlisted="reshapes keys and values with the queries' length")
class OneLengthAttention(nn.Module):
    def __init__(self, d_model, heads):
        super().__init__()
        if d_model % heads:
            raise ValueError(f"{heads} heads cannot share a d_model of {d_model} evenly")
        self.n_head = heads
        self.q_proj = nn.Linear(d_model, d_model)
        self.k_proj = nn.Linear(d_model, d_model)
        self.v_proj = nn.Linear(d_model, d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(self, x, context, mask=None):
        B, T, C = x.size()
        hs = C // self.n_head
        q = self.q_proj(x).view(B, T, self.n_head, hs).transpose(1, 2)
        k = self.k_proj(context).view(B, T, self.n_head, hs).transpose(1, 2)  # wrong
        v = self.v_proj(context).view(B, T, self.n_head, hs).transpose(1, 2)  # wrong
        y, att = attention(q, k, v, mask)
        y = y.transpose(1, 2).contiguous().view(B, T, C)
        return self.out_proj(y), att


@wrong("MultiHeadAttention", unlisted="makes the values with k_proj")
class CopiedLineAttention(nn.Module):
    def __init__(self, d_model, heads):
        super().__init__()
        if d_model % heads:
            raise ValueError(f"{heads} heads cannot share a d_model of {d_model} evenly")
        self.heads = heads
        self.q_proj = nn.Linear(d_model, d_model)
        self.k_proj = nn.Linear(d_model, d_model)
        self.v_proj = nn.Linear(d_model, d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(self, x, context, mask=None):
        queries = self.q_proj(x)
        keys = self.k_proj(context)
        values = self.k_proj(context)  # wrong
        queries = split_heads(queries, self.heads)
        keys = split_heads(keys, self.heads)
        values = split_heads(values, self.heads)
        mixed, weights = attention(queries, keys, values, mask)
        merged = merge_heads(mixed)
        output = self.out_proj(merged)
        return output, weights


@wrong("MultiHeadAttention", unlisted="adds a head axis to a mask that already broadcasts")
class UnsqueezedMaskAttention(nn.Module):
    def __init__(self, d_model, heads):
        super().__init__()
        if d_model % heads:
            raise ValueError(f"{heads} heads cannot share a d_model of {d_model} evenly")
        self.num_heads = heads
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            nn.Linear(d_model, d_model) for _ in range(4)
        )

    def _shape(self, t):
        return t.unflatten(-1, (self.num_heads, -1)).transpose(1, 2)

    def forward(self, x, context, mask=None):
        if mask is not None:
            mask = mask.unsqueeze(1)  # wrong
        q = self._shape(self.q_proj(x))
        k = self._shape(self.k_proj(context))
        v = self._shape(self.v_proj(context))
        out, attn = attention(q, k, v, mask)
        out = out.transpose(1, 2).reshape(x.shape)
        return self.out_proj(out), attn


@wrong("MultiHeadAttention", unlisted="scales the queries a second time, and never uses out_proj")
class PrescaledAttention(nn.Module):
    def __init__(self, d_model, heads):
        super().__init__()
        if d_model % heads:
            raise ValueError(f"{heads} heads cannot share a d_model of {d_model} evenly")
        self.heads = heads
        self.d_head = d_model // heads
        self.q_proj = nn.Linear(d_model, d_model)
        self.k_proj = nn.Linear(d_model, d_model)
        self.v_proj = nn.Linear(d_model, d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(self, x, context, mask=None):
        Q = split_heads(self.q_proj(x), self.heads)
        K = split_heads(self.k_proj(context), self.heads)
        V = split_heads(self.v_proj(context), self.heads)
        Q = Q / math.sqrt(self.d_head)  # wrong
        Z, A = attention(Q, K, V, mask)
        return merge_heads(Z), A  # wrong
