"""Answers to lesson 20: model-written and model-labelled."""

import math
from itertools import chain

import torch
from torch.nn.utils.rnn import pad_sequence

from reference import causal_mask
from tests.bank.labels import right, wrong


@right("sliding_window_mask")
def window_row_by_row(length, window, past=0, device=None, dtype=torch.float32):
    if window < 1:
        raise ValueError(f"A window holds at least the token itself, so it cannot be {window}")
    mask = torch.full((length, past + length), -math.inf, device=device, dtype=dtype)
    for row in range(length):
        end = past + row + 1
        mask[row, max(0, end - window) : end] = 0
    return mask


@right("sliding_window_mask")
def window_from_two_triangles(length, window, past=0, device=None, dtype=torch.float32):
    if window < 1:
        raise ValueError(f"A window holds at least the token itself, so it cannot be {window}")
    future = causal_mask(length, past, device, dtype)
    too_old = torch.full_like(future, float("-inf")).tril(past - window)
    return future + too_old


@wrong("sliding_window_mask", unlisted="a negative slice start wraps, so early rows see nothing")
def window_negative_start(length, window, past=0, device=None, dtype=torch.float32):
    if window < 1:
        raise ValueError(f"A window holds at least the token itself, so it cannot be {window}")
    out = torch.full((length, length + past), float("-inf"), dtype=dtype, device=device)
    for i in range(length):
        position = past + i
        out[i, position - window + 1 : position + 1] = 0.0  # wrong
    return out


@wrong("sliding_window_mask", unlisted="the window's far edge ignores past, so old keys stay open")
def window_far_edge_unmoved(length, window, past=0, device=None, dtype=torch.float32):
    if window < 1:
        raise ValueError(f"A window holds at least the token itself, so it cannot be {window}")
    ones = torch.ones(length, past + length, dtype=torch.bool, device=device)
    band = ones.tril(past).triu(1 - window)  # wrong
    return torch.zeros_like(band, dtype=dtype).masked_fill(~band, -math.inf)


@wrong("sliding_window_mask", unlisted="keeps window earlier tokens as well as the token itself")
def window_one_too_wide(length, window, past=0, device=None, dtype=torch.float32):
    if window < 1:
        raise ValueError(f"A window holds at least the token itself, so it cannot be {window}")
    keys = torch.arange(past + length, device=device)
    oldest = keys[past:, None] - window  # wrong
    mask = causal_mask(length, past=past, device=device, dtype=dtype)
    return mask.masked_fill(keys < oldest, float("-inf"))


@wrong("sliding_window_mask", unlisted="counts positions in dtype, which rounds them in bfloat16")
def window_rounded_positions(length, window, past=0, device=None, dtype=torch.float32):
    if window < 1:
        raise ValueError(f"A window holds at least the token itself, so it cannot be {window}")
    q = torch.arange(past, past + length, device=device, dtype=dtype)  # wrong
    k = torch.arange(past + length, device=device, dtype=dtype)  # wrong
    distance = q.unsqueeze(1) - k.unsqueeze(0)
    mask = torch.zeros_like(distance)
    mask[(distance < 0) | (distance >= window)] = -torch.inf
    return mask


@right("pack_documents")
def pack_by_block_diag(documents, device=None, dtype=torch.float32):
    ids = torch.tensor([list(chain.from_iterable(documents))], dtype=torch.long, device=device)
    positions = torch.cat([torch.arange(len(doc), device=device) for doc in documents])
    triangles = [torch.ones(len(doc), len(doc), device=device).tril() for doc in documents]
    mask = torch.block_diag(*triangles).log().to(dtype)
    return ids, positions.unsqueeze(0), mask[None, None]


@right("pack_documents")
def pack_in_plain_lists(documents, device=None, dtype=torch.float32):
    time = sum(map(len, documents))
    tokens, places, rows = [], [], []
    for document in documents:
        start = len(tokens)
        for place, token in enumerate(document):
            tokens.append(token)
            places.append(place)
            rows.append(
                [-math.inf] * start + [0.0] * (place + 1) + [-math.inf] * (time - len(tokens))
            )
    return (
        torch.tensor([tokens], device=device),
        torch.tensor([places], device=device),
        torch.tensor([[rows]], device=device, dtype=dtype),
    )


@wrong("pack_documents", unlisted="numbers documents with index(), so equal ones see each other")
def pack_numbered_by_index(documents, device=None, dtype=torch.float32):
    ids = torch.tensor([[t for doc in documents for t in doc]], device=device)
    positions = torch.tensor([[i for doc in documents for i in range(len(doc))]], device=device)
    numbers = [documents.index(doc) for doc in documents for _ in doc]  # wrong
    owner = torch.tensor(numbers, device=device)
    mask = causal_mask(ids.size(1), device=device, dtype=dtype)
    mask = mask.masked_fill(owner[:, None] != owner[None, :], -math.inf)
    return ids, positions, mask[None, None]


@wrong("pack_documents", unlisted="the offset is set, not added to, so a third block is misplaced")
def pack_offset_not_summed(documents, device=None, dtype=torch.float32):
    flat = sum(documents, [])
    total = len(flat)
    mask = torch.full((1, 1, total, total), float("-inf"), device=device, dtype=dtype)
    positions = []
    offset = 0
    for doc in documents:
        n = len(doc)
        mask[0, 0, offset : offset + n, offset : offset + n] = causal_mask(n, 0, device, dtype)
        positions.extend(range(n))
        offset = n  # wrong
    return torch.tensor([flat], device=device), torch.tensor([positions], device=device), mask


@wrong("pack_documents", unlisted="block_diag fills with 0, so other documents are left open")
def pack_additive_blocks(documents, device=None, dtype=torch.float32):
    ids = torch.cat([torch.tensor(d, device=device) for d in documents]).view(1, -1)
    pos = torch.cat([torch.arange(len(d), device=device) for d in documents]).view(1, -1)
    blocks = [causal_mask(len(d), device=device, dtype=dtype) for d in documents]
    mask = torch.block_diag(*blocks)  # wrong
    return ids, pos, mask.unsqueeze(0).unsqueeze(0)


@wrong("pack_documents", unlisted="joins the documents onto the caller's first list")
def pack_grows_first_document(documents, device=None, dtype=torch.float32):
    lengths = [len(document) for document in documents]
    row = documents[0]  # wrong
    for document in documents[1:]:
        row += document  # wrong
    positions = torch.cat([torch.arange(n, device=device) for n in lengths])
    which = (positions == 0).cumsum(0)
    allowed = (which.view(-1, 1) == which.view(1, -1)).tril()
    mask = torch.where(allowed, 0.0, -math.inf).to(dtype)
    return torch.tensor([row], device=device), positions[None], mask[None, None]


@right("left_pad")
def left_pad_by_comparing(prompts, pad_id, device=None, dtype=torch.float32):
    backwards = [torch.tensor(prompt[::-1], device=device) for prompt in prompts]
    ids = pad_sequence(backwards, batch_first=True, padding_value=pad_id).flip(1)
    time = ids.size(1)
    column = torch.arange(time, device=device)
    first = torch.tensor([time - len(prompt) for prompt in prompts], device=device)
    positions = (column - first[:, None]).clamp(min=0)
    distance = column[:, None] - column
    visible = (distance >= 0) & (distance <= positions[:, :, None])
    mask = torch.where(visible, 0.0, -math.inf).to(dtype)
    return ids, positions, mask.unsqueeze(1)


@right("left_pad")
def left_pad_by_filling(prompts, pad_id, device=None, dtype=torch.float32):
    B, T = len(prompts), max(len(p) for p in prompts)
    ids = torch.full((B, T), pad_id, dtype=torch.int64)
    positions = torch.zeros(B, T, dtype=torch.int64)
    mask = torch.full((B, 1, T, T), float("-inf"), dtype=dtype)
    for b, p in enumerate(prompts):
        n = len(p)
        ids[b, -n:] = torch.tensor(p)
        positions[b, -n:] = torch.arange(n)
        mask[b, 0].fill_diagonal_(0)
        mask[b, 0, -n:, -n:] = causal_mask(n, dtype=dtype)
    return ids.to(device), positions.to(device), mask.to(device)


@wrong("left_pad", unlisted="takes all leading pad ids for padding, even a prompt's own")
def left_pad_by_leading_ids(prompts, pad_id, device=None, dtype=torch.float32):
    time = max(map(len, prompts))
    ids = torch.tensor([[pad_id] * (time - len(p)) + p for p in prompts], device=device)
    real = (ids != pad_id).cumsum(dim=1) > 0  # wrong
    positions = (real.cumsum(dim=1) - 1).clamp(min=0)
    itself = torch.eye(time, dtype=torch.bool, device=device)
    hidden = ~real[:, None, None, :] & ~itself
    mask = torch.where(hidden, -math.inf, causal_mask(time, 0, device, dtype))
    return ids, positions, mask


@wrong("left_pad", unlisted="treats the pads as one document, so a pad sees the earlier pads")
def left_pad_pads_together(prompts, pad_id, device=None, dtype=torch.float32):
    width = max(len(prompt) for prompt in prompts)
    rows, places, masks = [], [], []
    for prompt in prompts:
        pads = width - len(prompt)
        rows.append([pad_id] * pads + prompt)
        places.append([0] * pads + list(range(len(prompt))))
        mask = causal_mask(width, device=device, dtype=dtype)
        mask[pads:, :pads] = float("-inf")  # wrong
        masks.append(mask)
    ids, positions = torch.tensor(rows, device=device), torch.tensor(places, device=device)
    return ids, positions, torch.stack(masks)[:, None]


@wrong("left_pad", unlisted="does not clamp the running count, so pads have position -1")
def left_pad_negative_positions(prompts, pad_id, device=None, dtype=torch.float32):
    T = max(len(p) for p in prompts)
    ids = torch.tensor([[pad_id] * (T - len(p)) + p for p in prompts], device=device)
    attn = torch.tensor([[0] * (T - len(p)) + [1] * len(p) for p in prompts], device=device)
    position_ids = attn.cumsum(-1) - 1  # wrong
    mask = causal_mask(T, device=device, dtype=dtype).repeat(len(prompts), 1, 1, 1)
    mask.masked_fill_(attn[:, None, None, :] == 0, -math.inf)
    mask.diagonal(dim1=-2, dim2=-1).zero_()
    return ids, position_ids, mask


@wrong("left_pad", unlisted="every row edits the same causal mask, so all get the most padding")
def left_pad_shared_mask(prompts, pad_id, device=None, dtype=torch.float32):
    longest = len(max(prompts, key=len))
    causal = causal_mask(longest, device=device, dtype=dtype)
    ids, positions, masks = [], [], []
    for prompt in prompts:
        n_pad = longest - len(prompt)
        ids.append([pad_id] * n_pad + prompt)
        positions.append([max(0, i - n_pad) for i in range(longest)])
        m = causal  # wrong
        m[:, :n_pad] = -math.inf
        m.fill_diagonal_(0)
        masks.append(m)
    mask = torch.stack(masks).unsqueeze(1)
    return torch.tensor(ids, device=device), torch.tensor(positions, device=device), mask
