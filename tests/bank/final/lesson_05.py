"""Answers to lesson 05's exercises, all model-written and model-labelled."""

import math

import numpy as np
import torch
import torch.nn.functional as F

from reference import causal_mask, padding_mask
from tests.bank.labels import right, wrong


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
def causal_forgets_the_fill(length, past=0, device=None, dtype=torch.float32):
    mask = torch.zeros(length, past + length, device=device, dtype=dtype)
    mask.masked_fill(torch.ones_like(mask).tril(past) == 0, -torch.inf)
    return mask


@wrong("causal_mask", "mask-zero-times-inf")
def causal_times_infinity(length, past=0, device=None, dtype=torch.float32):
    allowed = torch.tril(torch.ones(length, past + length, device=device, dtype=dtype), past)
    return (1 - allowed) * float("-inf")


@wrong("causal_mask", "mask-01-added")
def causal_of_ones_and_zeros(length, past=0, device=None, dtype=torch.float32):
    keys = torch.arange(past + length, device=device)
    return (keys[None, :] <= keys[past:, None]).to(dtype)


@wrong("causal_mask", "mask-polarity-inverted")
def causal_blocks_what_is_seen(length, past=0, device=None, dtype=torch.float32):
    keys = torch.arange(past + length, device=device)
    seen = keys <= keys[past:, None]
    return torch.where(seen, -torch.inf, 0.0).to(dtype)


@wrong("causal_mask", "causal-blocks-diagonal")
def causal_hides_itself(length, past=0, device=None, dtype=torch.float32):
    mask = torch.full((length, past + length), -torch.inf, device=device, dtype=dtype)
    for i in range(length):
        mask[i, : past + i] = 0
    return mask


@wrong("causal_mask", "causal-leaks-one-step")
def causal_sees_the_next_word(length, past=0, device=None, dtype=torch.float32):
    allowed = torch.ones(length, past + length, device=device, dtype=dtype).tril(diagonal=past + 1)
    return allowed.log()


@wrong("causal_mask", "causal-transposed")
def causal_with_axes_mixed_up(length, past=0, device=None, dtype=torch.float32):
    rows = [
        [0.0 if past + i <= j else -math.inf for j in range(past + length)] for i in range(length)
    ]
    return torch.tensor(rows, device=device, dtype=dtype)


@wrong("causal_mask", "cache-causal-top-left")
def causal_triangle_ignores_past(length, past=0, device=None, dtype=torch.float32):
    query = torch.arange(length, device=device).unsqueeze(1)
    key = torch.arange(past + length, device=device).unsqueeze(0)
    return torch.where(key > query, -torch.inf, 0.0).to(dtype)


@wrong("causal_mask", "cache-mask-sized-by-new-tokens")
def causal_cut_to_a_square(length, past=0, device=None, dtype=torch.float32):
    total = past + length
    whole = torch.ones(total, total, device=device, dtype=dtype).tril().log()
    return whole[past:, past:]


@wrong("causal_mask", "cpu-tensor-in-forward")
def causal_stays_on_the_cpu(length, past=0, device=None, dtype=torch.float32):
    allowed = np.tri(length, past + length, past)
    return torch.from_numpy(np.where(allowed, 0, -np.inf)).to(dtype)


@wrong("causal_mask", "fp16-mask-constant-overflow")
def causal_with_a_billion(length, past=0, device=None, dtype=torch.float32):
    mask = torch.zeros(length, past + length, device=device, dtype=dtype)
    return mask.masked_fill_(torch.ones_like(mask).triu(past + 1).bool(), -1e9)


@wrong("causal_mask", unlisted="ignores dtype, and always gives float32")
def causal_always_float32(length, past=0, device=None, dtype=torch.float32):
    keys = torch.arange(past + length, device=device)
    return torch.where(keys > keys[past:, None], float("-inf"), 0.0)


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
    return is_pad.view(len(ids), 1, 1, -1) * -torch.inf


@wrong("padding_mask", "mask-polarity-inverted")
def padding_blocks_the_words(ids, pad_id, dtype=torch.float32):
    keep = (ids != pad_id).unsqueeze(1).unsqueeze(2)
    return torch.zeros_like(keep, dtype=dtype).masked_fill(keep, -torch.inf)


@wrong("padding_mask", "pad-mask-on-query-axis")
def padding_stands_upright(ids, pad_id, dtype=torch.float32):
    flat = torch.where(ids == pad_id, -torch.inf, 0.0)
    return flat.unsqueeze(1).unsqueeze(3).to(dtype)


@wrong("padding_mask", "pad-rows-and-columns-nan")
def padding_blocks_both_ways(ids, pad_id, dtype=torch.float32):
    real = ids != pad_id
    both = real[:, None, :, None] & real[:, None, None, :]
    return both.to(dtype).log()


@wrong("padding_mask", "pad-id-from-wrong-vocab")
def padding_is_whatever_is_zero(ids, pad_id, dtype=torch.float32):
    mask = torch.where(ids.bool(), 0.0, -torch.inf)
    return mask.reshape(ids.shape[0], 1, 1, ids.shape[1]).to(dtype)


@wrong("padding_mask", "mask-missing-head-axis")
def padding_with_three_axes(ids, pad_id, dtype=torch.float32):
    mask = ids.new_zeros(ids.shape, dtype=dtype)
    mask[ids == pad_id] = -torch.inf
    return mask.unsqueeze(-2)


@wrong("padding_mask", unlisted="counts the real tokens, so it assumes padding is on the right")
def padding_from_lengths(ids, pad_id, dtype=torch.float32):
    lengths = (ids != pad_id).sum(1, keepdim=True)
    real = torch.arange(ids.shape[1], device=ids.device) < lengths
    return real.to(dtype).log()[:, None, None]


@right("decoder_mask")
def decoder_mask_from_booleans(ids, pad_id, dtype=torch.float32):
    place = torch.arange(ids.shape[1], device=ids.device)
    blocked = (place > place[:, None]) | ids.eq(pad_id)[:, None, None]
    return torch.where(blocked, -torch.inf, 0.0).to(dtype=dtype)


@right("decoder_mask")
def decoder_mask_by_minimum(tokens, pad_id, dtype=torch.float32):
    pads = padding_mask(tokens, pad_id=pad_id, dtype=dtype)
    return torch.minimum(pads, causal_mask(length=tokens.shape[-1]).to(pads))


@wrong("decoder_mask", "pad-mask-on-query-axis")
def decoder_mask_blocks_pad_rows(ids, pad_id, dtype=torch.float32):
    batch, time = ids.shape
    mask = causal_mask(time, 0, ids.device, dtype).repeat(batch, 1, 1)
    mask[ids == pad_id] = -torch.inf
    return mask.unsqueeze(1)


@wrong("decoder_mask", "pad-rows-and-columns-nan")
def decoder_mask_blocks_rows_and_columns(ids, pad_id, dtype=torch.float32):
    pads = padding_mask(ids, pad_id, dtype)
    return pads + pads.mT + causal_mask(ids.shape[1], 0, ids.device, dtype)


@wrong("decoder_mask", "masks-combined-with-or")
def decoder_mask_keeps_either(ids, pad_id, dtype=torch.float32):
    time = ids.shape[1]
    earlier = torch.ones(time, time, dtype=torch.bool, device=ids.device).tril()
    keep = earlier | (ids != pad_id)[:, None, None, :]
    return keep.to(dtype).log()


@wrong("decoder_mask", "mask-missing-head-axis")
def decoder_mask_stacked_without_heads(ids, pad_id, dtype=torch.float32):
    future = causal_mask(ids.shape[1], device=ids.device, dtype=dtype)
    return torch.stack([future.masked_fill(row == pad_id, -torch.inf) for row in ids])


@wrong("decoder_mask", "cpu-tensor-in-forward")
def decoder_mask_with_a_cpu_triangle(ids, pad_id, dtype=torch.float32):
    _, time = ids.shape
    triangle = torch.triu(torch.full((time, time), -torch.inf, dtype=dtype), diagonal=1)
    return padding_mask(ids, pad_id, dtype) + triangle


@wrong("decoder_mask", "finite-masks-sum-to-inf")
def decoder_mask_adds_two_minima(ids, pad_id, dtype=torch.float32):
    lowest, time = torch.finfo(dtype).min, ids.shape[1]
    future = torch.full((time, time), lowest, dtype=dtype, device=ids.device).triu(1)
    pads = (ids == pad_id).to(dtype) * lowest
    return future + pads[:, None, None, :]


@wrong("decoder_mask", unlisted="reopens the diagonal, so a padded key is visible to itself")
def decoder_mask_with_open_diagonal(ids, pad_id, dtype=torch.float32):
    time = ids.shape[1]
    mask = padding_mask(ids, pad_id, dtype) + causal_mask(time, 0, ids.device, dtype)
    return mask.masked_fill(torch.eye(time, device=ids.device).bool(), 0)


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
    return keep * F.softmax(scores, dim=-1)


@wrong("masked_softmax", "fp16-mask-constant-overflow")
def masked_softmax_with_a_billion(scores, mask):
    blocked = torch.isinf(mask)
    return scores.masked_fill(blocked, -1e9).softmax(-1).masked_fill(blocked, 0.0)


@wrong("masked_softmax", unlisted="hides the NaN afterwards, so it still reaches the gradients")
def masked_softmax_with_nan_to_num(scores, mask):
    return torch.nan_to_num(torch.softmax(scores + mask, dim=-1), nan=0.0)


@wrong("masked_softmax", unlisted="fills with -1000, which allowed scores near -1000 do not beat")
def masked_softmax_with_a_thousand(scores, mask):
    keep = mask == 0
    return torch.where(keep, scores, -1000.0).softmax(-1) * keep
