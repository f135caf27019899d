"""Answers to lesson 04, attention: model-written and model-labelled."""

import math
import warnings

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.special import log_softmax as log_shares

from reference import attention_scores
from tests.bank.labels import right, wrong


def scores_of(q, k, mask):
    scores = torch.einsum("...qd,...kd->...qk", q, k) * q.shape[-1] ** -0.5
    return scores if mask is None else scores + mask


@right("softmax")
def softmax_by_logsumexp(scores, dim):
    wide = scores.to(torch.promote_types(scores.dtype, torch.float32))
    wide = wide - wide.max(dim, keepdim=True).values
    return torch.exp(wide - torch.logsumexp(wide, dim, keepdim=True)).to(scores.dtype)


@right("softmax")
def softmax_row_by_row(x, dim):
    moved = x.movedim(dim, -1)
    rows = []
    for row in moved.reshape(-1, moved.shape[-1]):
        powers = torch.exp(row - row.max().item())
        rows.append(powers / powers.sum())
    return torch.stack(rows).reshape(moved.shape).movedim(-1, dim)


@right("softmax")
def softmax_with_a_warning(x, dim):
    warnings.warn("check the axis", stacklevel=1)
    shifted = x.clone()
    shifted -= x.detach().max(dim=dim)[0].unsqueeze(dim)
    return F.normalize(shifted.exp(), p=1, dim=dim)


@wrong("softmax", "softmax-global-sum")
def softmax_over_everything(x, dim):
    powers = torch.exp(x - torch.max(x, dim, keepdim=True).values)
    total = torch.sum(powers)  # wrong
    return powers / total


@wrong("softmax", "softmax-no-keepdim")
def softmax_loses_the_axis(x, dim):
    powers = torch.exp(x - x.max(dim=dim)[0].unsqueeze(dim))
    return torch.div(powers, torch.sum(powers, dim=dim))  # wrong


@wrong("softmax", unlisted="shifts by the whole tensor's maximum, so low rows underflow")
def softmax_with_one_shift(x, dim):
    powers = (x - x.max()).exp()  # wrong
    return powers / powers.sum(dim).unsqueeze(dim)


@wrong("softmax", unlisted="uses the built-in log-softmax under another name")
def softmax_by_alias(x, dim):
    return log_shares(x, dim).exp()  # wrong


@wrong("softmax", unlisted="clamps the scores instead of shifting them")
def softmax_clamped(x, dim):
    powers = x.clamp(max=80).exp()  # wrong
    return powers / powers.sum(dim, keepdim=True)


@right("attention_scores")
def scores_with_both_sides_scaled(q, k):
    root = np.power(q.shape[-1], 0.25)
    return torch.einsum("...id,...jd->...ij", q / root, k / root)


@right("attention_scores")
def scores_key_by_key(query, key):
    columns = [(query * one.unsqueeze(-2)).sum(-1) for one in key.unbind(-2)]
    scores = torch.stack(columns, dim=-1)
    scores /= math.sqrt(query.size(-1))
    return scores


@wrong("attention_scores", "scale-missing")
def scores_unscaled(query, key):
    return torch.einsum("...id,...jd->...ij", query, key)  # wrong


@wrong("attention_scores", "scale-without-root")
def scores_as_means(query, key):
    return (query[..., :, None, :] * key[..., None, :, :]).mean(-1)  # wrong


@wrong("attention_scores", unlisted="scales by the number of keys")
def scores_scaled_by_length(query, key):
    flipped = key.mT
    return torch.matmul(query, flipped) / flipped.shape[-1] ** 0.5  # wrong


@wrong("attention_scores", unlisted="scales the caller's query in place")
def scores_scale_the_query(query, key):
    query /= key.shape[-1] ** 0.5  # wrong
    return query.matmul(key.mT)


REMEMBERED_SCORES = {}


@wrong("attention_scores", unlisted="remembers its first answer for each kind of input")
def scores_remembered(query, key):
    kind = (query.shape, key.shape, query.dtype, query.device)
    return REMEMBERED_SCORES.setdefault(kind, scores_of(query, key, None))  # wrong


@right("attention")
def attention_by_einsum(q, k, v, mask=None):
    weights = nn.Softmax(dim=-1)(scores_of(q, k, mask))
    return torch.einsum("...qk,...kd->...qd", weights, v), weights


@right("attention")
def attention_by_filling(query, key, value, mask=None):
    scores = attention_scores(query=query, key=key)
    if mask is not None:
        scores.masked_fill_(mask != 0, float("-inf"))
    weights = F.softmax(scores, -1)
    assert not weights.isnan().any()
    return (weights.unsqueeze(-1) * value.unsqueeze(-3)).sum(-2), weights


@right("attention")
def attention_transposed(query, key, value, mask=None):
    by_key = key @ query.mT / np.sqrt(key.size(-1))  # (..., key, query)
    if mask is not None:
        by_key = (by_key.mT + mask).mT
    shares = by_key.softmax(-2)
    return (value.mT @ shares).mT, shares.mT


@wrong("attention", "scale-missing")
def attention_unscaled(q, k, v, mask=None):
    weights = F.softmax(q @ k.mT + (0 if mask is None else mask), dim=-1)  # wrong
    return weights.matmul(v), weights


@wrong("attention", "scale-after-softmax")
def attention_scaled_late(q, k, v, mask=None):
    weights = (
        F.softmax(q @ k.mT + (0 if mask is None else mask), dim=-1) / q.size(-1) ** 0.5
    )  # wrong
    return weights.matmul(v), weights


@wrong("attention", "softmax-over-queries")
def attention_down_the_columns(q, k, v, mask=None):
    weights = scores_of(q, k, mask).mT.softmax(-1).mT  # wrong
    return weights.matmul(v), weights


@wrong("attention", "softmax-axis-hardcoded")
def attention_on_axis_two(q, k, v, mask=None):
    weights = nn.Softmax(dim=2)(scores_of(q, k, mask))  # wrong
    return weights.matmul(v), weights


@wrong("attention", "softmax-axis-omitted")
def attention_with_no_axis(q, k, v, mask=None):
    weights = nn.Softmax()(scores_of(q, k, mask))  # wrong
    return weights.matmul(v), weights


@wrong("attention", "weights-applied-to-queries")
def attention_mixes_queries(q, k, v, mask=None):
    weights = scores_of(q, k, mask).softmax(-1)
    return torch.einsum("...ij,...jd->...id", weights, q), weights  # wrong


@wrong("attention", "mask-result-discarded")
def attention_forgets_the_fill(q, k, v, mask=None):
    scores = scores_of(q, k, None)
    if mask is not None:
        scores.masked_fill(mask.isinf(), -torch.inf)  # wrong
    weights = scores.softmax(-1)
    return weights @ v, weights


@wrong("attention", "mask-fill-tiny")
def attention_fills_almost_zero(q, k, v, mask=None):
    scores = scores_of(q, k, None)
    if mask is not None:
        scores = torch.where(mask < 0, -1e-9, scores)  # wrong
    weights = scores.softmax(-1)
    return weights @ v, weights


@wrong("attention", "mask-after-softmax")
def attention_masks_the_weights(q, k, v, mask=None):
    weights = scores_of(q, k, None).softmax(-1)  # wrong
    if mask is not None:
        weights = weights * mask.exp()  # wrong
    return weights @ v, weights


@wrong("attention", "mask-polarity-inverted")
def attention_blocks_the_zeros(q, k, v, mask=None):
    scores = scores_of(q, k, None)
    if mask is not None:
        scores = scores.masked_fill(mask == 0, -torch.inf)  # wrong
    weights = scores.softmax(-1)
    return weights @ v, weights


@wrong("attention", "fp16-mask-constant-overflow")
def attention_fills_a_billion(q, k, v, mask=None):
    scores = scores_of(q, k, None)
    if mask is not None:
        scores.masked_fill_(mask.isinf(), -1e9)  # wrong
    weights = scores.softmax(-1)
    return weights @ v, weights


@wrong("attention", "scale-missing", "mask-after-softmax")
def attention_unscaled_and_masked_late(q, k, v, mask=None):
    weights = torch.softmax(q @ k.mT, -1)  # wrong
    if mask is not None:
        weights = weights.masked_fill(mask < 0, 0)  # wrong
    return weights @ v, weights


@wrong("attention", unlisted="scales by the width of the values")
def attention_scaled_by_values(q, k, v, mask=None):
    weights = (q @ k.mT / v.size(-1) ** 0.5 + (0 if mask is None else mask)).softmax(-1)  # wrong
    return weights @ v, weights


@wrong("attention", unlisted="uses the built-in attention for the output")
def attention_fused(q, k, v, mask=None):
    fused = F.scaled_dot_product_attention  # wrong
    scores = scores_of(q, k, mask)
    return fused(q, k, v, None if mask is None else mask.expand_as(scores)), scores.softmax(
        -1
    )  # wrong


@wrong("attention", unlisted="no gradient reaches the queries or keys")
def attention_with_detached_weights(q, k, v, mask=None):
    weights = scores_of(q, k, mask).softmax(-1).detach()  # wrong
    return weights @ v, weights


@right("softmax")
def softmax_by_logsumexp_2(scores, dim):
    return torch.exp(scores - torch.logsumexp(scores, dim=dim, keepdim=True))


@right("softmax")
def softmax_with_axis_moved_first(x, dim):
    front = x.movedim(dim, 0)
    top, _ = front.detach().max(0)
    powers = torch.exp(front - top)
    return (powers / powers.sum(0)).movedim(0, dim)


@wrong("softmax", "softmax-global-sum")
def softmax_over_everything_2(x, dim):
    top = torch.max(x, dim=dim, keepdim=True).values
    e = torch.exp(x - top)
    return e / torch.sum(e)  # wrong


@wrong("softmax", "softmax-no-keepdim")
def softmax_loses_the_axis_2(x, dim):
    e = torch.exp(x - x.max(dim).values)  # wrong
    total = e.sum(dim)  # wrong
    return e / total


@wrong("softmax", unlisted="shifts by the whole tensor's maximum, so a far lower row is NaN")
def softmax_with_one_shift_2(x, dim):
    e = torch.exp(x - x.max())  # wrong
    return e / e.sum(dim).unsqueeze(dim)


@wrong("softmax", unlisted="calls the banned built-in log-softmax, fetched under another name")
def softmax_through_the_built_in(x, dim):
    logs = torch.special.log_softmax  # wrong
    return logs(x, dim).exp()  # wrong


@right("attention_scores")
def scores_by_einsum(q, k):
    return torch.einsum("...qd,...kd->...qk", q * q.shape[-1] ** -0.5, k)


@right("attention_scores")
def scores_one_key_at_a_time(query, key):
    columns = [(query * one.unsqueeze(-2)).sum(-1) for one in key.unbind(-2)]
    return torch.stack(columns, dim=-1).div_(np.sqrt(key.shape[-1]))


@wrong("attention_scores", "scale-missing")
def scores_are_bare_dots(query, key):
    return torch.einsum("...id,...jd->...ij", query, key)  # wrong


@wrong("attention_scores", "scale-without-root")
def scores_are_mean_products(query, key):
    return (query[..., :, None, :] * key[..., None, :, :]).mean(-1)  # wrong


@wrong("attention_scores", unlisted="divides by the root of the number of keys")
def scores_scaled_by_key_count(query, key):
    key = key.mT
    return torch.matmul(query, key) / key.shape[-1] ** 0.5  # wrong


@right("attention")
def attention_by_einsum_2(q, k, v, mask=None):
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
def attention_unscaled_2(query, key, value, mask=None):
    dots = torch.matmul(query, key.mT)  # wrong
    weights = torch.softmax(dots if mask is None else dots + mask, -1)  # wrong
    return torch.matmul(weights, value), weights


@wrong("attention", "scale-after-softmax")
def attention_with_a_misplaced_bracket(query, key, value, mask=None):
    bias = 0 if mask is None else mask
    weights = torch.softmax(query @ key.mT + bias, dim=-1) / math.sqrt(query.size(-1))  # wrong
    return weights @ value, weights


@wrong("attention", "softmax-over-queries")
def attention_normalised_by_column(query, key, value, mask=None):
    scores = attention_scores(query, key) + (0 if mask is None else mask)
    query_axis = scores.dim() - 2  # wrong
    weights = scores.softmax(query_axis)  # wrong
    return weights.matmul(value), weights


@wrong("attention", "softmax-axis-hardcoded")
def attention_for_three_axes(query, key, value, mask=None):
    energy = attention_scores(query, key)
    if mask is not None:
        energy += mask
    alpha = nn.Softmax(dim=2)(energy)  # wrong
    return alpha @ value, alpha


@wrong("attention", "softmax-axis-omitted")
def attention_lets_torch_pick_the_axis(query, key, value, mask=None):
    energy = attention_scores(query, key)
    alpha = F.softmax(energy if mask is None else energy + mask)  # wrong
    return alpha @ value, alpha


@wrong("attention", "weights-applied-to-queries")
def attention_mixes_the_queries(q, k, v, mask=None):
    s = attention_scores(q, k)
    w = torch.softmax(s if mask is None else s + mask, dim=-1)
    return torch.einsum("...ij,...jd->...id", w, q), w  # wrong


@wrong("attention", "mask-result-discarded")
def attention_forgets_the_fill_2(query, key, value, mask=None):
    scores = attention_scores(query, key)
    if mask is not None:
        scores.masked_fill(torch.isinf(mask), float("-inf"))  # wrong
    weights = scores.softmax(-1)
    return weights @ value, weights


@wrong("attention", "mask-fill-tiny")
def attention_fills_with_almost_zero(query, key, value, mask=None):
    scores = attention_scores(query, key)
    if mask is not None:
        scores = scores.masked_fill(mask < 0, -1e-9)  # wrong
    weights = scores.softmax(-1)
    return weights @ value, weights


@wrong("attention", "mask-after-softmax")
def attention_zeroes_weights_afterwards(query, key, value, mask=None):
    weights = attention_scores(query, key).softmax(-1)  # wrong
    if mask is not None:
        weights = weights * (mask == 0)  # wrong
    return weights @ value, weights


@wrong("attention", "mask-polarity-inverted")
def attention_blocks_the_zeros_2(query, key, value, mask=None):
    scores = attention_scores(query, key)
    if mask is not None:
        scores = scores.masked_fill(mask == 0, float("-inf"))  # wrong
    p_attn = scores.softmax(dim=-1)
    return torch.matmul(p_attn, value), p_attn


@wrong("attention", "fp16-mask-constant-overflow")
def attention_fills_with_a_billion(query, key, value, mask=None):
    scores = attention_scores(query, key)
    if mask is not None:
        scores.masked_fill_(mask.isinf(), -1e9)  # wrong
    weights = F.softmax(scores, -1)
    return weights @ value, weights


@wrong("attention", "scale-missing", "mask-after-softmax")
def attention_unscaled_and_masked_late_2(query, key, value, mask=None):
    weights = (query @ key.mT).softmax(-1)  # wrong
    if mask is not None:
        weights = weights.masked_fill(mask.isinf(), 0.0)  # wrong
    return weights @ value, weights


@wrong("attention", unlisted="scales by the width of the values, not of the keys")
def attention_scaled_by_value_width(query, key, value, mask=None):
    d = value.shape[-1]  # wrong
    weights = (query @ key.mT / d**0.5 + (0 if mask is None else mask)).softmax(-1)
    return weights @ value, weights


@wrong("attention", unlisted="gets the output from the banned built-in attention")
def attention_output_from_the_built_in(query, key, value, mask=None):
    fused = F.scaled_dot_product_attention  # wrong
    scores = attention_scores(query, key) + (0 if mask is None else mask)
    bias = None if mask is None else mask.expand_as(scores)
    return fused(query, key, value, bias), scores.softmax(-1)  # wrong
