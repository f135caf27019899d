"""The decoder reads the encoder's memory (lesson 08)."""

from torch import Tensor, nn

from reference.masks import padding_mask
from reference.multi_head import MultiHeadAttention
from reference.sublayers import AddNorm, FeedForward


def cross_attend(
    attend: MultiHeadAttention, x: Tensor, memory: Tensor, source_ids: Tensor, pad_id: int
) -> tuple[Tensor, Tensor]:
    """Let each target position read the source's real words."""
    mask = padding_mask(source_ids, pad_id, x.dtype)  # (batch, 1, 1, source)
    return attend(x, memory, mask)  # (batch, target, d_model), (batch, heads, target, source)


class DecoderLayer(nn.Module):
    """Masked self-attention, cross-attention, then feed-forward, each followed by Add & Norm."""

    def __init__(self, d_model: int, heads: int, d_ff: int, dropout: float) -> None:
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.self_norm = AddNorm(d_model, dropout)
        self.cross_attention = MultiHeadAttention(d_model, heads)
        self.cross_norm = AddNorm(d_model, dropout)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.feed_forward_norm = AddNorm(d_model, dropout)

    def forward(self, x: Tensor, memory: Tensor, self_mask: Tensor, memory_mask: Tensor) -> Tensor:
        update, _ = self.self_attention(x, x, self_mask)
        x = self.self_norm(x, update)
        update, _ = self.cross_attention(x, memory, memory_mask)
        x = self.cross_norm(x, update)
        return self.feed_forward_norm(x, self.feed_forward(x))
