"""Answers to lesson 08: model-written and model-labelled."""

import math

import torch
from torch import nn

from reference import AddNorm, FeedForward, MultiHeadAttention, padding_mask
from tests.bank.labels import right, wrong


@right("cross_attend")
def cross_own_mask(attend, x, memory, source_ids, pad_id):
    batch, length = source_ids.shape
    is_pad = source_ids.eq(pad_id).reshape(batch, 1, 1, length)
    bias = x.new_zeros(batch, 1, 1, length).masked_fill(is_pad, float("-inf"))
    out, attn = attend(x, memory, bias)
    return out, attn


@right("cross_attend")
def cross_sentence_by_sentence(attend, x, memory, source_ids, pad_id):
    outputs, weights = [], []
    for i in range(len(x)):
        mask = padding_mask(source_ids[i : i + 1], pad_id).to(x.dtype)
        output, weight = attend(x[i : i + 1], memory[i : i + 1], mask=mask)
        outputs.append(output)
        weights.append(weight)
    return torch.cat(outputs), torch.cat(weights)


@wrong("cross_attend", unlisted="the mask stays float32, whatever the dtype of x")
def cross_float32_mask(attend, x, memory, source_ids, pad_id):
    src_mask = padding_mask(source_ids, pad_id)  # wrong
    output, weights = attend(x, memory, src_mask)
    return output, weights


@wrong("cross_attend", unlisted="passes a boolean mask, which is added as 1 and 0")
def cross_boolean_mask(attend, x, memory, source_ids, pad_id):
    src_mask = (source_ids != pad_id).unsqueeze(1).unsqueeze(2)  # wrong
    return attend(x, memory, src_mask)


@wrong("cross_attend", unlisted="the mask has three axes, so its batch lines up with the heads")
def cross_three_axis_mask(attend, x, memory, source_ids, pad_id):
    mask = torch.zeros_like(source_ids, dtype=x.dtype)
    mask[source_ids == pad_id] = -math.inf
    mask = mask.unsqueeze(1)  # wrong
    result = attend(x, memory, mask)
    return result


def mask_from_lengths(ids, pad_id):
    lengths = (ids != pad_id).sum(dim=1)  # wrong
    columns = torch.arange(ids.size(1), device=ids.device)
    return columns[None, :] >= lengths[:, None]  # wrong


@wrong("cross_attend", unlisted="masks by length, as if padding stood only on the right")
def cross_masks_by_length(attend, x, memory, source_ids, pad_id):
    blocked = mask_from_lengths(source_ids, pad_id)
    mask = torch.where(blocked, -math.inf, 0.0).to(x.dtype)
    return attend(x, memory, mask[:, None, None, :])


@right("DecoderLayer")
class DecoderLayerNumbered(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.cross_attention = MultiHeadAttention(d_model, heads)
        self.feed_forward = FeedForward(d_model, d_ff)
        for name in ("self_norm", "cross_norm", "feed_forward_norm"):
            setattr(self, name, AddNorm(d_model, dropout))

    def forward(self, x, memory, self_mask, memory_mask):
        attn1, _ = self.self_attention(x=x, context=x, mask=self_mask)
        out1 = self.self_norm(x, attn1)
        attn2, _ = self.cross_attention(x=out1, context=memory, mask=memory_mask)
        out2 = self.cross_norm(out1, attn2)
        out3 = self.feed_forward_norm(out2, self.feed_forward(out2))
        return out3


def attend_and_join(attend, join, queries, context, mask):
    return join(queries, attend(queries, context, mask)[0])


@right("DecoderLayer")
class DecoderLayerWithHelper(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.self_norm = AddNorm(d_model, dropout)
        self.cross_attention = MultiHeadAttention(d_model, heads)
        self.cross_norm = AddNorm(d_model, dropout)
        self.feed_forward = FeedForward(d_model, d_ff, torch.relu)
        self.feed_forward_norm = AddNorm(d_model, dropout)

    def forward(self, x, memory, self_mask, memory_mask):
        h = attend_and_join(self.self_attention, self.self_norm, x, x, self_mask)
        h = attend_and_join(self.cross_attention, self.cross_norm, h, memory, memory_mask)
        return self.feed_forward_norm(h, self.feed_forward(h))


@wrong("DecoderLayer", unlisted="cross-attention's queries come from the layer's input")
class DecoderLayerStaleQueries(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.cross_attention = MultiHeadAttention(d_model, heads)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.self_norm = AddNorm(d_model, dropout)
        self.cross_norm = AddNorm(d_model, dropout)
        self.feed_forward_norm = AddNorm(d_model, dropout)

    def forward(self, x, memory, self_mask, memory_mask):
        a, _ = self.self_attention(x, x, self_mask)
        y = self.self_norm(x, a)
        b, _ = self.cross_attention(x, memory, memory_mask)  # wrong
        z = self.cross_norm(y, b)
        c = self.feed_forward(z)
        return self.feed_forward_norm(z, c)


@wrong("DecoderLayer", unlisted="reads the memory with the self-attention module")
class DecoderLayerPastedLine(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.self_norm = AddNorm(d_model, dropout)
        self.cross_attention = MultiHeadAttention(d_model, heads)
        self.cross_norm = AddNorm(d_model, dropout)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.feed_forward_norm = AddNorm(d_model, dropout)

    def forward(self, x, memory, self_mask, memory_mask):
        x = self.self_norm(x, self.self_attention(x, x, self_mask)[0])
        x = self.cross_norm(x, self.self_attention(x, memory, memory_mask)[0])  # wrong
        x = self.feed_forward_norm(x, self.feed_forward(x))
        return x


@wrong("DecoderLayer", unlisted="passes the dropout rate as the feed-forward network's activation")
class DecoderLayerRateAsActivation(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.cross_attention = MultiHeadAttention(d_model, heads)
        self.feed_forward = FeedForward(d_model, d_ff, dropout)  # wrong
        self.self_norm = AddNorm(d_model, dropout)
        self.cross_norm = AddNorm(d_model, dropout)
        self.feed_forward_norm = AddNorm(d_model, dropout)

    def forward(self, x, memory, self_mask, memory_mask):
        update, _ = self.self_attention(x, x, self_mask)
        x = self.self_norm(x, update)
        update, _ = self.cross_attention(x, memory, memory_mask)
        x = self.cross_norm(x, update)
        update = self.feed_forward(x)
        return self.feed_forward_norm(x, update)


@wrong("DecoderLayer", unlisted="cross-attention gets no mask, and the first norm is used twice")
class DecoderLayerNoMaskSameNorm(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.cross_attention = MultiHeadAttention(d_model, heads)
        self.feed_forward = FeedForward(d_model, d_ff)
        norms = [AddNorm(d_model, dropout) for _ in range(3)]
        self.self_norm, self.cross_norm, self.feed_forward_norm = norms

    def forward(self, x, memory, self_mask, memory_mask):
        tgt2 = self.self_attention(x, x, mask=self_mask)[0]
        tgt = self.self_norm(x, tgt2)
        tgt2 = self.cross_attention(tgt, memory)[0]  # wrong
        tgt = self.self_norm(tgt, tgt2)  # wrong
        tgt2 = self.feed_forward(tgt)
        tgt = self.feed_forward_norm(tgt, tgt2)
        return tgt
