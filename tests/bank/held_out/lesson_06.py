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
    new_shape = x.size()[:-1] + (heads, x.size(-1) // heads)
    x = x.reshape(*new_shape)
    return x.permute(0, 2, 1, 3).contiguous()


@wrong("split_heads", unlisted="deals the columns to the heads in turn, like cards")
def split_like_cards(x, heads):
    B, T, C = x.shape
    x = x.reshape(B, T, C // heads, heads)  # wrong
    return x.permute(0, 3, 1, 2)  # wrong


@wrong("split_heads", unlisted="passes the number of heads to split, which takes a piece's width")
def split_by_size(x, heads):
    parts = torch.split(x, heads, dim=2)  # wrong
    parts = [part.unsqueeze(1) for part in parts]
    return torch.cat(parts, dim=1)


@wrong("split_heads", unlisted="each head's columns start at h, not at h times d_head")
def split_overlapping(x, heads):
    depth = x.size(2) // heads
    blocks = []
    for h in range(heads):
        lo = h  # wrong
        blocks.append(x[:, :, lo : lo + depth])
    return torch.stack(blocks, 1)


@wrong("split_heads", unlisted="reshapes straight to the final shape, with no transpose")
def split_straight(x, heads):
    batch_size, seq_len, d_model = x.size()
    d_k = d_model // heads
    out = x.contiguous().view(batch_size, heads, -1, d_k)  # wrong
    return out


@right("merge_heads")
def merge_by_cat(x):
    return torch.cat([x[:, h] for h in range(x.size(1))], dim=-1)


@right("merge_heads")
def merge_by_einsum(x):
    tokens_first = torch.einsum("bhtd->bthd", x)
    return tokens_first.flatten(start_dim=2)


@wrong("merge_heads", unlisted="calls view on a transposed tensor, which raises")
def merge_not_contiguous(x):
    batch, n_head, length, d_tensor = x.size()
    x = x.transpose(1, 2)  # wrong
    return x.view(batch, length, n_head * d_tensor)  # wrong


@wrong("merge_heads", unlisted="interleaves the heads' columns")
def merge_interleaved(x):
    b, h, t, d = x.shape
    y = x.permute(0, 2, 3, 1).contiguous()  # wrong
    return y.view(b, t, h * d)


@wrong("merge_heads", unlisted="reshapes the input instead of the transposed tensor")
def merge_stale_variable(x):
    swapped = x.transpose(1, 2)
    n, time = swapped.shape[:2]
    merged = x.reshape(n, time, -1)  # wrong
    return merged


@wrong("merge_heads", unlisted="a bare squeeze also drops a batch or a time of one")
def merge_squeezed(x):
    single_heads = x.split(1, dim=1)
    side_by_side = torch.cat(single_heads, dim=3)
    return side_by_side.squeeze()  # wrong


@right("MultiHeadAttention")
class HeadsOneAtATime(nn.Module):
    def __init__(self, d_model, heads):
        super().__init__()
        if d_model % heads:
            raise ValueError(f"{heads} heads cannot share a d_model of {d_model} evenly")
        self.n_heads, self.head_dim = heads, d_model // heads
        for name in ("q_proj", "k_proj", "v_proj", "out_proj"):
            setattr(self, name, nn.Linear(d_model, d_model))

    def forward(self, x, context, mask=None):
        q, k, v = self.q_proj(x), self.k_proj(context), self.v_proj(context)
        if mask is not None:
            mask = mask.expand(x.size(0), self.n_heads, x.size(1), context.size(1))
        outputs, tables = [], []
        for h in range(self.n_heads):
            cols = slice(h * self.head_dim, (h + 1) * self.head_dim)
            head_mask = None if mask is None else mask[:, h]
            out, table = attention(q[..., cols], k[..., cols], v[..., cols], head_mask)
            outputs.append(out)
            tables.append(table)
        return self.out_proj(torch.cat(outputs, dim=-1)), torch.stack(tables, dim=1)


@right("MultiHeadAttention")
class HeadsWithShapeMethod(nn.Module):
    def __init__(self, d_model, heads):
        super().__init__()
        if d_model % heads:
            raise ValueError(f"{heads} heads cannot share a d_model of {d_model} evenly")
        self.num_heads = heads
        self.k_proj = nn.Linear(d_model, d_model, bias=True)
        self.v_proj = nn.Linear(d_model, d_model, bias=True)
        self.q_proj = nn.Linear(d_model, d_model, bias=True)
        self.out_proj = nn.Linear(d_model, d_model, bias=True)

    def _shape(self, states):
        return states.unflatten(-1, (self.num_heads, -1)).transpose(1, 2)

    def forward(self, x, context, mask=None):
        key_states = self._shape(self.k_proj(context))
        value_states = self._shape(self.v_proj(context))
        query_states = self._shape(self.q_proj(x))
        attn_output, attn_weights = attention(query_states, key_states, value_states, mask=mask)
        attn_output = attn_output.transpose(1, 2).flatten(2)
        return self.out_proj(attn_output), attn_weights


@wrong("MultiHeadAttention", unlisted="shapes the keys and values with the length of the queries")
class HeadsWithOneLength(nn.Module):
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
        shape = (B, T, self.n_head, C // self.n_head)  # wrong
        q = self.q_proj(x).view(shape).transpose(1, 2)
        k = self.k_proj(context).view(shape).transpose(1, 2)  # wrong
        v = self.v_proj(context).view(shape).transpose(1, 2)  # wrong
        y, att = attention(q, k, v, mask)
        y = y.transpose(1, 2).contiguous().view(B, T, C)
        return self.out_proj(y), att


@wrong("MultiHeadAttention", unlisted="the values are made by the keys' projection")
class HeadsWithCopiedLine(nn.Module):
    def __init__(self, d_model, heads):
        super().__init__()
        if d_model % heads:
            raise ValueError(f"{heads} heads cannot share a d_model of {d_model} evenly")
        self.h = heads
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            nn.Linear(d_model, d_model) for _ in range(4)
        )

    def forward(self, x, context, mask=None):
        Q = self.q_proj(x)
        K = self.k_proj(context)
        V = self.k_proj(context)  # wrong
        Q, K, V = [split_heads(t, self.h) for t in (Q, K, V)]
        Z, A = attention(Q, K, V, mask)
        return self.out_proj(merge_heads(Z)), A


@wrong("MultiHeadAttention", unlisted="adds a head axis to a mask that already has one")
class HeadsWithUnsqueezedMask(nn.Module):
    def __init__(self, d_model, heads):
        super().__init__()
        if d_model % heads:
            raise ValueError(f"{heads} heads cannot share a d_model of {d_model} evenly")
        self.h, self.d_k = heads, d_model // heads
        self.q_proj = nn.Linear(d_model, d_model)
        self.k_proj = nn.Linear(d_model, d_model)
        self.v_proj = nn.Linear(d_model, d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(self, x, context, mask=None):
        if mask is not None:
            mask = mask.unsqueeze(1)  # wrong
        nbatches = x.size(0)
        query, key, value = [
            lin(t).view(nbatches, -1, self.h, self.d_k).transpose(1, 2)
            for lin, t in zip((self.q_proj, self.k_proj, self.v_proj), (x, context, context))
        ]
        x, attn = attention(query, key, value, mask=mask)
        x = x.transpose(1, 2).contiguous().view(nbatches, -1, self.h * self.d_k)
        return self.out_proj(x), attn


@wrong("MultiHeadAttention", unlisted="scales by the root of d_model, and never applies out_proj")
class HeadsByEinsum(nn.Module):
    def __init__(self, d_model, heads):
        super().__init__()
        if d_model % heads:
            raise ValueError(f"{heads} heads cannot share a d_model of {d_model} evenly")
        self.embed_size, self.heads = d_model, heads
        self.q_proj = nn.Linear(d_model, d_model)
        self.k_proj = nn.Linear(d_model, d_model)
        self.v_proj = nn.Linear(d_model, d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(self, x, context, mask=None):
        N, query_len, key_len = x.shape[0], x.shape[1], context.shape[1]
        queries = self.q_proj(x).reshape(N, query_len, self.heads, -1)
        keys = self.k_proj(context).reshape(N, key_len, self.heads, -1)
        values = self.v_proj(context).reshape(N, key_len, self.heads, -1)
        energy = torch.einsum("nqhd,nkhd->nhqk", queries, keys)
        energy = energy / math.sqrt(self.embed_size)  # wrong
        if mask is not None:
            energy = energy + mask
        weights = torch.softmax(energy, dim=3)
        out = torch.einsum("nhqk,nkhd->nqhd", weights, values).reshape(N, query_len, -1)
        return out, weights  # wrong
