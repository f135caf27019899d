"""Telling the model where each token stands (lesson 03)."""

import torch
from torch import Tensor, nn


def sinusoidal_table(length: int, d_model: int) -> Tensor:
    """A row for each position: sines in the even columns, their cosines in the odd ones."""
    positions = torch.arange(length, dtype=torch.float32)[:, None]  # (length, 1)
    even_columns = torch.arange(0, d_model, 2, dtype=torch.float32)  # (d_model / 2,)
    angles = positions / 10000 ** (even_columns / d_model)  # (length, d_model / 2)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)  # (length, d_model)


class PositionalEncoding(nn.Module):
    """Gives each token's vector the encoding of its position."""

    table: Tensor

    def __init__(self, d_model: int, max_length: int, dropout: float) -> None:
        super().__init__()
        # A buffer moves with the module, as a parameter does, but is never trained.
        self.register_buffer("table", sinusoidal_table(max_length, d_model), persistent=False)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, start: int = 0) -> Tensor:
        end = start + x.size(1)
        if end > len(self.table):
            raise ValueError(f"{end} positions are needed, but max_length is {len(self.table)}")
        return self.dropout(x + self.table[start:end])
