"""From ids to vectors (lesson 02)."""

import math

from torch import Tensor, nn


class TokenEmbedding(nn.Module):
    """A learned vector for each token, scaled to the size of the positional encoding."""

    def __init__(self, vocab_size: int, d_model: int) -> None:
        super().__init__()
        self.table = nn.Embedding(vocab_size, d_model)
        self.scale = math.sqrt(d_model)

    def forward(self, ids: Tensor) -> Tensor:
        return self.table(ids) * self.scale  # (batch, time) -> (batch, time, d_model)


def nearest_tokens(table: Tensor, token_id: int, k: int) -> Tensor:
    """Ids of the k other rows that are most similar to a token's row by cosine, nearest first."""
    directions = table / table.norm(dim=-1, keepdim=True)  # (vocab_size, d_model)
    cosines = directions @ directions[token_id]  # (vocab_size,)
    cosines[token_id] = -math.inf
    return cosines.topk(k).indices  # (k,)
