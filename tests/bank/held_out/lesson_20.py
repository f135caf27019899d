"""Answers to lesson 20: model-written and model-labelled."""

import math
from itertools import chain

import torch
from torch.nn.utils.rnn import pad_sequence

from reference import causal_mask
from tests.bank.labels import right, wrong


@right("sliding_window_mask")
def window_opened_by_slices(length, window, past=0, device=None, dtype=torch.float32):
    if window < 1:
        raise ValueError(f"A window holds at least the token itself, so it cannot be {window}")
    mask = torch.full((length, past + length), -math.inf, device=device, dtype=dtype)
    for row in range(length):
        end = past + row + 1
        mask[row, max(0, end - window) : end] = 0
    return mask


@right("sliding_window_mask")
def window_as_two_triangles(length, window, past=0, device=None, dtype=torch.float32):
    if window < 1:
        raise ValueError(f"A window holds at least the token itself, so it cannot be {window}")
    future = causal_mask(length, past, device, dtype)
    return future + torch.full_like(future, float("-inf")).tril(past - window)


@wrong(
    "sliding_window_mask", unlisted="a negative slice start wraps round, and blocks the first rows"
)
def window_negative_start(length, window, past=0, device=None, dtype=torch.float32):
    out = torch.full((length, length + past), float("-inf"), dtype=dtype, device=device)
    for i in range(length):
        pos = i + past
        out[i, pos - window + 1 : pos + 1] = 0.0  # wrong
    return out


@wrong("sliding_window_mask", unlisted="the window's far edge ignores past")
def window_edge_without_past(length, window, past=0, device=None, dtype=torch.float32):
    ones = torch.ones(length, past + length, dtype=torch.bool, device=device)
    band = ones.tril(diagonal=past).triu(diagonal=1 - window)  # wrong
    return torch.zeros_like(band, dtype=dtype).masked_fill(~band, -torch.inf)


@wrong(
    "sliding_window_mask",
    unlisted="returns the plain causal mask when the new tokens fit the window",
)
def window_early_return(length, window, past=0, device=None, dtype=torch.float32):
    mask = causal_mask(length, past=past, device=device, dtype=dtype)
    if window >= length:  # wrong
        return mask
    queries = torch.arange(past, past + length, device=device).unsqueeze(1)
    keys = torch.arange(past + length, device=device).unsqueeze(0)
    return mask.masked_fill(queries - keys >= window, float("-inf"))


@wrong(
    "sliding_window_mask", unlisted="counts positions in dtype, which rounds them in half precision"
)
def window_positions_in_dtype(length, window, past=0, device=None, dtype=torch.float32):
    index = torch.arange(past + length, device=device, dtype=dtype)  # wrong
    distance = index[past:, None] - index[None, :]
    visible = (distance >= 0) & (distance < window)
    return torch.zeros_like(distance).masked_fill(~visible, -math.inf)


@right("pack_documents")
def pack_by_block_diag(documents, device=None, dtype=torch.float32):
    ids = torch.tensor([list(chain.from_iterable(documents))], device=device)
    positions = torch.cat([torch.arange(len(d)) for d in documents]).unsqueeze(0).to(device)
    allowed = torch.block_diag(*[torch.ones(len(d), len(d)).tril() for d in documents])
    return ids, positions, allowed.log()[None, None].to(device=device, dtype=dtype)


@right("pack_documents")
def pack_token_by_token(documents, device=None, dtype=torch.float32):
    total = sum(len(doc) for doc in documents)
    ids, positions, rows = [], [], []
    for doc in documents:
        start = len(ids)
        for place, token in enumerate(doc):
            ids.append(token)
            positions.append(place)
            rows.append(
                [0.0 if start <= key <= start + place else -math.inf for key in range(total)]
            )
    return (
        torch.tensor([ids], dtype=torch.int64, device=device),
        torch.tensor([positions], dtype=torch.int64, device=device),
        torch.tensor([[rows]], dtype=dtype, device=device),
    )


@wrong("pack_documents", unlisted="list.index gives equal documents the same number")
def pack_numbered_by_index(documents, device=None, dtype=torch.float32):
    ids = torch.tensor([sum(documents, [])], device=device)
    positions = torch.tensor([[i for doc in documents for i in range(len(doc))]], device=device)
    owner = torch.tensor(
        [documents.index(doc) for doc in documents for _ in doc], device=device
    )  # wrong
    mask = causal_mask(len(owner), device=device, dtype=dtype)
    mask = mask.masked_fill(owner[:, None] != owner[None, :], -math.inf)
    return ids, positions, mask[None, None]


@wrong(
    "pack_documents", unlisted="the offset is set, not added to, so the third document is misplaced"
)
def pack_offset_not_summed(documents, device=None, dtype=torch.float32):
    flat = [t for doc in documents for t in doc]
    mask = torch.full((1, 1, len(flat), len(flat)), -math.inf, device=device, dtype=dtype)
    places, offset = [], 0
    for doc in documents:
        n = len(doc)
        mask[0, 0, offset : offset + n, offset : offset + n] = causal_mask(n, 0, device, dtype)
        places.extend(range(n))
        offset = n  # wrong
    return torch.tensor([flat], device=device), torch.tensor([places], device=device), mask


@wrong("pack_documents", unlisted="block_diag fills with 0, which leaves other documents open")
def pack_additive_blocks(documents, device=None, dtype=torch.float32):
    ids = torch.cat([torch.tensor(doc, device=device) for doc in documents])
    pos = torch.cat([torch.arange(len(doc), device=device) for doc in documents])
    triangles = [causal_mask(len(doc), device=device, dtype=dtype) for doc in documents]
    mask = torch.block_diag(*triangles)  # wrong
    return ids.view(1, -1), pos.view(1, -1), mask.view(1, 1, len(ids), len(ids))


@wrong("pack_documents", unlisted="extends the caller's first document")
def pack_into_first_list(documents, device=None, dtype=torch.float32):
    lengths = [len(doc) for doc in documents]
    row = documents[0]  # wrong
    for doc in documents[1:]:
        row += doc  # wrong
    positions = torch.cat([torch.arange(n, device=device) for n in lengths])
    segment = (positions == 0).cumsum(0)
    same = torch.tril(segment.unsqueeze(0) == segment.unsqueeze(1))
    mask = torch.where(same, 0.0, float("-inf")).to(dtype)
    return torch.tensor([row], device=device), positions[None], mask[None, None]


@right("left_pad")
def left_row_by_row(prompts, pad_id, device=None, dtype=torch.float32):
    batch, time = len(prompts), max(map(len, prompts))
    ids = torch.full((batch, time), pad_id, dtype=torch.long, device=device)
    positions = torch.zeros_like(ids)
    mask = torch.full((batch, 1, time, time), float("-inf"), dtype=dtype, device=device)
    for b, prompt in enumerate(prompts):
        n = len(prompt)
        ids[b, -n:] = torch.tensor(prompt, device=device)
        positions[b, -n:] = torch.arange(n, device=device)
        mask[b, 0, -n:, -n:] = causal_mask(n, device=device, dtype=dtype)
        for pad in range(time - n):
            mask[b, 0, pad, pad] = 0
    return ids, positions, mask


@right("left_pad")
def left_by_flipping(prompts, pad_id, device=None, dtype=torch.float32):
    backwards = [torch.tensor(p[::-1], device=device) for p in prompts]
    ids = pad_sequence(backwards, batch_first=True, padding_value=pad_id).flip(1)
    real = pad_sequence([torch.ones_like(t) for t in backwards], batch_first=True).flip(1)
    positions = (real.cumsum(-1) - 1) * real
    column = torch.arange(ids.size(1), device=device)
    q, k = column[:, None], column[None, :]
    allowed = (real.bool()[:, None, None, :] & (k <= q)) | (k == q)
    return ids, positions, torch.where(allowed, 0.0, -math.inf).to(dtype)


@wrong("left_pad", unlisted="takes every leading pad id as padding, even one of the prompt's")
def left_leading_ids(prompts, pad_id, device=None, dtype=torch.float32):
    width = max(len(p) for p in prompts)
    ids = torch.tensor([[pad_id] * (width - len(p)) + p for p in prompts], device=device)
    real = (ids != pad_id).cumsum(dim=1) > 0  # wrong
    positions = (real.cumsum(dim=1) - 1).clamp(min=0)
    eye = torch.eye(width, dtype=torch.bool, device=device)
    hidden = ~real[:, None, None, :] & ~eye
    mask = torch.where(hidden, -math.inf, causal_mask(width, 0, device, dtype))
    return ids, positions, mask


@wrong("left_pad", unlisted="blocks the pads only for real tokens, so a pad sees earlier pads")
def left_pads_see_pads(prompts, pad_id, device=None, dtype=torch.float32):
    time = max(len(p) for p in prompts)
    rows, places, masks = [], [], []
    for prompt in prompts:
        gap = time - len(prompt)
        rows.append([pad_id] * gap + prompt)
        places.append([0] * gap + list(range(len(prompt))))
        m = causal_mask(time, device=device, dtype=dtype)
        m[gap:, :gap] = float("-inf")  # wrong
        masks.append(m)
    return (
        torch.tensor(rows, device=device),
        torch.tensor(places, device=device),
        torch.stack(masks).unsqueeze(1),
    )


@wrong("left_pad", unlisted="the pads' positions stay negative")
def left_negative_positions(prompts, pad_id, device=None, dtype=torch.float32):
    longest = len(max(prompts, key=len))
    pads = [longest - len(p) for p in prompts]
    ids = torch.tensor([[pad_id] * n + p for n, p in zip(pads, prompts)], device=device)
    offset = torch.arange(longest, device=device) - torch.tensor(pads, device=device)[:, None]
    mask = causal_mask(longest, device=device, dtype=dtype).repeat(len(prompts), 1, 1, 1)
    mask.masked_fill_((offset < 0)[:, None, None, :], -math.inf)
    mask.diagonal(dim1=-2, dim2=-1).zero_()
    return ids, offset, mask  # wrong


@wrong(
    "left_pad", unlisted="finds real tokens by position > 0, which hides each prompt's first token"
)
def left_hides_first_token(prompts, pad_id, device=None, dtype=torch.float32):
    T = max(len(p) for p in prompts)
    ids = torch.tensor([[pad_id] * (T - len(p)) + list(p) for p in prompts], device=device)
    positions = torch.tensor(
        [[0] * (T - len(p)) + [*range(len(p))] for p in prompts], device=device
    )
    is_real = positions > 0  # wrong
    lower = torch.ones(T, T, dtype=torch.bool, device=device).tril()
    keep = (lower & is_real[:, None, None, :]) | torch.eye(T, dtype=torch.bool, device=device)
    return ids, positions, torch.zeros_like(keep, dtype=dtype).masked_fill(~keep, -math.inf)
