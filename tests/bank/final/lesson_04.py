"""Answers to lesson 04's exercises, all model-written and model-labelled."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from reference import attention_scores
from tests.bank.labels import right, wrong


@right("softmax")
def softmax_by_logsumexp(scores, dim):
    return torch.exp(scores - torch.logsumexp(scores, dim=dim, keepdim=True))


@right("softmax")
def softmax_with_axis_moved_first(x, dim):
    front = x.movedim(dim, 0)
    top, _ = front.detach().max(0)
    powers = torch.exp(front - top)
    return (powers / powers.sum(0)).movedim(0, dim)


@wrong("softmax", "softmax-global-sum")
def softmax_over_everything(x, dim):
    top = torch.max(x, dim=dim, keepdim=True).values
    e = torch.exp(x - top)
    return e / torch.sum(e)


@wrong("softmax", "softmax-no-keepdim")
def softmax_loses_the_axis(x, dim):
    e = torch.exp(x - x.max(dim).values)
    total = e.sum(dim)
    return e / total


@wrong("softmax", unlisted="shifts by the whole tensor's maximum, so a far lower row is NaN")
def softmax_with_one_shift(x, dim):
    e = torch.exp(x - x.max())
    return e / e.sum(dim).unsqueeze(dim)


@wrong("softmax", unlisted="calls the banned built-in log-softmax, fetched under another name")
def softmax_through_the_built_in(x, dim):
    logs = torch.special.log_softmax
    return logs(x, dim).exp()


@right("attention_scores")
def scores_by_einsum(q, k):
    return torch.einsum("...qd,...kd->...qk", q * q.shape[-1] ** -0.5, k)


@right("attention_scores")
def scores_one_key_at_a_time(query, key):
    columns = [(query * one.unsqueeze(-2)).sum(-1) for one in key.unbind(-2)]
    return torch.stack(columns, dim=-1).div_(np.sqrt(key.shape[-1]))


@wrong("attention_scores", "scale-missing")
def scores_are_bare_dots(query, key):
    return torch.einsum("...id,...jd->...ij", query, key)


@wrong("attention_scores", "scale-without-root")
def scores_are_mean_products(query, key):
    return (query[..., :, None, :] * key[..., None, :, :]).mean(-1)


@wrong("attention_scores", unlisted="divides by the root of the number of keys")
def scores_scaled_by_key_count(query, key):
    key = key.mT
    return torch.matmul(query, key) / key.shape[-1] ** 0.5


@right("attention")
def attention_by_einsum(q, k, v, mask=None):
    logits = torch.einsum("...id,...jd->...ij", q, k) / q.shape[-1] ** 0.5
    if mask is not None:
        logits = logits.masked_fill(mask != 0, float("-inf"))
    probs = F.softmax(logits, dim=-1)
    return torch.einsum("...ij,...jd->...id", probs, v), probs


@right("attention")
def attention_by_weighted_sum(query, key, value, mask=None):
    scores = attention_scores(query=query, key=key)
    scores += 0 if mask is None else mask
    weights = scores.log_softmax(-1).exp()
    output = sum(weights[..., j, None] * value[..., j, None, :] for j in range(key.shape[-2]))
    return output, weights


@wrong("attention", "scale-missing")
def attention_unscaled(query, key, value, mask=None):
    dots = torch.matmul(query, key.mT)
    weights = torch.softmax(dots if mask is None else dots + mask, -1)
    return torch.matmul(weights, value), weights


@wrong("attention", "scale-after-softmax")
def attention_with_a_misplaced_bracket(query, key, value, mask=None):
    bias = 0 if mask is None else mask
    weights = torch.softmax(query @ key.mT + bias, dim=-1) / math.sqrt(query.size(-1))
    return weights @ value, weights


@wrong("attention", "softmax-over-queries")
def attention_normalised_by_column(query, key, value, mask=None):
    scores = attention_scores(query, key) + (0 if mask is None else mask)
    query_axis = scores.dim() - 2
    weights = scores.softmax(query_axis)
    return weights.matmul(value), weights


@wrong("attention", "softmax-axis-hardcoded")
def attention_for_three_axes(query, key, value, mask=None):
    energy = attention_scores(query, key)
    if mask is not None:
        energy += mask
    alpha = nn.Softmax(dim=2)(energy)
    return alpha @ value, alpha


@wrong("attention", "softmax-axis-omitted")
def attention_lets_torch_pick_the_axis(query, key, value, mask=None):
    energy = attention_scores(query, key)
    alpha = F.softmax(energy if mask is None else energy + mask)
    return alpha @ value, alpha


@wrong("attention", "weights-applied-to-queries")
def attention_mixes_the_queries(q, k, v, mask=None):
    s = attention_scores(q, k)
    w = torch.softmax(s if mask is None else s + mask, dim=-1)
    return torch.einsum("...ij,...jd->...id", w, q), w


@wrong("attention", "mask-result-discarded")
def attention_forgets_the_fill(query, key, value, mask=None):
    scores = attention_scores(query, key)
    if mask is not None:
        scores.masked_fill(torch.isinf(mask), float("-inf"))
    weights = scores.softmax(-1)
    return weights @ value, weights


@wrong("attention", "mask-fill-tiny")
def attention_fills_with_almost_zero(query, key, value, mask=None):
    scores = attention_scores(query, key)
    if mask is not None:
        scores = scores.masked_fill(mask < 0, -1e-9)
    weights = scores.softmax(-1)
    return weights @ value, weights


@wrong("attention", "mask-after-softmax")
def attention_zeroes_weights_afterwards(query, key, value, mask=None):
    weights = attention_scores(query, key).softmax(-1)
    if mask is not None:
        weights = weights * (mask == 0)
    return weights @ value, weights


@wrong("attention", "mask-polarity-inverted")
def attention_blocks_the_zeros(query, key, value, mask=None):
    scores = attention_scores(query, key)
    if mask is not None:
        scores = scores.masked_fill(mask == 0, float("-inf"))
    p_attn = scores.softmax(dim=-1)
    return torch.matmul(p_attn, value), p_attn


@wrong("attention", "fp16-mask-constant-overflow")
def attention_fills_with_a_billion(query, key, value, mask=None):
    scores = attention_scores(query, key)
    if mask is not None:
        scores.masked_fill_(mask.isinf(), -1e9)
    weights = F.softmax(scores, -1)
    return weights @ value, weights


@wrong("attention", "scale-missing", "mask-after-softmax")
def attention_unscaled_and_masked_late(query, key, value, mask=None):
    weights = (query @ key.mT).softmax(-1)
    if mask is not None:
        weights = weights.masked_fill(mask.isinf(), 0.0)
    return weights @ value, weights


@wrong("attention", unlisted="scales by the width of the values, not of the keys")
def attention_scaled_by_value_width(query, key, value, mask=None):
    d = value.shape[-1]
    weights = (query @ key.mT / d**0.5 + (0 if mask is None else mask)).softmax(-1)
    return weights @ value, weights


@wrong("attention", unlisted="gets the output from the banned built-in attention")
def attention_output_from_the_built_in(query, key, value, mask=None):
    fused = F.scaled_dot_product_attention
    scores = attention_scores(query, key) + (0 if mask is None else mask)
    bias = None if mask is None else mask.expand_as(scores)
    return fused(query, key, value, bias), scores.softmax(-1)
