"""Answers to lesson 05: model-written and model-labelled."""

import math

import torch
import torch.nn.functional as F

from reference import causal_mask, padding_mask, softmax
from tests.bank.labels import right, wrong


@right("causal_mask")
def causal_mask_like_llama(length, past=0, device=None, dtype=torch.float32):
    square = torch.full((length, length), float("-inf"), device=device, dtype=dtype)
    square = torch.triu(square, diagonal=1)
    cached = torch.zeros((length, past), device=device, dtype=dtype)
    return torch.hstack([cached, square])


@right("causal_mask")
def causal_mask_by_row(length, past=0, device=None, dtype=torch.float32):
    mask = torch.zeros(length, past + length, dtype=dtype, device=device)
    for row in range(length):
        position = past + row
        mask[row, position + 1 :] = -math.inf
    return mask


@wrong("causal_mask", unlisted="the queries' positions start at 0, not at past")
def causal_mask_compared(length, past=0, device=None, dtype=torch.float32):
    q_pos = torch.arange(length, device=device)  # wrong
    k_pos = torch.arange(past + length, device=device)
    future = k_pos[None, :] > q_pos[:, None]
    mask = torch.zeros(future.shape, device=device, dtype=dtype)
    return mask.masked_fill(future, -math.inf)


@wrong("causal_mask", unlisted="multiplies 0 by -inf, so the open cells are NaN")
def causal_mask_multiplied(length, past=0, device=None, dtype=torch.float32):
    ones = torch.ones(length, length + past, device=device, dtype=dtype)
    look_ahead = 1 - torch.tril(ones, diagonal=past)
    return look_ahead * float("-inf")  # wrong


@wrong("causal_mask", unlisted="ignores dtype, and always gives float32")
def causal_mask_like_tutorial(length, past=0, device=None, dtype=torch.float32):
    allowed = torch.ones(length, past + length, device=device).tril(past) == 1
    mask = allowed.float()  # wrong
    mask = mask.masked_fill(~allowed, float("-inf")).masked_fill(allowed, 0.0)
    return mask  # wrong


@wrong("causal_mask", unlisted="two bugs: blocks the diagonal too, and ignores device")
def causal_mask_upper(length, past=0, device=None, dtype=torch.float32):
    total = past + length
    blocked = torch.full((total, total), -math.inf, dtype=dtype)  # wrong
    blocked = blocked.triu()  # wrong
    return blocked[past:]


@right("padding_mask")
def padding_mask_log(ids, pad_id, dtype=torch.float32):
    keep = ids.ne(pad_id).unsqueeze(1).unsqueeze(2)
    return torch.log(keep.to(dtype))


@right("padding_mask")
def padding_mask_assigned(ids, pad_id, dtype=torch.float32):
    batch_size, len_k = ids.size()
    bias = ids.new_zeros((batch_size, len_k), dtype=dtype)
    bias[ids == pad_id] = float("-inf")
    return bias.view(batch_size, 1, 1, len_k)


@wrong("padding_mask", unlisted="counts the real tokens, assuming that padding is all on the right")
def padding_mask_lengths(ids, pad_id, dtype=torch.float32):
    lengths = (ids != pad_id).sum(dim=1, keepdim=True)  # wrong
    is_pad = torch.arange(ids.size(1), device=ids.device) >= lengths  # wrong
    mask = torch.zeros_like(ids, dtype=dtype).masked_fill(is_pad, -math.inf)
    return mask[:, None, None, :]


@wrong("padding_mask", unlisted="the mask is int64 like ids, so filling it with -inf crashes")
def padding_mask_zeros_like(ids, pad_id, dtype=torch.float32):
    mask = torch.zeros_like(ids)  # wrong
    is_pad = ids.eq(pad_id)
    mask = mask.masked_fill(is_pad, float("-inf"))
    return mask.unsqueeze(1).unsqueeze(1).to(dtype)


@wrong("padding_mask", unlisted="blocks with the dtype's lowest finite number, not with -inf")
def padding_mask_like_bert(ids, pad_id, dtype=torch.float32):
    attention_mask = (ids != pad_id).to(dtype)
    extended = attention_mask[:, None, None, :]
    extended = (1.0 - extended) * torch.finfo(dtype).min  # wrong
    return extended


@wrong("padding_mask", unlisted="two bugs: takes 0 for the padding id, and drops the result of .to")
def padding_mask_where(ids, pad_id, dtype=torch.float32):
    real = ids != 0  # wrong
    mask = torch.where(real, 0.0, -math.inf)
    mask.to(dtype)  # wrong
    return mask.reshape(len(ids), 1, 1, -1)


@right("decoder_mask")
def decoder_mask_minimum(ids, pad_id, dtype=torch.float32):
    future = causal_mask(ids.shape[-1], device=ids.device, dtype=dtype)
    return torch.minimum(padding_mask(ids, pad_id, dtype), future)


def subsequent_mask(size, device):
    return torch.ones(1, size, size, dtype=torch.bool, device=device).tril()


@right("decoder_mask")
def decoder_mask_boolean(ids, pad_id, dtype=torch.float32):
    tgt_mask = (ids != pad_id).unsqueeze(-2) & subsequent_mask(ids.size(-1), ids.device)
    additive = torch.where(tgt_mask, 0.0, float("-inf"))
    return additive.unsqueeze(1).to(dtype)


@wrong("decoder_mask", unlisted="the causal part is made on the CPU, whatever the device of ids")
def decoder_mask_summed(ids, pad_id, dtype=torch.float32):
    seq_len = ids.size(1)
    look_ahead = causal_mask(seq_len, dtype=dtype)  # wrong
    pads = padding_mask(ids, pad_id, dtype=dtype)
    return look_ahead + pads


@wrong("decoder_mask", unlisted="blocks the padding's rows instead of its columns")
def decoder_mask_trg(ids, pad_id, dtype=torch.float32):
    trg_pad_mask = (ids != pad_id).unsqueeze(1).unsqueeze(3)  # wrong
    trg_len = ids.shape[1]
    trg_sub_mask = torch.tril(torch.ones(trg_len, trg_len, device=ids.device)).bool()
    trg_mask = trg_pad_mask & trg_sub_mask
    out = torch.zeros_like(trg_mask, dtype=dtype)
    return out.masked_fill(~trg_mask, -math.inf)


@wrong("decoder_mask", unlisted="blocks only the cells that are both future and padding")
def decoder_mask_both(ids, pad_id, dtype=torch.float32):
    b, t = ids.shape
    steps = torch.arange(t, device=ids.device)
    is_future = steps.view(1, t) > steps.view(t, 1)
    is_pad = (ids == pad_id)[:, None, None, :]
    blocked = is_future & is_pad  # wrong
    mask = torch.zeros(b, 1, t, t, dtype=dtype, device=ids.device)
    return mask.masked_fill_(blocked, float("-inf"))


@wrong(
    "decoder_mask",
    unlisted="expand shares memory, so one sentence's padding is blocked in every sentence",
)
def decoder_mask_expanded(ids, pad_id, dtype=torch.float32):
    batch, time = ids.shape
    causal = causal_mask(time, 0, ids.device, dtype)
    mask = causal.expand(batch, 1, time, time)  # wrong
    for b in range(batch):
        mask[b, 0].masked_fill_(ids[b] == pad_id, -math.inf)
    return mask


@right("masked_softmax")
def masked_softmax_opened(scores, mask):
    has_key = (mask == 0).any(dim=-1, keepdim=True)
    safe_mask = torch.where(has_key, mask, torch.zeros_like(mask)).to(scores.dtype)
    return F.softmax(scores + safe_mask, dim=-1) * has_key


@right("masked_softmax")
def masked_softmax_by_hand(scores, mask):
    logits = scores + mask.to(scores.dtype)
    top = logits.detach().amax(dim=-1, keepdim=True)
    top = top.masked_fill(top.isinf(), 0.0)
    exps = torch.exp(logits - top)
    sums = exps.sum(dim=-1, keepdim=True)
    return exps / sums.masked_fill(sums == 0, 1.0)


@wrong(
    "masked_softmax", unlisted="zeroes blocked rows only after softmax, so their gradients are NaN"
)
def masked_softmax_patched(scores, mask):
    dead = torch.isinf(mask).all(dim=-1, keepdim=True)
    weights = torch.softmax(scores + mask, dim=-1)  # wrong
    return torch.where(dead, torch.zeros_like(weights), weights)


@wrong("masked_softmax", unlisted="fills with -1e9, which float16 cannot hold")
def masked_softmax_constant(scores, mask):
    blocked = mask.isinf()
    filled = scores.masked_fill(blocked, -1e9)  # wrong
    attn = F.softmax(filled, dim=-1)
    return attn.masked_fill(blocked, 0.0)


@wrong("masked_softmax", unlisted="opens the blocked rows in the caller's own mask")
def masked_softmax_reset(scores, mask):
    empty_rows = (mask == -math.inf).all(-1, keepdim=True)
    mask.masked_fill_(empty_rows, 0)  # wrong
    probs = softmax(scores + mask, -1)
    return probs.masked_fill(empty_rows, 0)


@wrong(
    "masked_softmax",
    unlisted="masks after softmax and renormalises, so a high blocked score wipes out the open keys",
)
def masked_softmax_renormalised(scores, mask):
    keep = (mask == 0).to(scores.dtype)
    result = F.softmax(scores, dim=-1)  # wrong
    result = result * keep
    total = result.sum(dim=-1, keepdim=True)
    return result / torch.where(total > 0, total, torch.ones_like(total))
