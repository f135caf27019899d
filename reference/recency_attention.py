"""A module that follows its input to any device and any float dtype (lesson 12)."""

import math

import torch
from torch import Tensor, nn


class RecencyAttention(nn.Module):
    """Causal self-attention with one head, in which a key loses a point for each step back."""

    distance: Tensor

    def __init__(self, d_model: int, max_length: int) -> None:
        super().__init__()
        self.proj = nn.Linear(d_model, d_model)
        positions = torch.arange(max_length, dtype=torch.float32)
        # `.to()` moves and casts parameters and buffers, but no other attribute.
        self.register_buffer("distance", positions[:, None] - positions, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        _, time, d_model = x.shape
        scores = x @ x.transpose(1, 2) / math.sqrt(d_model) - self.distance[:time, :time]
        future = torch.ones(time, time, dtype=torch.bool, device=x.device).triu(1)
        weights = scores.masked_fill(future, -math.inf).softmax(dim=-1)  # (batch, time, time)
        return self.proj(weights @ x)  # (batch, time, d_model)
