"""The masks of today's language models: windows, packed documents and left padding (lesson 20)."""

import math

import torch
from torch import Tensor


def sliding_window_mask(
    length: int,
    window: int,
    past: int = 0,
    device: torch.device | str | None = None,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    """Let each of `length` new tokens see the latest `window` tokens, itself among them."""
    if window < 1:  # given
        raise ValueError(f"A window holds at least the token itself, so it cannot be {window}")
    keys = torch.arange(past + length, device=device)
    distance = keys[past:, None] - keys  # (query, key): how far back the key lies
    blocked = (distance < 0) | (distance >= window)
    return torch.zeros_like(blocked, dtype=dtype).masked_fill(blocked, -math.inf)


def pack_documents(
    documents: list[list[int]],
    device: torch.device | str | None = None,
    dtype: torch.dtype = torch.float32,
) -> tuple[Tensor, Tensor, Tensor]:
    """The ids, positions and mask of one row, in which each document is read as if alone."""
    ids = torch.tensor([token for document in documents for token in document], device=device)
    places = [place for document in documents for place in range(len(document))]
    positions = torch.tensor(places, device=device)  # (time,)
    owner = (positions == 0).cumsum(dim=0)  # (time,): the number of each token's document
    allowed = (owner[:, None] == owner).tril()  # (query, key)
    mask = torch.zeros_like(allowed, dtype=dtype).masked_fill(~allowed, -math.inf)
    return ids[None], positions[None], mask[None, None]  # (1, time) twice, (1, 1, query, key)


def left_pad(
    prompts: list[list[int]],
    pad_id: int,
    device: torch.device | str | None = None,
    dtype: torch.dtype = torch.float32,
) -> tuple[Tensor, Tensor, Tensor]:
    """The ids, positions and mask of a batch in which every prompt ends in the last column."""
    time = max(len(prompt) for prompt in prompts)
    pads = [time - len(prompt) for prompt in prompts]
    rows = [[pad_id] * count + prompt for count, prompt in zip(pads, prompts, strict=True)]
    columns = torch.arange(time, device=device)
    positions = columns - torch.tensor(pads, device=device)[:, None]  # (batch, time)
    is_real = positions >= 0  # a prompt may itself hold `pad_id`
    sees = is_real[:, None, :] & (columns <= columns[:, None])  # (batch, query, key)
    allowed = sees | (columns == columns[:, None])  # a pad sees itself, or its row would be NaN
    mask = torch.zeros_like(allowed, dtype=dtype).masked_fill(~allowed, -math.inf)
    return torch.tensor(rows, device=device), positions.clamp(min=0), mask[:, None]
