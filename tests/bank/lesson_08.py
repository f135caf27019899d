"""Answers to lesson 08, cross-attention: model-written and model-labelled."""

import torch
from torch import nn

from reference import AddNorm, EncoderLayer, FeedForward, MultiHeadAttention, padding_mask
from tests.bank.labels import right, wrong


@right("cross_attend")
def cross_with_own_mask(mha, target, encoded, ids, pad):
    mask = encoded.new_zeros(ids.shape)
    mask.masked_fill_(ids == pad, -torch.inf)
    output, weights = mha(target, encoded, mask=mask.view(len(ids), 1, 1, -1))
    return output, weights


@right("cross_attend")
def cross_sentence_by_sentence(attend, x, memory, source_ids, pad_id):
    masks = (source_ids != pad_id).to(x.dtype).log()[:, None, None]
    results = [attend(x[[b]], memory[[b]], masks[[b]]) for b in range(len(x))]
    outputs, weights = zip(*results, strict=True)
    return torch.cat(outputs), torch.cat(weights)


@wrong("cross_attend", "pad-id-from-wrong-vocab")
def cross_hides_id_zero(attend, x, memory, source_ids, pad_id):
    return attend(x, memory, (source_ids > 0).to(x.dtype).log()[:, None, None])  # wrong


@wrong("cross_attend", "cross-query-from-encoder")
def cross_asks_from_the_memory(attend, x, memory, source_ids, pad_id):
    hidden = padding_mask(source_ids, pad_id, dtype=memory.dtype)
    return attend(x=memory, context=x, mask=hidden)  # wrong


@wrong("cross_attend", "cross-ignores-memory")
def cross_reads_itself(attend, x, memory, source_ids, pad_id):
    hidden = padding_mask(source_ids, pad_id, dtype=memory.dtype)
    return attend(x, context=x, mask=hidden)  # wrong


@wrong("cross_attend", "cross-source-mask-missing")
def cross_with_no_mask(attend, x, memory, source_ids, pad_id):
    output, weights = attend(x, memory)  # wrong
    return output, weights


@wrong("cross_attend", unlisted="the mask is always float32, which breaks half precision")
def cross_with_float32_mask(attend, x, memory, source_ids, pad_id):
    return attend(x, memory, padding_mask(source_ids, pad_id))  # wrong


@wrong("cross_attend", unlisted="no gradient reaches the memory")
def cross_with_frozen_memory(attend, x, memory, source_ids, pad_id):
    return attend(x, memory.detach(), padding_mask(source_ids, pad_id, x.dtype))  # wrong


class DecoderParts(nn.Module):
    def __init__(self, width, n_heads, hidden, p):
        super().__init__()
        for kind in ("cross", "self"):
            setattr(self, f"{kind}_attention", MultiHeadAttention(width, n_heads))
        for kind in ("self", "cross", "feed_forward"):
            setattr(self, f"{kind}_norm", AddNorm(width, dropout=p))
        self.feed_forward = FeedForward(width, hidden, activation=nn.ReLU())

    def look_back(self, y, mask):
        return self.self_norm(y, self.self_attention(y, y, mask=mask)[0])

    def read(self, y, memory, mask):
        return self.cross_norm(y, self.cross_attention(y, memory, mask=mask)[0])

    def think(self, y):
        return self.feed_forward_norm(y, self.feed_forward(y))


@right("DecoderLayer")
class DecoderInThreeMethods(DecoderParts):
    def forward(self, y, encoded, self_mask, memory_mask):
        return self.think(self.read(self.look_back(y, self_mask), encoded, memory_mask))


@right("DecoderLayer")
class DecoderByLoop(DecoderParts):
    def forward(self, x, memory, self_mask, memory_mask):
        assert x.size(0) == memory.size(0)
        self.maps = {}
        for kind, context, mask in [("self", x, self_mask), ("cross", memory, memory_mask)]:
            update, weights = getattr(self, f"{kind}_attention")(x, context, mask)
            self.maps[kind] = weights.detach()
            x = getattr(self, f"{kind}_norm")(x=x, update=update)
        return self.think(x)


@wrong("DecoderLayer", "causal-mask-not-passed")
class DecoderSeesTheFuture(DecoderParts):
    def forward(self, x, memory, self_mask, memory_mask):
        x = self.self_norm(x, self.self_attention(x, x)[0])  # wrong
        return self.think(self.read(x, memory, memory_mask))


@wrong("DecoderLayer", "cross-query-from-encoder")
class DecoderAsksFromTheMemory(DecoderParts):
    def forward(self, x, memory, self_mask, memory_mask):
        x = self.look_back(x, self_mask)
        return self.think(
            self.cross_norm(x, self.cross_attention(memory, x, memory_mask)[0])
        )  # wrong


@wrong("DecoderLayer", "cross-ignores-memory")
class DecoderReadsItselfTwice(DecoderParts):
    def forward(self, x, memory, self_mask, memory_mask):
        x = self.look_back(x, self_mask)
        return self.think(self.read(x, x, self_mask))  # wrong


@wrong("DecoderLayer", "cross-source-mask-missing")
class DecoderReadsPadding(DecoderParts):
    def forward(self, x, memory, self_mask, memory_mask):
        x = self.look_back(x, self_mask)
        return self.think(self.cross_norm(x, self.cross_attention(x, memory)[0]))  # wrong


@wrong("DecoderLayer", "self-attention-reused-for-cross")
class DecoderWithOneAttention(DecoderParts):
    def forward(self, x, memory, self_mask, memory_mask):
        attend = self.self_attention
        x = self.self_norm(x, attend(x, x, self_mask)[0])
        return self.think(self.cross_norm(x, attend(x, memory, memory_mask)[0]))  # wrong


@wrong("DecoderLayer", "causal-mask-not-passed", "cross-source-mask-missing")
class DecoderWithNoMasks(DecoderParts):
    def forward(self, x, memory, self_mask, memory_mask):
        return self.think(self.read(self.look_back(x, None), memory, None))  # wrong


@wrong("DecoderLayer", unlisted="runs cross-attention before self-attention")
class DecoderReadsFirst(DecoderParts):
    def forward(self, x, memory, self_mask, memory_mask):
        return self.think(self.look_back(self.read(x, memory, memory_mask), self_mask))  # wrong


@wrong("DecoderLayer", unlisted="has no dropout after cross-attention")
class DecoderMissesOneDropout(DecoderParts):
    def forward(self, x, memory, self_mask, memory_mask):
        x = self.look_back(x, self_mask)
        return self.think(
            self.cross_norm.norm(x + self.cross_attention(x, memory, memory_mask)[0])
        )  # wrong


@right("cross_attend")
def cross_with_own_mask_2(attend, x, memory, source_ids, pad_id):
    bias = x.new_zeros(source_ids.shape).masked_fill_(source_ids == pad_id, float("-inf"))
    output, weights = attend(x, context=memory, mask=bias.view(len(x), 1, 1, -1))
    return output, weights


@right("cross_attend")
def cross_sentence_by_sentence_2(mha, target, encoded, ids, pad):
    outputs, weights = [], []
    for i in range(len(target)):
        one = slice(i, i + 1)
        output, weight = mha(target[one], encoded[one], padding_mask(ids[one], pad).to(target))
        outputs.append(output)
        weights.append(weight)
    return torch.cat(outputs), torch.cat(weights)


@wrong("cross_attend", "pad-id-from-wrong-vocab")
def cross_takes_zero_for_padding(attend, x, memory, source_ids, pad_id):
    real = (source_ids > 0).to(x.dtype)  # wrong
    return attend(x, memory, real.log()[:, None, None])


@wrong("cross_attend", "cross-query-from-encoder")
def cross_lets_the_source_ask(attend, x, memory, source_ids, pad_id):
    blocked = padding_mask(source_ids, pad_id, dtype=memory.dtype)
    output, weights = attend(memory, context=x, mask=blocked)  # wrong
    return output, weights


@wrong("cross_attend", "cross-ignores-memory")
def cross_is_self_attention(attend, x, memory, source_ids, pad_id):
    blocked = padding_mask(source_ids, pad_id, dtype=x.dtype)
    output, weights = attend(x, x, blocked)  # wrong
    return output, weights


@wrong("cross_attend", "cross-source-mask-missing")
def cross_trusts_the_encoder(attend, x, memory, source_ids, pad_id):
    # The encoder has masked the padding already.
    output, weights = attend(x, memory)  # wrong
    return output, weights


@wrong("cross_attend", unlisted="leaves the mask in float32, which breaks half precision")
def cross_with_a_float32_mask(attend, x, memory, source_ids, pad_id):
    return attend(x, memory, mask=padding_mask(source_ids, pad_id))  # wrong


@right("DecoderLayer")
class DecoderLayerInThreeMethods(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        for kind in ("self", "cross"):
            self.add_module(f"{kind}_attention", MultiHeadAttention(d_model, heads))
        for kind in ("self", "cross", "feed_forward"):
            self.add_module(f"{kind}_norm", AddNorm(d_model, dropout=dropout))
        self.feed_forward = FeedForward(d_model, d_ff)

    def look_back(self, x, mask):
        return self.self_norm(x, self.self_attention(x, x, mask)[0])

    def read(self, x, memory, mask):
        return self.cross_norm(x, self.cross_attention(x, memory, mask)[0])

    def think(self, x):
        return self.feed_forward_norm(x, self.feed_forward(x))

    def forward(self, x, memory, self_mask, memory_mask):
        return self.think(self.read(self.look_back(x, self_mask), memory, memory_mask))


@right("DecoderLayer")
class DecoderLayerExtendsEncoderLayer(EncoderLayer):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__(d_model, heads, d_ff, dropout)
        self.cross_norm = AddNorm(d_model, dropout)
        self.cross_attention = MultiHeadAttention(d_model, heads)

    def forward(self, tgt, memory, self_mask, memory_mask):
        assert tgt.shape[0] == memory.shape[0]
        a = self.self_norm(tgt, update=self.self_attention(tgt, tgt, mask=self_mask)[0])
        b = self.cross_norm(a, update=self.cross_attention(a, context=memory, mask=memory_mask)[0])
        return self.feed_forward_norm(b, update=self.feed_forward(b))


@wrong("DecoderLayer", "causal-mask-not-passed")
class DecoderLayerSeesEverything(DecoderLayerInThreeMethods):
    def forward(self, x, memory, self_mask, memory_mask):
        attended, _ = self.self_attention(x, x)  # wrong
        return self.think(self.read(self.self_norm(x, attended), memory, memory_mask))


@wrong("DecoderLayer", "cross-query-from-encoder")
class DecoderLayerMemoryAsks(DecoderLayerInThreeMethods):
    def read(self, x, memory, mask):
        found, _ = self.cross_attention(memory, x, mask)  # wrong
        return self.cross_norm(x, found)


@wrong("DecoderLayer", "cross-ignores-memory")
class DecoderLayerReadsItselfTwice(DecoderLayerInThreeMethods):
    def forward(self, x, memory, self_mask, memory_mask):
        x = self.look_back(x, self_mask)
        found, _ = self.cross_attention(x, x, self_mask)  # wrong
        return self.think(self.cross_norm(x, found))


@wrong("DecoderLayer", "cross-source-mask-missing")
class DecoderLayerReadsPadding(DecoderLayerInThreeMethods):
    def read(self, x, memory, mask):
        found, _ = self.cross_attention(x, context=memory)  # wrong
        return self.cross_norm(x, found)


@wrong("DecoderLayer", "self-attention-reused-for-cross")
class DecoderLayerOneAttentionForBoth(DecoderLayerInThreeMethods):
    def forward(self, x, memory, self_mask, memory_mask):
        for context, mask, norm in [
            (x, self_mask, self.self_norm),
            (memory, memory_mask, self.cross_norm),
        ]:
            x = norm(x, self.self_attention(x, context, mask)[0])  # wrong
        return self.think(x)


@wrong("DecoderLayer", "causal-mask-not-passed", "cross-source-mask-missing")
class DecoderLayerWithoutMasks(DecoderLayerInThreeMethods):
    def forward(self, x, memory, self_mask, memory_mask):
        x = self.self_norm(x, self.self_attention(x, x)[0])  # wrong
        x = self.cross_norm(x, self.cross_attention(x, memory)[0])  # wrong
        return self.think(x)


@wrong("DecoderLayer", unlisted="detaches the memory, so no gradient reaches the encoder")
class DecoderLayerDetachesMemory(DecoderLayerInThreeMethods):
    def read(self, x, memory, mask):
        frozen = memory.detach().clone()  # wrong
        return self.cross_norm(x, self.cross_attention(x, frozen, mask)[0])


@wrong("DecoderLayer", unlisted="cross-attention's queries come from the layer's raw input")
class DecoderLayerAsksTooEarly(DecoderLayerInThreeMethods):
    def forward(self, x, memory, self_mask, memory_mask):
        h = self.look_back(x, self_mask)
        return self.think(
            self.cross_norm(h, self.cross_attention(x, memory, memory_mask)[0])
        )  # wrong
