"""Several attentions side by side (lesson 06)."""

from torch import Tensor, nn

from reference.dot_product import attention


def split_heads(x: Tensor, heads: int) -> Tensor:
    """Give each head its own block of neighbouring columns."""
    batch, time, d_model = x.shape
    x = x.reshape(batch, time, heads, d_model // heads)  # (batch, time, heads, d_head)
    return x.transpose(1, 2)  # (batch, heads, time, d_head)


def merge_heads(x: Tensor) -> Tensor:
    """Put each position's heads side by side again."""
    batch, heads, time, d_head = x.shape
    x = x.transpose(1, 2)  # (batch, time, heads, d_head)
    return x.reshape(batch, time, heads * d_head)  # (batch, time, d_model)


class MultiHeadAttention(nn.Module):
    """Queries come from `x`; keys and values come from `context`."""

    def __init__(self, d_model: int, heads: int) -> None:
        super().__init__()
        if d_model % heads:  # given
            raise ValueError(f"{heads} heads cannot share a d_model of {d_model} evenly")
        self.heads = heads
        self.q_proj = nn.Linear(d_model, d_model)
        self.k_proj = nn.Linear(d_model, d_model)
        self.v_proj = nn.Linear(d_model, d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(
        self, x: Tensor, context: Tensor, mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        query = split_heads(self.q_proj(x), self.heads)  # (batch, heads, query, d_head)
        key = split_heads(self.k_proj(context), self.heads)  # (batch, heads, key, d_head)
        value = split_heads(self.v_proj(context), self.heads)  # (batch, heads, key, d_head)
        mixed, weights = attention(query, key, value, mask)
        return self.out_proj(merge_heads(mixed)), weights  # (batch, query, d_model)
