"""Answers to lesson 08: model-written and model-labelled."""

import torch
from torch import nn

from reference import AddNorm, FeedForward, MultiHeadAttention, padding_mask
from tests.bank.labels import right, wrong


@right("cross_attend")
def cross_with_own_mask(attend, x, memory, source_ids, pad_id):
    is_pad = source_ids.eq(pad_id)
    bias = x.new_zeros(is_pad.shape).masked_fill(is_pad, float("-inf"))
    return attend(x, memory, bias[:, None, None, :])


@right("cross_attend")
def cross_with_expanded_mask(attend, x, memory, source_ids, pad_id):
    batch_size, len_q, _ = x.shape
    len_k = source_ids.size(1)
    src_mask = padding_mask(source_ids, pad_id).to(x.dtype)
    src_mask = src_mask.expand(batch_size, 1, len_q, len_k)
    output, weights = attend(x=x, context=memory, mask=src_mask)
    return output, weights


@wrong(
    "cross_attend", unlisted="passes a boolean keep-mask, which is added to the scores as 0 or 1"
)
def cross_with_boolean_mask(attend, x, memory, source_ids, pad_id):
    src_mask = (source_ids != pad_id).unsqueeze(1).unsqueeze(2)  # wrong
    out, attn = attend(x, memory, src_mask)
    return out, attn


@wrong("cross_attend", unlisted="the mask is always float32, whatever the dtype of x")
def cross_with_float32_mask(attend, x, memory, source_ids, pad_id):
    mask = padding_mask(source_ids, pad_id)  # wrong
    return attend(x, memory, mask)


@wrong("cross_attend", unlisted="the mask has no head axis, so its batch axis meets the heads")
def cross_without_head_axis(attend, x, memory, source_ids, pad_id):
    blocked = torch.zeros(source_ids.shape, dtype=x.dtype, device=x.device)
    blocked[source_ids == pad_id] = -torch.inf
    blocked = blocked.unsqueeze(1)  # wrong
    result = attend(x, memory, blocked)
    return result[0], result[1]


@wrong(
    "cross_attend", unlisted="blocks by counting real tokens, as if padding were only at the end"
)
def cross_by_valid_lengths(attend, x, memory, source_ids, pad_id):
    valid_lens = (source_ids != pad_id).sum(dim=1)
    steps = torch.arange(source_ids.size(1), device=source_ids.device)
    hidden = steps[None, :] >= valid_lens[:, None]  # wrong
    mask = torch.zeros_like(hidden, dtype=x.dtype).masked_fill(hidden, float("-inf"))
    return attend(x, memory, mask.view(len(x), 1, 1, -1))


@right("DecoderLayer")
class TableDrivenDecoderLayer(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        for kind in ("self", "cross"):
            self.add_module(f"{kind}_attention", MultiHeadAttention(d_model, heads))
            self.add_module(f"{kind}_norm", AddNorm(d_model, dropout))
        self.feed_forward = FeedForward(d_model, d_ff)
        self.feed_forward_norm = AddNorm(d_model, dropout)

    def forward(self, x, memory, self_mask, memory_mask):
        sublayers = [
            (self.self_norm, lambda h: self.self_attention(h, h, self_mask)[0]),
            (self.cross_norm, lambda h: self.cross_attention(h, memory, memory_mask)[0]),
            (self.feed_forward_norm, self.feed_forward),
        ]
        for norm, sublayer in sublayers:
            x = norm(x, sublayer(x))
        return x


@right("DecoderLayer")
class ResidualDecoderLayer(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.cross_attention = MultiHeadAttention(d_model, heads)
        self.feed_forward = FeedForward(d_model, d_ff, activation=torch.relu)
        self.self_norm = AddNorm(d_model, dropout)
        self.cross_norm = AddNorm(d_model, dropout)
        self.feed_forward_norm = AddNorm(d_model, dropout)

    def forward(self, x, memory, self_mask, memory_mask):
        residual = x
        hidden_states, _ = self.self_attention(x, context=x, mask=self_mask)
        hidden_states = self.self_norm(residual, hidden_states)

        residual = hidden_states
        hidden_states, _ = self.cross_attention(hidden_states, context=memory, mask=memory_mask)
        hidden_states = self.cross_norm(residual, hidden_states)

        residual = hidden_states
        hidden_states = self.feed_forward(hidden_states)
        return self.feed_forward_norm(residual, hidden_states)


@wrong("DecoderLayer", unlisted="cross-attention's queries come from the layer's input")
class EarlyQueriesDecoderLayer(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.self_norm = AddNorm(d_model, dropout)
        self.cross_attention = MultiHeadAttention(d_model, heads)
        self.cross_norm = AddNorm(d_model, dropout)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.feed_forward_norm = AddNorm(d_model, dropout)

    def forward(self, x, memory, self_mask, memory_mask):
        attn1, _ = self.self_attention(x, x, self_mask)
        out1 = self.self_norm(x, attn1)
        attn2, _ = self.cross_attention(x, memory, memory_mask)  # wrong
        out2 = self.cross_norm(out1, attn2)
        ffn = self.feed_forward(out2)
        out3 = self.feed_forward_norm(out2, ffn)
        return out3


@wrong("DecoderLayer", unlisted="runs the memory through self_attention, not cross_attention")
class OneAttentionDecoderLayer(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.cross_attention = MultiHeadAttention(d_model, heads)
        self.feed_forward = FeedForward(d_model, d_ff)
        norms = [AddNorm(d_model, dropout) for _ in range(3)]
        self.self_norm, self.cross_norm, self.feed_forward_norm = norms

    def forward(self, x, memory, self_mask, memory_mask):
        x = self.self_norm(x, self.self_attention(x, x, self_mask)[0])
        x = self.cross_norm(x, self.self_attention(x, memory, memory_mask)[0])  # wrong
        x = self.feed_forward_norm(x, self.feed_forward(x))
        return x


@wrong("DecoderLayer", unlisted="passes dropout to FeedForward, where it becomes the activation")
class RateAsActivationDecoderLayer(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.cross_attention = MultiHeadAttention(d_model, heads)
        self.feed_forward = FeedForward(d_model, d_ff, dropout)  # wrong
        self.self_norm = AddNorm(d_model, dropout)
        self.cross_norm = AddNorm(d_model, dropout)
        self.feed_forward_norm = AddNorm(d_model, dropout)

    def forward(self, x, memory, self_mask, memory_mask):
        y, _ = self.self_attention(x, x, self_mask)
        x = self.self_norm(x, y)
        y, _ = self.cross_attention(x, memory, memory_mask)
        x = self.cross_norm(x, y)
        y = self.feed_forward(x)
        return self.feed_forward_norm(x, y)


@wrong(
    "DecoderLayer", unlisted="cross-attention gets no mask, and the last update is dropped twice"
)
class ExtraDropoutDecoderLayer(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.self_norm = AddNorm(d_model, dropout)
        self.cross_attention = MultiHeadAttention(d_model, heads)
        self.cross_norm = AddNorm(d_model, dropout)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.feed_forward_norm = AddNorm(d_model, dropout)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, memory, self_mask, memory_mask):
        tgt2 = self.self_attention(x, x, mask=self_mask)[0]
        tgt = self.self_norm(x, tgt2)
        tgt2 = self.cross_attention(tgt, memory)[0]  # wrong
        tgt = self.cross_norm(tgt, tgt2)
        tgt2 = self.dropout(self.feed_forward(tgt))  # wrong
        tgt = self.feed_forward_norm(tgt, tgt2)
        return tgt
