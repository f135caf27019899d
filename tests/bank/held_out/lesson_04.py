"""Answers to lesson 04: model-written and model-labelled."""

import math

import torch
import torch.nn.functional as F

from reference import attention_scores, softmax
from tests.bank.labels import right, wrong


@right("softmax")
def softmax_on_last_axis(x, dim):
    z = x.movedim(dim, -1)
    peak, _ = z.max(dim=-1, keepdim=True)
    numerator = (z - peak.detach()).exp()
    probs = numerator / numerator.sum(-1).unsqueeze(-1)
    return probs.movedim(-1, dim)


@right("softmax")
def softmax_by_logsumexp(x, dim):
    shifted = x - torch.amax(x, dim, keepdim=True)
    return torch.exp(shifted - torch.logsumexp(shifted, dim, keepdim=True))


@wrong("softmax", unlisted="subtracts the whole tensor's largest score, so low rows give NaN")
def softmax_one_max(x, dim):
    c = torch.max(x)  # wrong
    e_x = torch.exp(x - c)
    return e_x / e_x.sum(dim=dim, keepdim=True)


@wrong("softmax", unlisted="max with a dim returns values and indices, so the subtraction raises")
def softmax_max_pair(x, dim):
    biggest = x.max(dim=dim, keepdim=True)  # wrong
    stable = x - biggest  # wrong
    exps = stable.exp()
    total = exps.sum(dim=dim, keepdim=True)
    return exps / total


@wrong("softmax", unlisted="the denominator sums the exp of the unshifted scores")
def softmax_half_shifted(x, dim):
    x_shifted = x - x.amax(dim=dim, keepdim=True)
    top = torch.exp(x_shifted)
    bottom = torch.exp(x).sum(dim=dim, keepdim=True)  # wrong
    return top / bottom


@wrong("softmax", unlisted="shifts the caller's tensor in place, and always sums the last axis")
def softmax_in_place_last_axis(x, dim):
    x -= x.detach().max(dim, keepdim=True)[0]  # wrong
    e = x.exp()
    return e / e.sum(-1, keepdim=True)  # wrong


@right("attention_scores")
def scores_scaled_first(query, key):
    scale = query.shape[-1] ** -0.5
    return torch.einsum("...id,...jd->...ij", query * scale, key)


@right("attention_scores")
def scores_key_by_key(query, key):
    root = math.sqrt(key.size(-1))
    columns = []
    for one_key in key.unbind(dim=-2):
        dots = (query * one_key.unsqueeze(-2)).sum(dim=-1)
        columns.append(dots / root)
    return torch.stack(columns, dim=-1)


@wrong("attention_scores", unlisted="reads d_k after the transpose, so it is the number of keys")
def scores_width_after_transpose(query, key):
    key = key.transpose(-2, -1)
    d_k = key.size(-1)  # wrong
    return torch.matmul(query, key) / math.sqrt(d_k)


@wrong("attention_scores", unlisted="d ** 1 / 2 is half of the width, not its square root")
def scores_half_width(query, key):
    d = query.shape[-1]
    temperature = d**1 / 2  # wrong
    energy = query @ key.mT
    return energy / temperature


@wrong("attention_scores", unlisted="swaps axes 1 and 2, which needs exactly one batch axis")
def scores_three_axes(query, key):
    k_t = key.transpose(1, 2)  # wrong
    raw = query.matmul(k_t)
    return raw / (query.size(-1) ** 0.5)


@wrong("attention_scores", unlisted="the result of the division is thrown away")
def scores_division_discarded(query, key):
    logits = torch.einsum("...qd,...kd->...qk", query, key)
    logits.div(math.sqrt(key.shape[-1]))  # wrong
    return logits


@right("attention")
def attention_by_masked_fill(query, key, value, mask=None):
    d_k = query.size(-1)
    scores = torch.matmul(query, key.transpose(-2, -1)) / math.sqrt(d_k)
    if mask is not None:
        scores = scores.masked_fill(torch.isneginf(mask), float("-inf"))
    p_attn = F.softmax(scores, dim=-1)
    return torch.matmul(p_attn, value), p_attn


@right("attention")
def attention_from_pieces(query, key, value, mask=None):
    logits = attention_scores(query, key)
    bias = 0 if mask is None else mask.to(logits.dtype)
    alpha = softmax(logits + bias, -1)
    mixed = torch.einsum("...qk,...kv->...qv", alpha, value)
    return mixed, alpha


@wrong("attention", unlisted="treats 0 as blocked, as repositories with masks of 0 and 1 do")
def attention_zero_is_blocked(query, key, value, mask=None):
    attn = query @ key.transpose(-2, -1) / math.sqrt(query.size(-1))
    if mask is not None:
        attn = attn.masked_fill(mask == 0, float("-inf"))  # wrong
    attn = attn.softmax(dim=-1)
    output = attn @ value
    return output, attn


@wrong("attention", unlisted="scales scores that attention_scores has already scaled")
def attention_scaled_twice(query, key, value, mask=None):
    s = attention_scores(query, key)
    s = s / key.shape[-1] ** 0.5  # wrong
    if mask is not None:
        s = s + mask
    w = softmax(s, dim=-1)
    return w @ value, w


@wrong("attention", unlisted="asks for the truth of the mask, and normalises over the queries")
def attention_if_mask(query, key, value, mask=None):
    scores = attention_scores(query, key)
    if mask:  # wrong
        scores = scores + mask
    weights = torch.softmax(scores, -2)  # wrong
    context = weights.matmul(value)
    return context, weights


@wrong("attention", unlisted="zeroes blocked weights after softmax, so rows sum to less than one")
def attention_masked_late(query, key, value, mask=None):
    similarity = torch.einsum("...id,...jd->...ij", query, key) * key.size(-1) ** -0.5
    probs = F.softmax(similarity, dim=-1)  # wrong
    if mask is not None:
        probs = probs.masked_fill(mask.isinf(), 0.0)  # wrong
    return probs @ value, probs
