"""Answers to lesson 05, masks: model-written and model-labelled."""

import functools
import math

import numpy as np
import torch
from torch.nn import functional as F

from reference import causal_mask, padding_mask
from tests.bank.labels import right, wrong

NEVER = float("-inf")


def additive(blocked, dtype):
    return torch.where(blocked, NEVER, 0.0).to(dtype)


def steps_ahead(length, past=0, device=None):
    """How far each key stands after each query."""
    keys = torch.arange(past + length, device=device)
    return keys - keys[past:, None]


@right("causal_mask")
def causal_by_loop(length, past=0, device=None, dtype=torch.float32):
    mask = torch.zeros(length, past + length, device=device, dtype=dtype)
    for query in range(length):
        mask[query, past + query + 1 :] = NEVER
    return mask


@right("causal_mask")
def causal_by_logarithm(n, past=0, device=None, dtype=torch.float32):
    allowed = torch.from_numpy(np.tri(n, n + past, k=past))
    return allowed.log().to(device=device, dtype=dtype)


@right("causal_mask")
def causal_by_joining(length, past=0, device=None, dtype=torch.float32):
    square = additive(steps_ahead(length, device=device) > 0, dtype)
    return torch.cat((square.new_zeros(length, past), square), 1)


@wrong("causal_mask", "mask-result-discarded")
def causal_forgets_the_fill(length, past=0, device=None, dtype=torch.float32):
    mask = torch.zeros(length, length + past, device=device, dtype=dtype)
    mask.masked_fill(steps_ahead(length, past, device) > 0, NEVER)  # wrong
    return mask


@wrong("causal_mask", "mask-zero-times-inf")
def causal_by_multiplying(length, past=0, device=None, dtype=torch.float32):
    allowed = torch.ones(length, length + past, device=device, dtype=dtype).tril(past)
    return (1 - allowed) * NEVER  # wrong


@wrong("causal_mask", "mask-01-added")
def causal_of_ones(length, past=0, device=None, dtype=torch.float32):
    return (steps_ahead(length, past, device) <= 0).to(dtype)  # wrong


@wrong("causal_mask", "mask-polarity-inverted")
def causal_inside_out(length, past=0, device=None, dtype=torch.float32):
    return additive(
        torch.ones(length, past + length, device=device).tril(past).bool(), dtype
    )  # wrong


@wrong("causal_mask", "causal-blocks-diagonal")
def causal_hides_itself(length, past=0, device=None, dtype=torch.float32):
    mask = torch.full((length, past + length), NEVER, device=device, dtype=dtype)
    for query in range(length):
        mask[query, : past + query] = 0  # wrong
    return mask


@wrong("causal_mask", "causal-leaks-one-step")
def causal_sees_the_next(length, past=0, device=None, dtype=torch.float32):
    return (
        torch.ones(length, past + length, device=device, dtype=dtype).tril(past + 1).log()
    )  # wrong


@wrong("causal_mask", "causal-transposed")
def causal_blocks_the_past(length, past=0, device=None, dtype=torch.float32):
    places = torch.arange(past + length, device=device)
    return additive(places[:, None] > places[None, :], dtype)[past:]  # wrong


@wrong("causal_mask", "cache-causal-top-left")
def causal_from_the_corner(length, past=0, device=None, dtype=torch.float32):
    whole = additive(steps_ahead(past + length, device=device) > 0, dtype)
    return whole[:length]  # wrong


@wrong("causal_mask", "cache-mask-sized-by-new-tokens")
def causal_always_square(length, past=0, device=None, dtype=torch.float32):
    return torch.ones(length, length, device=device, dtype=dtype).tril().log()  # wrong


@wrong("causal_mask", "cpu-tensor-in-forward")
def causal_left_on_the_cpu(length, past=0, device=None, dtype=torch.float32):
    rows = [[0 if j <= past + i else NEVER for j in range(past + length)] for i in range(length)]
    return torch.tensor(rows, dtype=dtype)  # wrong


@wrong("causal_mask", "fp16-mask-constant-overflow")
def causal_with_a_billion(length, past=0, device=None, dtype=torch.float32):
    mask = torch.zeros(length, length + past, device=device, dtype=dtype)
    return mask.masked_fill_(steps_ahead(length, past, device) > 0, -1e9)  # wrong


@wrong("causal_mask", unlisted="ignores dtype")
def causal_always_float32(length, past=0, device=None, dtype=torch.float32):
    return torch.where(steps_ahead(length, past, device) > 0, NEVER, 0.0)  # wrong


@functools.cache
def first_answer(length, device, dtype):
    return []


@wrong("causal_mask", unlisted="remembers one mask for each length, whatever the past")
def causal_remembered(length, past=0, device=None, dtype=torch.float32):
    kept = first_answer(length, device, dtype)  # wrong
    if not kept:
        kept.append(additive(steps_ahead(length, past, device) > 0, dtype))
    return kept[0]


@right("padding_mask")
def padding_by_logarithm(tokens, pad, dtype=torch.float32):
    return tokens.ne(pad).to(dtype).log().unsqueeze(1).unsqueeze(1)


@right("padding_mask")
def padding_by_loop(ids, pad_id, dtype=torch.float32):
    batch, keys = ids.shape
    mask = torch.zeros(batch, 1, 1, keys, dtype=dtype, device=ids.device)
    for row in range(batch):
        for key in range(keys):
            if ids[row, key].item() == pad_id:
                mask[row, 0, 0, key] = -np.inf
    return mask


@wrong("padding_mask", "mask-zero-times-inf")
def padding_by_multiplying(ids, pad_id, dtype=torch.float32):
    return NEVER * ids.eq(pad_id).to(dtype).reshape(len(ids), 1, 1, -1)  # wrong


@wrong("padding_mask", "mask-polarity-inverted")
def padding_blocks_the_words(ids, pad_id, dtype=torch.float32):
    return ids.eq(pad_id).to(dtype).log().reshape(len(ids), 1, 1, -1)  # wrong


@wrong("padding_mask", "pad-mask-on-query-axis")
def padding_blocks_queries(ids, pad_id, dtype=torch.float32):
    return additive(ids == pad_id, dtype).unsqueeze(1).unsqueeze(3)  # wrong


@wrong("padding_mask", "pad-rows-and-columns-nan")
def padding_blocks_both_ways(ids, pad_id, dtype=torch.float32):
    real = (ids != pad_id).to(dtype)
    return torch.einsum("bq,bk->bqk", real, real).log().unsqueeze(1)  # wrong


@wrong("padding_mask", "pad-id-from-wrong-vocab")
def padding_is_always_zero(ids, pad_id, dtype=torch.float32):
    return additive(~ids.bool(), dtype).reshape(len(ids), 1, 1, -1)  # wrong


@wrong("padding_mask", "mask-missing-head-axis")
def padding_with_three_axes(ids, pad_id, dtype=torch.float32):
    return additive(torch.eq(ids, pad_id).unsqueeze(-2), dtype)  # wrong


@wrong("padding_mask", "mask-missing-head-axis", "pad-id-from-wrong-vocab")
def padding_with_two_slips(ids, pad_id, dtype=torch.float32):
    return additive(ids[:, None] == 0, dtype)  # wrong


@wrong("padding_mask", unlisted="assumes that all padding is at the end")
def padding_from_lengths(ids, pad_id, dtype=torch.float32):
    lengths = (ids != pad_id).sum(1, keepdim=True)  # wrong
    return additive(torch.arange(ids.size(1), device=ids.device) >= lengths, dtype)[
        :, None, None
    ]  # wrong


@right("decoder_mask")
def decoder_mask_by_minimum(ids, pad_id, dtype=torch.float32):
    future = causal_mask(length=ids.shape[-1], dtype=dtype, device=ids.device)
    return torch.minimum(padding_mask(ids, pad_id=pad_id, dtype=dtype), future)


@right("decoder_mask")
def decoder_mask_by_tril(tokens, pad, dtype=torch.float32):
    assert (tokens[:, 0] != pad).all(), "column 0 holds the start"
    real = (tokens != pad)[:, None, None, :].repeat(1, 1, tokens.size(1), 1)
    return additive(~real.tril(), dtype)


@wrong("decoder_mask", "pad-mask-on-query-axis")
def decoder_mask_blocks_queries(ids, pad_id, dtype=torch.float32):
    future = steps_ahead(ids.size(1), device=ids.device) > 0
    return additive(future | (ids == pad_id)[:, None, :, None], dtype)  # wrong


@wrong("decoder_mask", "pad-rows-and-columns-nan")
def decoder_mask_blocks_both_ways(ids, pad_id, dtype=torch.float32):
    real = ids != pad_id
    return additive(~(real[:, :, None] & real[:, None, :]).tril(), dtype)[:, None]  # wrong


@wrong("decoder_mask", "masks-combined-with-or")
def decoder_mask_allows_either(ids, pad_id, dtype=torch.float32):
    earlier = steps_ahead(ids.size(1), device=ids.device) <= 0
    return additive(~(earlier | (ids != pad_id)[:, None, None]), dtype)  # wrong


@wrong("decoder_mask", "mask-missing-head-axis")
def decoder_mask_with_three_axes(ids, pad_id, dtype=torch.float32):
    future = causal_mask(ids.size(1), 0, ids.device, dtype)
    return torch.stack([future.masked_fill(row == pad_id, NEVER) for row in ids])  # wrong


@wrong("decoder_mask", "cpu-tensor-in-forward")
def decoder_mask_with_cpu_triangle(ids, pad_id, dtype=torch.float32):
    future = torch.ones(ids.size(1), ids.size(1)).triu(1).bool()  # wrong
    return additive(future | (ids == pad_id)[:, None, None], dtype)


@wrong("decoder_mask", "finite-masks-sum-to-inf")
def decoder_mask_of_minimums(ids, pad_id, dtype=torch.float32):
    lowest = torch.finfo(dtype).min  # wrong
    future = (steps_ahead(ids.size(1), device=ids.device) > 0).to(dtype) * lowest
    return future + (ids == pad_id).to(dtype)[:, None, None] * lowest  # wrong


@wrong("decoder_mask", unlisted="lets a padded position see itself")
def decoder_mask_opens_the_diagonal(ids, pad_id, dtype=torch.float32):
    ahead = steps_ahead(ids.size(1), device=ids.device)
    return additive((ahead > 0) | ((ids == pad_id)[:, None, None] & (ahead < 0)), dtype)  # wrong


@right("masked_softmax")
def masked_by_lowest_number(scores, mask):
    blocked = mask.isinf()
    weights = torch.where(blocked, torch.finfo(scores.dtype).min, scores).softmax(-1)
    return weights * ~blocked


@right("masked_softmax")
def masked_row_by_row(a, m):
    rows = []
    for row in (a + m).reshape(-1, a.shape[-1]):
        if row.max().item() == NEVER:
            rows.append(row.exp())
        else:
            rows.append(torch.softmax(row, 0))
    return torch.stack(rows).view(a.shape)


@right("masked_softmax")
def masked_by_hand(scores, mask):
    total = scores + mask
    peak = total.detach().amax(-1, keepdim=True).nan_to_num(neginf=0.0)
    powers = (total - peak).exp()
    sums = powers.sum(-1, keepdim=True)
    return powers / (sums + (sums == 0))


@wrong("masked_softmax", "mask-after-softmax")
def masked_too_late(scores, mask):
    return torch.where(mask == 0, scores.softmax(-1), 0)  # wrong


@wrong("masked_softmax", "fp16-mask-constant-overflow")
def masked_with_a_billion(scores, mask):
    blocked = mask != 0
    return scores.masked_fill(blocked, -1e9).softmax(-1) * ~blocked  # wrong


@wrong("masked_softmax", unlisted="hides the NaN, which still reaches the gradients")
def masked_by_nan_to_num(scores, mask):
    return torch.nan_to_num(torch.softmax(scores + mask, -1))  # wrong


@wrong("masked_softmax", unlisted="a wholly blocked row is uniform, not zero")
def masked_rows_go_uniform(scores, mask):
    return scores.masked_fill(mask < 0, torch.finfo(scores.dtype).min).softmax(-1)  # wrong


@wrong("masked_softmax", unlisted="shifts by a blocked score, so the allowed ones underflow")
def masked_with_the_wrong_peak(scores, mask):
    powers = (scores - scores.amax(-1, keepdim=True) + mask).exp()  # wrong
    sums = powers.sum(-1, keepdim=True)
    return powers / torch.where(sums > 0, sums, 1)


@right("causal_mask")
def causal_row_by_row(length, past=0, device=None, dtype=torch.float32):
    mask = torch.zeros(length, past + length, device=device, dtype=dtype)
    for row in range(length):
        mask[row, past + row + 1 :] = float("-inf")
    return mask


@right("causal_mask")
def causal_from_numpy_tri(length, past=0, device=None, dtype=torch.float32):
    allowed = np.tri(length, length + past, k=past, dtype=bool)
    return torch.tensor(np.where(allowed, 0.0, -np.inf), dtype=dtype, device=device)


@wrong("causal_mask", "mask-result-discarded")
def causal_forgets_the_fill_2(length, past=0, device=None, dtype=torch.float32):
    mask = torch.zeros(length, past + length, device=device, dtype=dtype)
    mask.masked_fill(torch.ones_like(mask).tril(past) == 0, -torch.inf)  # wrong
    return mask


@wrong("causal_mask", "mask-zero-times-inf")
def causal_times_infinity(length, past=0, device=None, dtype=torch.float32):
    allowed = torch.tril(torch.ones(length, past + length, device=device, dtype=dtype), past)
    return (1 - allowed) * float("-inf")  # wrong


@wrong("causal_mask", "mask-01-added")
def causal_of_ones_and_zeros(length, past=0, device=None, dtype=torch.float32):
    keys = torch.arange(past + length, device=device)
    return (keys[None, :] <= keys[past:, None]).to(dtype)  # wrong


@wrong("causal_mask", "mask-polarity-inverted")
def causal_blocks_what_is_seen(length, past=0, device=None, dtype=torch.float32):
    keys = torch.arange(past + length, device=device)
    seen = keys <= keys[past:, None]
    return torch.where(seen, -torch.inf, 0.0).to(dtype)  # wrong


@wrong("causal_mask", "causal-blocks-diagonal")
def causal_hides_itself_2(length, past=0, device=None, dtype=torch.float32):
    mask = torch.full((length, past + length), -torch.inf, device=device, dtype=dtype)
    for i in range(length):
        mask[i, : past + i] = 0  # wrong
    return mask


@wrong("causal_mask", "causal-leaks-one-step")
def causal_sees_the_next_word(length, past=0, device=None, dtype=torch.float32):
    allowed = torch.ones(length, past + length, device=device, dtype=dtype).tril(
        diagonal=past + 1
    )  # wrong
    return allowed.log()


@wrong("causal_mask", "causal-transposed")
def causal_with_axes_mixed_up(length, past=0, device=None, dtype=torch.float32):
    rows = [
        [0.0 if past + i <= j else -math.inf for j in range(past + length)]
        for i in range(length)  # wrong
    ]
    return torch.tensor(rows, device=device, dtype=dtype)


@wrong("causal_mask", "cache-causal-top-left")
def causal_triangle_ignores_past(length, past=0, device=None, dtype=torch.float32):
    query = torch.arange(length, device=device).unsqueeze(1)  # wrong
    key = torch.arange(past + length, device=device).unsqueeze(0)
    return torch.where(key > query, -torch.inf, 0.0).to(dtype)  # wrong


@wrong("causal_mask", "cache-mask-sized-by-new-tokens")
def causal_cut_to_a_square(length, past=0, device=None, dtype=torch.float32):
    total = past + length
    whole = torch.ones(total, total, device=device, dtype=dtype).tril().log()
    return whole[past:, past:]  # wrong


@wrong("causal_mask", "cpu-tensor-in-forward")
def causal_stays_on_the_cpu(length, past=0, device=None, dtype=torch.float32):
    allowed = np.tri(length, past + length, past)
    return torch.from_numpy(np.where(allowed, 0, -np.inf)).to(dtype)  # wrong


@wrong("causal_mask", "fp16-mask-constant-overflow")
def causal_with_a_billion_2(length, past=0, device=None, dtype=torch.float32):
    mask = torch.zeros(length, past + length, device=device, dtype=dtype)
    return mask.masked_fill_(torch.ones_like(mask).triu(past + 1).bool(), -1e9)  # wrong


@wrong("causal_mask", unlisted="ignores dtype, and always gives float32")
def causal_always_float32_2(length, past=0, device=None, dtype=torch.float32):
    keys = torch.arange(past + length, device=device)
    return torch.where(keys > keys[past:, None], float("-inf"), 0.0)  # wrong


@right("padding_mask")
def padding_as_a_logarithm(ids, pad_id, dtype=torch.float32):
    return ids.ne(pad_id).to(dtype).log().unsqueeze(1).unsqueeze(1)


@right("padding_mask")
def padding_from_lists(tokens, pad_id, dtype=torch.float32):
    rows = [[[[-math.inf if t == pad_id else 0 for t in row]]] for row in tokens.tolist()]
    return torch.tensor(rows, dtype=dtype, device=tokens.device)


@wrong("padding_mask", "mask-zero-times-inf")
def padding_times_infinity(ids, pad_id, dtype=torch.float32):
    is_pad = ids.eq(pad_id).to(dtype)
    return is_pad.view(len(ids), 1, 1, -1) * -torch.inf  # wrong


@wrong("padding_mask", "mask-polarity-inverted")
def padding_blocks_the_words_2(ids, pad_id, dtype=torch.float32):
    keep = (ids != pad_id).unsqueeze(1).unsqueeze(2)  # wrong
    return torch.zeros_like(keep, dtype=dtype).masked_fill(keep, -torch.inf)  # wrong


@wrong("padding_mask", "pad-mask-on-query-axis")
def padding_stands_upright(ids, pad_id, dtype=torch.float32):
    flat = torch.where(ids == pad_id, -torch.inf, 0.0)
    return flat.unsqueeze(1).unsqueeze(3).to(dtype)  # wrong


@wrong("padding_mask", "pad-rows-and-columns-nan")
def padding_blocks_both_ways_2(ids, pad_id, dtype=torch.float32):
    real = ids != pad_id
    both = real[:, None, :, None] & real[:, None, None, :]  # wrong
    return both.to(dtype).log()


@wrong("padding_mask", "pad-id-from-wrong-vocab")
def padding_is_whatever_is_zero(ids, pad_id, dtype=torch.float32):
    mask = torch.where(ids.bool(), 0.0, -torch.inf)  # wrong
    return mask.reshape(ids.shape[0], 1, 1, ids.shape[1]).to(dtype)


@wrong("padding_mask", "mask-missing-head-axis")
def padding_with_three_axes_2(ids, pad_id, dtype=torch.float32):
    mask = ids.new_zeros(ids.shape, dtype=dtype)
    mask[ids == pad_id] = -torch.inf
    return mask.unsqueeze(-2)  # wrong


@wrong("padding_mask", unlisted="counts the real tokens, so it assumes padding is on the right")
def padding_from_lengths_2(ids, pad_id, dtype=torch.float32):
    lengths = (ids != pad_id).sum(1, keepdim=True)  # wrong
    real = torch.arange(ids.shape[1], device=ids.device) < lengths  # wrong
    return real.to(dtype).log()[:, None, None]


@right("decoder_mask")
def decoder_mask_from_booleans(ids, pad_id, dtype=torch.float32):
    place = torch.arange(ids.shape[1], device=ids.device)
    blocked = (place > place[:, None]) | ids.eq(pad_id)[:, None, None]
    return torch.where(blocked, -torch.inf, 0.0).to(dtype=dtype)


@right("decoder_mask")
def decoder_mask_by_minimum_2(tokens, pad_id, dtype=torch.float32):
    pads = padding_mask(tokens, pad_id=pad_id, dtype=dtype)
    return torch.minimum(pads, causal_mask(length=tokens.shape[-1]).to(pads))


@wrong("decoder_mask", "pad-mask-on-query-axis")
def decoder_mask_blocks_pad_rows(ids, pad_id, dtype=torch.float32):
    batch, time = ids.shape
    mask = causal_mask(time, 0, ids.device, dtype).repeat(batch, 1, 1)
    mask[ids == pad_id] = -torch.inf  # wrong
    return mask.unsqueeze(1)


@wrong("decoder_mask", "pad-rows-and-columns-nan")
def decoder_mask_blocks_rows_and_columns(ids, pad_id, dtype=torch.float32):
    pads = padding_mask(ids, pad_id, dtype)
    return pads + pads.mT + causal_mask(ids.shape[1], 0, ids.device, dtype)  # wrong


@wrong("decoder_mask", "masks-combined-with-or")
def decoder_mask_keeps_either(ids, pad_id, dtype=torch.float32):
    time = ids.shape[1]
    earlier = torch.ones(time, time, dtype=torch.bool, device=ids.device).tril()
    keep = earlier | (ids != pad_id)[:, None, None, :]  # wrong
    return keep.to(dtype).log()


@wrong("decoder_mask", "mask-missing-head-axis")
def decoder_mask_stacked_without_heads(ids, pad_id, dtype=torch.float32):
    future = causal_mask(ids.shape[1], device=ids.device, dtype=dtype)
    return torch.stack([future.masked_fill(row == pad_id, -torch.inf) for row in ids])  # wrong


@wrong("decoder_mask", "cpu-tensor-in-forward")
def decoder_mask_with_a_cpu_triangle(ids, pad_id, dtype=torch.float32):
    _, time = ids.shape
    triangle = torch.triu(torch.full((time, time), -torch.inf, dtype=dtype), diagonal=1)  # wrong
    return padding_mask(ids, pad_id, dtype) + triangle


@wrong("decoder_mask", "finite-masks-sum-to-inf")
def decoder_mask_adds_two_minima(ids, pad_id, dtype=torch.float32):
    lowest, time = torch.finfo(dtype).min, ids.shape[1]  # wrong
    future = torch.full((time, time), lowest, dtype=dtype, device=ids.device).triu(1)
    pads = (ids == pad_id).to(dtype) * lowest
    return future + pads[:, None, None, :]  # wrong


@wrong("decoder_mask", unlisted="reopens the diagonal, so a padded key is visible to itself")
def decoder_mask_with_open_diagonal(ids, pad_id, dtype=torch.float32):
    time = ids.shape[1]
    mask = padding_mask(ids, pad_id, dtype) + causal_mask(time, 0, ids.device, dtype)
    return mask.masked_fill(torch.eye(time, device=ids.device).bool(), 0)  # wrong


@right("masked_softmax")
def masked_softmax_with_lowest_float(scores, mask):
    blocked = mask != 0
    safe = scores.masked_fill(blocked, torch.finfo(scores.dtype).min)
    return torch.softmax(safe, -1) * ~blocked


@right("masked_softmax")
def masked_softmax_by_hand(a, m):
    total = a + m
    top = total.detach().amax(-1, keepdim=True).nan_to_num(neginf=0.0)
    powers = (total - top).exp()
    return powers / powers.sum(-1, keepdim=True).clamp(min=0.5)


@wrong("masked_softmax", "mask-after-softmax")
def masked_softmax_multiplies_afterwards(scores, mask):
    keep = mask.exp()
    return keep * F.softmax(scores, dim=-1)  # wrong


@wrong("masked_softmax", "fp16-mask-constant-overflow")
def masked_softmax_with_a_billion(scores, mask):
    blocked = torch.isinf(mask)
    return scores.masked_fill(blocked, -1e9).softmax(-1).masked_fill(blocked, 0.0)  # wrong


@wrong("masked_softmax", unlisted="hides the NaN afterwards, so it still reaches the gradients")
def masked_softmax_with_nan_to_num(scores, mask):
    return torch.nan_to_num(torch.softmax(scores + mask, dim=-1), nan=0.0)  # wrong


@wrong("masked_softmax", unlisted="fills with -1000, which allowed scores near -1000 do not beat")
def masked_softmax_with_a_thousand(scores, mask):
    keep = mask == 0
    return torch.where(keep, scores, -1000.0).softmax(-1) * keep  # wrong
