"""Answers to lesson 05: model-written and model-labelled."""

import math

import torch
import torch.nn.functional as F

from reference import causal_mask, padding_mask, softmax
from tests.bank.labels import right, wrong


@right("causal_mask")
def causal_in_two_blocks(length, past=0, device=None, dtype=torch.float32):
    mask = torch.full((length, length), float("-inf"), device=device, dtype=dtype)
    mask_cond = torch.arange(length, device=device)
    mask.masked_fill_(mask_cond < (mask_cond + 1).view(length, 1), 0)
    if past > 0:
        mask = torch.cat([torch.zeros(length, past, dtype=dtype, device=device), mask], dim=-1)
    return mask


@right("causal_mask")
def causal_row_by_row(length, past=0, device=None, dtype=torch.float32):
    m = torch.zeros((length, past + length), dtype=dtype, device=device)
    for row in range(length):
        first_future = past + row + 1
        m[row, first_future:] = -math.inf
    return m


@wrong("causal_mask", unlisted="the diagonal ignores past, so new words miss earlier ones")
def causal_unmoved_diagonal(length, past=0, device=None, dtype=torch.float32):
    total = past + length
    allowed = torch.tril(torch.ones(length, total, dtype=torch.bool, device=device))  # wrong
    mask = torch.zeros(length, total, dtype=dtype, device=device)
    return mask.masked_fill(~allowed, float("-inf"))


@wrong("causal_mask", unlisted="multiplies 0 by -inf, so the open cells are NaN")
def causal_by_multiplying(length, past=0, device=None, dtype=torch.float32):
    ones = torch.ones(length, length + past, device=device, dtype=dtype)
    future = ones.triu(diagonal=past + 1)
    return future * -math.inf  # wrong


@wrong("causal_mask", unlisted="the result of .to() is thrown away, so device and dtype are lost")
def causal_to_discarded(length, past=0, device=None, dtype=torch.float32):
    size = past + length
    square = torch.triu(torch.full((size, size), float("-inf")), diagonal=1)
    mask = square[past:]
    mask.to(device=device, dtype=dtype)  # wrong
    return mask


@wrong("causal_mask", unlisted="blocks a word from itself, and blocks with a finite number")
def causal_finite_diagonal(length, past=0, device=None, dtype=torch.float32):
    q_pos = torch.arange(past, past + length, device=device)[:, None]
    k_pos = torch.arange(past + length, device=device)[None, :]
    blocked = k_pos >= q_pos  # wrong
    bias = torch.zeros(blocked.shape, device=device, dtype=dtype)
    return bias.masked_fill(blocked, torch.finfo(dtype).min)  # wrong


@right("padding_mask")
def padding_by_log(ids, pad_id, dtype=torch.float32):
    return ids.ne(pad_id).to(dtype).log().unsqueeze(1).unsqueeze(2)


@right("padding_mask")
def padding_by_where(ids, pad_id, dtype=torch.float32):
    batch_size, src_len = ids.size()
    is_pad = torch.eq(ids, pad_id).reshape(batch_size, 1, 1, src_len)
    additive = torch.where(is_pad, float("-inf"), 0.0)
    return additive.type(dtype)


@wrong("padding_mask", unlisted="the mask is int64 like the ids, so filling it with -inf raises")
def padding_like_ids(ids, pad_id, dtype=torch.float32):
    mask = torch.zeros_like(ids)  # wrong
    mask = mask.masked_fill(ids == pad_id, -math.inf)
    return mask[:, None, None, :].to(dtype)


@wrong("padding_mask", unlisted="counts the real tokens, and assumes that padding is on the right")
def padding_from_lengths(ids, pad_id, dtype=torch.float32):
    lengths = (ids != pad_id).sum(dim=1, keepdim=True)  # wrong
    beyond = torch.arange(ids.size(1), device=ids.device) >= lengths  # wrong
    out = torch.zeros(ids.shape, dtype=dtype, device=ids.device)
    out = out.masked_fill(beyond, float("-inf"))
    return out.view(ids.size(0), 1, 1, -1)


@wrong("padding_mask", unlisted="the tokens lie along the query axis, not the key axis")
def padding_on_queries(ids, pad_id, dtype=torch.float32):
    pad = (ids == pad_id).unsqueeze(1).unsqueeze(3)  # wrong
    return torch.zeros_like(pad, dtype=dtype).masked_fill_(pad, float("-inf"))


@wrong("padding_mask", unlisted="fills the real tokens, not the padding, and ignores dtype")
def padding_inverted(ids, pad_id, dtype=torch.float32):
    src_mask = (ids != pad_id)[:, None, None, :]  # wrong
    zeros = torch.zeros(src_mask.shape, device=ids.device)  # wrong
    return zeros.masked_fill(src_mask, -torch.inf)  # wrong


@right("decoder_mask")
def decoder_from_booleans(ids, pad_id, dtype=torch.float32):
    trg_len = ids.shape[1]
    trg_pad_mask = (ids != pad_id).unsqueeze(1).unsqueeze(2)
    trg_sub_mask = torch.tril(torch.ones((trg_len, trg_len), device=ids.device)).bool()
    trg_mask = trg_pad_mask & trg_sub_mask
    return torch.zeros_like(trg_mask, dtype=dtype).masked_fill(~trg_mask, float("-inf"))


@right("decoder_mask")
def decoder_by_minimum(ids, pad_id, dtype=torch.float32):
    look_ahead = causal_mask(ids.size(-1), device=ids.device, dtype=dtype)
    return torch.minimum(padding_mask(ids, pad_id, dtype), look_ahead)


@wrong("decoder_mask", unlisted="the padding mask is left in float32, which promotes the sum")
def decoder_one_dtype(ids, pad_id, dtype=torch.float32):
    n = ids.shape[1]
    pads = padding_mask(ids, pad_id)  # wrong
    future = causal_mask(n, 0, ids.device, dtype)
    return future + pads


@wrong("decoder_mask", unlisted="blocks only the cells that are both padding and in the future")
def decoder_needs_both(ids, pad_id, dtype=torch.float32):
    steps = torch.arange(ids.size(1), device=ids.device)
    later = steps.view(1, -1) > steps.view(-1, 1)
    is_pad = ids.eq(pad_id)[:, None, None, :]
    hidden = later & is_pad  # wrong
    return torch.where(hidden, -math.inf, 0.0).to(dtype)


@wrong("decoder_mask", unlisted="+= cannot grow the causal mask to the batch's shape, and raises")
def decoder_added_in_place(ids, pad_id, dtype=torch.float32):
    batch, time = ids.shape
    mask = causal_mask(time, device=ids.device, dtype=dtype).view(1, 1, time, time)
    mask += padding_mask(ids, pad_id, dtype=dtype)  # wrong
    return mask


def _subsequent_mask(size, device, dtype):
    return torch.full((size, size), float("-inf"), device=device, dtype=dtype).triu(1)


@wrong("decoder_mask", unlisted="expand shares memory, so each sentence's padding blocks them all")
def decoder_shared_rows(ids, pad_id, dtype=torch.float32):
    bsz, tgt_len = ids.shape
    mask = _subsequent_mask(tgt_len, ids.device, dtype).expand(bsz, 1, tgt_len, tgt_len)  # wrong
    for b in range(bsz):
        mask[b].masked_fill_(ids[b] == pad_id, float("-inf"))
    return mask


@right("masked_softmax")
def masked_with_open_rows(scores, mask):
    visible = mask == 0
    has_key = visible.any(dim=-1, keepdim=True)
    logits = scores.masked_fill(has_key & ~visible, float("-inf"))
    return F.softmax(logits, dim=-1) * has_key


@right("masked_softmax")
def masked_by_hand(scores, mask):
    z = scores + mask.to(scores.dtype)
    peak = z.detach().amax(dim=-1, keepdim=True)
    peak = torch.where(torch.isfinite(peak), peak, torch.zeros_like(peak))
    e = torch.exp(z - peak)
    total = e.sum(dim=-1, keepdim=True)
    return e / torch.where(total > 0, total, torch.ones_like(total))


@wrong("masked_softmax", unlisted="zeroes blocked rows after softmax, so their gradients are NaN")
def masked_repaired_late(scores, mask):
    dead = torch.isinf(mask).all(dim=-1, keepdim=True)
    weights = torch.softmax(scores + mask, dim=-1)  # wrong
    return torch.where(dead, torch.zeros_like(weights), weights)


@wrong("masked_softmax", unlisted="a row with any blocked key is treated as wholly blocked")
def masked_any_for_all(scores, mask):
    empty = mask.isinf().any(-1, keepdim=True)  # wrong
    safe = (scores + mask).masked_fill(empty, 0.0)
    attn = softmax(safe, -1)
    return attn.masked_fill(empty, 0.0)


@wrong("masked_softmax", unlisted="fills with -1e9, which float16 cannot hold")
def masked_with_billion(scores, mask):
    blocked = mask != 0
    filled = scores.masked_fill(blocked, -1e9)  # wrong
    p = F.softmax(filled, dim=-1)
    return p.masked_fill(blocked, 0)


@wrong("masked_softmax", unlisted="opens the blocked rows in the caller's own mask")
def masked_edits_mask(scores, mask):
    no_keys = (mask == -math.inf).all(dim=-1, keepdim=True)
    mask.masked_fill_(no_keys, 0)  # wrong
    out = (scores + mask).softmax(-1)
    return out * ~no_keys
