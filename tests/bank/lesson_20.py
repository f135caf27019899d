"""Answers to lesson 20, masks today: model-written and model-labelled."""

import torch
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from reference import causal_mask, decoder_mask
from tests.bank.labels import right, wrong

NEVER = float("-inf")


def additive(allowed, dtype):
    return torch.where(allowed, 0.0, NEVER).to(dtype)


def triangle(size, device):
    return torch.ones(size, size, dtype=torch.bool, device=device).tril()


def joined(lists, device):
    return torch.cat([torch.tensor(list(each), device=device) for each in lists])[None]


def on_the_left(lists, fill, device):
    rows = [torch.tensor(list(each), device=device) for each in lists]
    return pad_sequence(rows, batch_first=True, padding_value=fill, padding_side="left")


def counted(texts):
    return [range(len(text)) for text in texts]


def mask_of_real(real, dtype):
    time = real.size(1)
    itself = torch.eye(time, dtype=torch.bool, device=real.device)
    return additive(triangle(time, real.device) & real[:, None, None, :] | itself, dtype)


@right("sliding_window_mask")
def window_by_loop(length, window, past=0, device=None, dtype=torch.float32):
    mask = torch.full((length, past + length), NEVER, device=device, dtype=dtype)
    for row in range(length):
        end = past + row + 1
        mask[row, max(0, end - window) : end] = 0
    return mask


@right("sliding_window_mask")
def window_by_two_triangles(n, size, past=0, device=None, dtype=torch.float32):
    future = causal_mask(n, past, device, dtype)
    return future + torch.full_like(future, NEVER).tril(past - size)


@wrong("sliding_window_mask", "window-one-too-wide")
def window_and_itself(length, window, past=0, device=None, dtype=torch.float32):
    ones = torch.ones(length, past + length, dtype=torch.bool, device=device)
    allowed = ones.tril(past).triu(past - window)  # wrong
    return additive(allowed, dtype)


@wrong("sliding_window_mask", "window-ignores-past")
def window_with_a_fixed_left_edge(length, window, past=0, device=None, dtype=torch.float32):
    future = causal_mask(length, past, device, dtype)
    old = torch.full_like(future, NEVER).tril(-window)  # wrong
    return future + old


@wrong("sliding_window_mask", "window-sees-future")
def window_on_both_sides(length, window, past=0, device=None, dtype=torch.float32):
    queries = torch.arange(length, device=device).unsqueeze(1) + past
    keys = torch.arange(past + length, device=device)
    allowed = (queries - keys).abs() < window  # wrong
    return additive(allowed, dtype)


@wrong("sliding_window_mask", unlisted="a negative start of a slice counts from the end")
def window_with_a_negative_slice(length, window, past=0, device=None, dtype=torch.float32):
    mask = torch.full((length, past + length), NEVER, device=device, dtype=dtype)
    for row in range(length):
        end = past + row + 1
        mask[row, end - window : end] = 0  # wrong
    return mask


@right("pack_documents")
def pack_by_squares(documents, device=None, dtype=torch.float32):
    time, start = sum(map(len, documents)), 0
    mask = torch.full((1, 1, time, time), NEVER, device=device, dtype=dtype)
    for document in documents:
        end = start + len(document)
        mask[0, 0, start:end, start:end] = causal_mask(len(document), 0, device, dtype)
        start = end
    return joined(documents, device), joined(counted(documents), device), mask


@right("pack_documents")
def pack_by_block_diagonal(docs, device=None, dtype=torch.float32):
    allowed = torch.block_diag(*(triangle(len(doc), device) for doc in docs))
    return [
        joined(docs, device),
        joined(counted(docs), device),
        additive(allowed, dtype)[None, None],
    ]


@wrong("pack_documents", "packed-documents-see-each-other")
def pack_under_one_triangle(documents, device=None, dtype=torch.float32):
    ids = joined(documents, device)
    mask = causal_mask(ids.size(1), 0, device, dtype)  # wrong
    return ids, joined(counted(documents), device), mask[None, None]


@wrong("pack_documents", "packed-positions-not-reset")
def pack_and_count_on(documents, device=None, dtype=torch.float32):
    ids = joined(documents, device)
    positions = torch.arange(ids.size(1), device=device).unsqueeze(0)  # wrong
    allowed = torch.block_diag(*(triangle(len(each), device) for each in documents))
    return ids, positions, additive(allowed, dtype)[None, None]


@wrong("pack_documents", "packed-outside-left-open")
def pack_additive_squares(documents, device=None, dtype=torch.float32):
    squares = [causal_mask(len(each), 0, device, dtype) for each in documents]
    mask = torch.block_diag(*squares)  # wrong
    return joined(documents, device), joined(counted(documents), device), mask[None, None]


@wrong("pack_documents", "mask-boolean")
def pack_with_booleans(documents, device=None, dtype=torch.float32):
    allowed = torch.block_diag(*(triangle(len(each), device) for each in documents))
    ids, positions = joined(documents, device), joined(counted(documents), device)
    return ids, positions, allowed[None, None]  # wrong


@right("left_pad")
def left_by_loop(prompts, pad_id, device=None, dtype=torch.float32):
    batch, time = len(prompts), max(map(len, prompts))
    ids = torch.full((batch, time), pad_id, device=device)
    positions = torch.zeros_like(ids)
    mask = torch.full((batch, 1, time, time), NEVER, device=device, dtype=dtype)
    for row, prompt in enumerate(prompts):
        start = time - len(prompt)
        ids[row, start:] = torch.tensor(prompt, device=device)
        positions[row, start:] = torch.arange(len(prompt), device=device)
        mask[row, 0, start:, start:] = causal_mask(len(prompt), 0, device, dtype)
        mask[row, 0].fill_diagonal_(0)
    return ids, positions, mask


@right("left_pad")
def left_by_pad_sequence(texts, filler, device=None, dtype=torch.float32):
    places = on_the_left(counted(texts), -1, device)
    return on_the_left(texts, filler, device), F.relu(places), mask_of_real(places >= 0, dtype)


@wrong("left_pad", "padding-counts-as-positions")
def left_counts_columns(prompts, pad_id, device=None, dtype=torch.float32):
    real = on_the_left(counted(prompts), -1, device) >= 0
    positions = torch.arange(real.size(1), device=device).repeat(len(prompts), 1)  # wrong
    return on_the_left(prompts, pad_id, device), positions, mask_of_real(real, dtype)


@wrong("left_pad", "left-pad-rows-nan")
def left_with_lesson_five(prompts, pad_id, device=None, dtype=torch.float32):
    places = on_the_left(counted(prompts), -1, device)
    mask = decoder_mask(places, -1, dtype)  # wrong
    return on_the_left(prompts, pad_id, device), places.clamp(min=0), mask


@wrong("left_pad", "padding-found-by-id")
def left_compares_ids(prompts, pad_id, device=None, dtype=torch.float32):
    ids = on_the_left(prompts, pad_id, device)
    real = ids != pad_id  # wrong
    return ids, (real.cumsum(1) - 1).clamp(min=0), mask_of_real(real, dtype)


@wrong("left_pad", "pads-on-the-right")
def left_on_the_right(prompts, pad_id, device=None, dtype=torch.float32):
    def padded(lists, fill):
        rows = [torch.tensor(list(each), device=device) for each in lists]
        return pad_sequence(rows, batch_first=True, padding_value=fill)  # wrong

    places = padded(counted(prompts), -1)
    return padded(prompts, pad_id), places.clamp(min=0), mask_of_real(places >= 0, dtype)
