"""Add & Norm, the feed-forward network, and the encoder layer that they complete (lesson 07)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from reference.multi_head import MultiHeadAttention


class LayerNorm(nn.Module):
    """Give each position's vector mean 0 and variance 1, then a learned scale and shift."""

    def __init__(self, d_model: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(d_model))
        self.bias = nn.Parameter(torch.zeros(d_model))
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        mean = x.mean(dim=-1, keepdim=True)  # (batch, time, 1)
        variance = x.var(dim=-1, keepdim=True, correction=0)  # (batch, time, 1)
        return (x - mean) / torch.sqrt(variance + self.eps) * self.weight + self.bias


class AddNorm(nn.Module):
    """The Add & Norm box: a sublayer's residual connection, dropout and layer norm."""

    def __init__(self, d_model: int, dropout: float) -> None:
        super().__init__()
        self.norm = LayerNorm(d_model)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, update: Tensor) -> Tensor:
        return self.norm(x + self.dropout(update))


class FeedForward(nn.Module):
    """The same two-layer network, applied to each position on its own."""

    def __init__(
        self, d_model: int, d_ff: int, activation: Callable[[Tensor], Tensor] = torch.relu
    ) -> None:
        super().__init__()
        self.expand = nn.Linear(d_model, d_ff)
        self.contract = nn.Linear(d_ff, d_model)
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.activation(self.expand(x))  # (batch, time, d_ff)
        return self.contract(hidden)  # (batch, time, d_model)


class EncoderLayer(nn.Module):
    """Self-attention, then feed-forward, each followed by Add & Norm."""

    def __init__(self, d_model: int, heads: int, d_ff: int, dropout: float) -> None:
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.self_norm = AddNorm(d_model, dropout)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.feed_forward_norm = AddNorm(d_model, dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        update, _ = self.self_attention(x, x, mask)
        x = self.self_norm(x, update)
        return self.feed_forward_norm(x, self.feed_forward(x))
