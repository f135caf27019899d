"""Answers to lesson 04: model-written and model-labelled."""

import math

import torch
import torch.nn.functional as F

from reference import attention_scores, softmax
from tests.bank.labels import right, wrong


@right("softmax")
def softmax_moved_axis(x, dim):
    rows = x.movedim(dim, -1)
    peak, _ = rows.detach().max(dim=-1)
    e = torch.exp(rows - peak[..., None])
    weights = e / e.sum(dim=-1)[..., None]
    return weights.movedim(-1, dim)


@right("softmax")
def softmax_logsumexp(x, dim):
    shifted = x - x.amax(dim, keepdim=True)
    return (shifted - shifted.logsumexp(dim, keepdim=True)).exp()


@wrong("softmax", unlisted="subtracts the whole tensor's largest score, so a low row gives NaN")
def softmax_like_numpy(x, dim):
    e_x = torch.exp(x - torch.max(x))  # wrong
    return e_x / e_x.sum(dim=dim, keepdim=True)


@wrong("softmax", unlisted="max with a dim gives a pair, and subtracting that crashes")
def softmax_steps(x, dim):
    largest = torch.max(x, dim=dim, keepdim=True)  # wrong
    stable = x - largest
    numerator = stable.exp()
    denominator = numerator.sum(dim=dim, keepdim=True)
    return numerator / denominator


@wrong("softmax", unlisted="sums over the last axis, whatever dim is")
def softmax_last_sum(x, dim):
    z = x - x.max(dim, keepdim=True).values
    exps = torch.exp(z)
    total = torch.sum(exps, -1, keepdim=True)  # wrong
    return exps / total


@wrong("softmax", unlisted="divides exp's result in place, which breaks the backward pass")
def softmax_in_place(x, dim):
    probs = (x - x.amax(dim=dim, keepdim=True)).exp()
    probs /= probs.sum(dim=dim, keepdim=True)  # wrong
    return probs


@right("attention_scores")
def attention_scores_prescaled(query, key):
    scale = query.shape[-1] ** -0.5
    return torch.einsum("... i d, ... j d -> ... i j", query * scale, key)


@right("attention_scores")
def attention_scores_by_query(query, key):
    temperature = math.sqrt(key.size(-1))
    rows = []
    for i in range(query.size(-2)):
        q = query[..., i, :].unsqueeze(-1)
        rows.append(torch.matmul(key, q).squeeze(-1) / temperature)
    return torch.stack(rows, dim=-2)


@wrong("attention_scores", unlisted="reads d_k after the transpose, so it is the number of keys")
def attention_scores_transposed_first(query, key):
    key = key.transpose(-2, -1)
    d_k = key.size(-1)  # wrong
    energy = torch.matmul(query, key)
    return energy / math.sqrt(d_k)


@wrong("attention_scores", unlisted="** binds before /, so it divides by half of d_k, not its root")
def attention_scores_power(query, key):
    d = query.shape[-1]
    return (query @ key.mT) / (d**1 / 2)  # wrong


@wrong("attention_scores", unlisted="scales the caller's query in place")
def attention_scores_like_fairseq(query, key):
    scaling = query.size(-1) ** -0.5
    query *= scaling  # wrong
    attn_weights = query @ key.transpose(-1, -2)
    return attn_weights


@wrong(
    "attention_scores",
    unlisted="two bugs: transposes fixed axes 1 and 2, and divides by d_k with no square root",
)
def attention_scores_three_axes(query, key):
    dim_k = key.shape[-1]
    k_t = key.transpose(1, 2)  # wrong
    raw = query.matmul(k_t)
    return raw / dim_k  # wrong


@right("attention")
def attention_filled(query, key, value, mask=None):
    d_k = query.size(-1)
    scores = torch.matmul(query, key.transpose(-2, -1)) / math.sqrt(d_k)
    if mask is not None:
        scores = scores.masked_fill(mask == float("-inf"), float("-inf"))
    p_attn = F.softmax(scores, dim=-1)
    return torch.matmul(p_attn, value), p_attn


@right("attention")
def attention_mixed(query, key, value, mask=None):
    logits = attention_scores(query, key)
    bias = 0 if mask is None else mask.to(logits.dtype)
    alpha = softmax(logits + bias, -1)
    context = (alpha.unsqueeze(-1) * value.unsqueeze(-3)).sum(dim=-2)
    return context, alpha


@wrong("attention", unlisted="reads the mask as 0 for blocked, so it blocks the allowed keys")
def attention_annotated(query, key, value, mask=None):
    scores = query @ key.transpose(-2, -1) / math.sqrt(query.size(-1))
    if mask is not None:
        scores = scores.masked_fill(mask == 0, -1e9)  # wrong
    attn = scores.softmax(dim=-1)
    return attn @ value, attn


@wrong("attention", unlisted="throws away the masked scores")
def attention_added(query, key, value, mask=None):
    scores = attention_scores(query, key)
    if mask is not None:
        scores.add(mask)  # wrong
    weights = softmax(scores, dim=-1)
    output = torch.einsum("...qk,...kv->...qv", weights, value)
    return output, weights


@wrong("attention", unlisted="softmax runs over axis 1, which is the keys only with no batch")
def attention_axis_one(query, key, value, mask=None):
    logits = attention_scores(query, key)
    logits = logits if mask is None else logits + mask
    probs = torch.softmax(logits, dim=1)  # wrong
    mixed = probs @ value
    return mixed, probs


@wrong("attention", unlisted="scales by the values' width instead of the keys'")
def attention_one_width(query, key, value, mask=None):
    head_dim = value.shape[-1]  # wrong
    att = (query @ key.transpose(-1, -2)) * (1.0 / math.sqrt(head_dim))
    if mask is not None:
        att = att + mask
    att = F.softmax(att, dim=-1)
    y = att @ value
    return y, att
